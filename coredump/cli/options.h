// shstk-bt's command line.
#ifndef COREDUMP_CLI_OPTIONS_H
#define COREDUMP_CLI_OPTIONS_H

#include "coredump/report/report.h"

#include <sys/types.h>

enum exit_status {
  EXIT_COMPLETE = 0,
  EXIT_PARTIAL = 1,
  EXIT_NO_TRACE = 2,
  EXIT_DAMAGED = 3,
  EXIT_USAGE = 64,
};

struct options {
  const char *core; // or NULL, with a PID
  pid_t pid;
  const char *executable, *sysroot, *repair, *output, *user;
  const char **debug_dirs;
  size_t debug_dir_count;
  bool json;
  enum {
    COLOR_AUTO,
    COLOR_ALWAYS,
    COLOR_NEVER,
  } color;
  struct analysis_options analysis;
  struct report_options report;
};

// Exits after --help, --version or wrong usage.
void options_parse(struct options *options, int argc, char **argv);

#endif

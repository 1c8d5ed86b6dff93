// shstk-bt's command line.
#ifndef COREDUMP_CLI_OPTIONS_H
#define COREDUMP_CLI_OPTIONS_H

#include "coredump/include/shstk/profile.h"

#include <sys/types.h>

enum exit_status {
  EXIT_COMPLETE = 0,
  EXIT_PARTIAL = 1,
  EXIT_NO_TRACE = 2,
  EXIT_DAMAGED = 3, // or over the threshold of --fail-above
  EXIT_USAGE = 64,
};

struct options {
  const char *core; // or NULL, with a PID or a command
  pid_t pid;
  bool group;
  const char *const *operands; // of --group
  size_t operand_count;
  const char *inputs;
  struct shstk_command command; // it has no arguments without --run
  size_t jobs;                  // or 0
  const char *repair, *output, *user;
  const char *color;       // a word that color_parse_option takes
  const char **debug_dirs; // the reader's, to be freed
  const char **ignored;    // likewise
  bool folded, has_threshold, has_timeout;
  double threshold;                     // in percent
  struct shstk_profile_options profile; // its `microseconds` is 0 without --sample
  struct shstk_reader_options reader;
  struct shstk_snapshot_options snapshot;
  struct shstk_report_options report;
};

// Exits after --help, --version or wrong usage.
void options_parse(struct options *options, int argc, char **argv);

#endif

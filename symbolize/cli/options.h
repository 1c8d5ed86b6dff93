// shstk-symbolize's command line.
#ifndef SYMBOLIZE_CLI_OPTIONS_H
#define SYMBOLIZE_CLI_OPTIONS_H

#include "symbolize/cli/scan.h"
#include "symbolize/symbolize.h"

#define EXIT_USAGE 64

struct options {
  const char *answer;     // the text of --help or --version, which is then all that is wanted
  const char *executable; // or NULL
  const char *maps;       // or NULL
  const char *sysroot;    // or NULL
  const char **debug_dirs;
  size_t debug_dir_count;
  const char **ignored; // the patterns of --ignore
  size_t ignored_count;
  int json, report, exact, hide_modules; // getopt_long sets these
  bool color;
  char **operands; // addresses with an executable, else at most one log
  size_t operand_count;
};

// Fills in zeroed options, or exits after wrong usage.
void options_parse(struct options *options, int argc, char **argv);

// One hexadecimal address, with or without 0x, and nothing else but blanks.
bool parse_address(struct text text, uint64_t *address);

#endif

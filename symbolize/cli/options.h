// shstk-symbolize's command line.
#ifndef SYMBOLIZE_CLI_OPTIONS_H
#define SYMBOLIZE_CLI_OPTIONS_H

#include "symbolize/cli/scan.h"
#include "symbolize/symbolize.h"

enum action {
  ACTION_RUN,
  ACTION_HELP,
  ACTION_VERSION,
};

struct options {
  enum action action;
  const char *executable; // or NULL
  const char *maps;       // or NULL
  const char *sysroot;    // or NULL
  const char **debug_dirs;
  size_t debug_dir_count;
  bool json, report, exact, hide_modules, color;
  char **operands; // addresses with an executable, else at most one log
  size_t operand_count;
};

extern const char options_help[];

// Free the options even if this fails.
bool options_parse(struct options *options, int argc, char **argv, struct error *error);
void options_free(struct options *options);

// One hexadecimal address, with or without 0x, and nothing else but blanks.
bool parse_address(struct text text, uint64_t *address);

#endif

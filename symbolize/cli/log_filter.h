// Copying a log while naming the traces in it.
#ifndef SYMBOLIZE_CLI_LOG_FILTER_H
#define SYMBOLIZE_CLI_LOG_FILTER_H

#include "symbolize/cli/line_reader.h"
#include "symbolize/cli/printer.h"

struct log_filter {
  struct printer *printer;
  struct resolver resolver;
  struct address_space saved_maps; // if not empty, bare addresses are named too
  bool exact;                      // bare addresses are not return addresses
  bool hide_modules;               // drop the lines of module tables
  struct address_space table;      // the log's latest
  size_t line_number;
  bool warned_of_markup, warned_of_address;
};

// Runs to the end of the input, or until writing fails.
void log_filter_run(struct log_filter *filter, struct line_reader *reader);
void log_filter_close(struct log_filter *filter);

#endif

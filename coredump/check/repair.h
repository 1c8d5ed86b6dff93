// What to write back into a core or a minidump, so that tools which believe the stack see the true
// chain.
#ifndef COREDUMP_CHECK_REPAIR_H
#define COREDUMP_CHECK_REPAIR_H

#include "coredump/target/dump_file.h"
#include "coredump/walk/trace.h"

struct repair {
  struct patch *patches;
  size_t count;
  char *description; // a line for each
  size_t description_size;
  bool is_partial; // unwinding the copy gives only a part of some chain; a warning says which
};

// Checks the plan too. It fails where a chain is broken and no change would mend any of it.
bool repair_plan(struct repair *repair, struct target *target, const struct trace *traces,
                 size_t trace_count, const struct dump_file *file, struct error *error);
void repair_free(struct repair *repair);

#endif

// Why the program died, as far as its last state proves it.
#ifndef COREDUMP_BLAME_CAUSE_H
#define COREDUMP_BLAME_CAUSE_H

#include "coredump/walk/trace.h"

enum {
  ABORT_MESSAGE_BYTES = 4096 // as much of it as is shown
};

struct exhaustion {
  uint64_t stack_size;      // or 0 where unknown
  struct site *large_frame; // or NULL: one frame that takes most of the stack by itself
  uint64_t large_frame_size;
  struct call recursion[16]; // one for each function that recurs, innermost first
  size_t recursion_count;
  size_t depth; // of the trace, counting inlined calls
};

struct crash_cause {
  enum shstk_crash_kind kind;
  bool in_handler;   // the fault was caught, and the program ended inside the handler
  struct site *site; // of the instruction; or NULL
  struct instruction_text instruction;
  bool has_address;
  uint64_t address; // that was accessed, or branched to
  bool writes;      // of an access
  struct exhaustion exhaustion;
  char message[ABORT_MESSAGE_BYTES]; // not yet escaped
  char exception_type[512];          // likewise
  size_t terminate_frame;            // the index of the frame that gave up on that exception
};

// For a finished trace. Unexplained unless its thread crashed.
void cause_find(struct engine *engine, const struct trace *trace, struct crash_cause *cause);

#endif

// What a debugger that unwinds by the ordinary stack must be told, to get past damage and
// code without CFI.
#ifndef COREDUMP_CHECK_HINTS_H
#define COREDUMP_CHECK_HINTS_H

#include "coredump/check/tail_calls.h"
#include "coredump/walk/trace.h"

struct hint {
  uint64_t pc, stack_pointer; // by which the debugger knows the frame
  uint64_t cfa, function;  // its identity; the function's start only where one of the flags is set
  struct registers caller; // where `needs_help`
  bool needs_help;         // the debugger would get its caller wrong
  bool ends_backtrace;     // its caller is not known
  bool is_precaution;      // either flag is set, though the debugger may know better
  struct tail_calls tail_calls; // between the frame and its caller, where `needs_help`
  bool overwritten;
  bool deduced, has_other_pcs, is_wild_return, skips_frames;
};

// Whether this frame is only the address that some function returned to, and the next one is that
// function's caller. The gap between them is that function alone.
bool hint_is_wild_return(const struct frames *frames, size_t index);

// For the frame at this index of a checked trace.
struct hint hint_for_frame(struct engine *engine, const struct trace *trace, size_t index);

// For a hook's own frame, inside the one at this index. False unless that hook has lost registers
// which a debugger would take for unchanged.
bool hint_for_hook(struct engine *engine, const struct trace *trace, size_t index,
                   struct hint *hint);

#endif

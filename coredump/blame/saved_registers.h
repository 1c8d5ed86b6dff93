// Overflows that end among a function's saved registers, short of its return address. Nothing
// records what those should hold, so the only evidence is a run of bytes that leads into them from
// a buffer. A correct program can save a register that looks like the buffer beside it, as one
// that holds 0, -1 or the value of each element. So the run must be text that goes well past the
// buffer's end, or else the program must have crashed on the very word.
#ifndef COREDUMP_BLAME_SAVED_REGISTERS_H
#define COREDUMP_BLAME_SAVED_REGISTERS_H

#include "coredump/walk/trace.h"

// For a trace with no wrong slot. If there is such an overflow, this makes the trace damaged. Where
// the function has returned, the slot counts as its caller's, and `trace->returned` is its frame.
void saved_registers_check(struct engine *engine, struct trace *trace);

#endif

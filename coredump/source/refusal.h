// A return that the processor, the exit hook or the stack protector refused.
#ifndef COREDUMP_SOURCE_REFUSAL_H
#define COREDUMP_SOURCE_REFUSAL_H

#include "coredump/walk/trace.h"

// By the signal and the shadow stack alone, so it needs no frames.
bool refusal_is_possible(const struct engine *engine, const struct trace *trace);

// Whether the processor has shown that frame 0 was not called from this site, which the ordinary
// stack names as its caller.
bool refusal_rules_out(struct engine *engine, const struct trace *trace, struct site *caller);

// Fills in `trace->refused`. The cause is a first reading, which the cross-check may correct.
void refusal_find(struct engine *engine, struct trace *trace);

// Compilers share one epilogue among all paths, and debug information gives it to any of the calls
// inlined there. So a frame that was stopped in its epilogue is left with its own function alone.
void refusal_name_returning_functions(struct trace *trace);

#endif

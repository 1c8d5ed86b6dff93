#include "coredump/blame/refused_write.h"

#include "common/array.h"
#include "coredump/blame/frame_locals.h"
#include "coredump/blame/writer_chain.h"

// Of the locals that share the place, only one can be in scope.
static void find_suspect(struct trace *trace, const struct fortified_call *call) {
  AUTO_FREE struct sym_local *locals = NULL;
  size_t count = frame_read_locals(&trace->frames.items[call->holder], &locals);
  ARRAY_FOR_EACH (local, locals, count)
    if (local->in_scope && range_holds(local->range, call->destination) &&
        (local->is_buffer || (call->is_exact && !trace->suspect.found)))
      trace->suspect = (struct suspect){true, call->holder, *local, .overrun = 0};
}

void refused_write_blame(struct engine *engine, struct trace *trace) {
  struct fortified_call call = trace->fortified;
  if (!call.found)
    return;
  find_suspect(trace, &call);
  const struct frame *frames = trace->frames.items;
  struct writer writer = {0};
  writer_set_callee(&writer, site_function(frames[call.caller - 1].site) ?: "");
  for (size_t i = call.caller; i <= call.holder && !frames[i].gap_before; i++)
    writer_add_site(engine, &writer, frames[i].site);
  trace_add_writer(engine, trace, writer);
}

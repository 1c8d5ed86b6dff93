// A trace's thread, its frames and its other places, as the header gives them.
#include "common/array.h"
#include "coredump/check/hints.h"
#include "coredump/library/boundary.h"
#include "coredump/library/results.h"
#include "coredump/report/reasons.h"
#include "symbolize/system_code.h"

#include <string.h>

bool shstk_is_system_code(const char *function, const char *file, const char *module) {
  return code_is_system((struct code_name){function, file, module}, false);
}

// The engine's frames are physical. The header counts each inlined call too.
static size_t count_calls(const struct frames *frames) {
  return frames->count ? frame_own_number(&frames->items[frames->count - 1]) + 1 : 0;
}

void shstk_trace_thread(const struct shstk_trace *trace, struct shstk_thread_state *thread) {
  const struct trace *inner = trace->inner;
  SIZED_GIVE(
      thread, .tid = inner->thread->tid, .crashed = inner->crashed,
      .gap_after = inner->outer_frames_lost, .shadow_kind = inner->shadow.kind,
      .has_shadow_pointer = inner->shadow.has_pointer, .shadow_pointer = inner->shadow.pointer,
      .refusal = inner->refused.cause, .incomplete_code = reason_classify(&inner->incomplete),
      .incomplete_reason = trace->incomplete_reason, .frame_count = count_calls(&inner->frames),
      .candidate_count = count_calls(&inner->candidates),
      .name = text_or_null(inner->thread->name.text));
}

static struct shstk_frame describe_call(struct call call) {
  const struct site *site = call.site;
  return (struct shstk_frame){
      .pc = site->pc,
      .module = site->module ? site->module->path : NULL,
      .has_offset = site->has_offset,
      .offset = site->has_offset ? site->offset : 0,
      .function = call.location->function,
      .folded_with = call.location->folded_with,
      .file = call.location->file,
      .line = call.location->line,
      .exact = site->exact,
      .returning = site->in_epilogue,
      .function_offset = call.location->function ? 0 : site_function_offset(site),
  };
}

// The physical frame that holds the call with this number.
static const struct frame *find_holder(const struct frames *frames, size_t number) {
  size_t low = 0, high = frames->count <= number ? frames->count : number + 1;
  if (frames->items[high - 1].number <= number) // as wherever nothing before it is inlined
    return &frames->items[high - 1];
  while (high - low > 1) {
    size_t middle = low + (high - low) / 2;
    *(frames->items[middle].number <= number ? &low : &high) = middle;
  }
  return &frames->items[low];
}

static bool give_frame(const struct frames *frames, size_t number, struct shstk_frame *out) {
  if (number >= count_calls(frames))
    return false;
  const struct frame *frame = find_holder(frames, number);
  const struct sym_location *locations;
  size_t count = site_locations(frame->site, &locations), depth = number - frame->number;
  struct shstk_frame own = describe_call((struct call){frame->site, &locations[depth]});
  own.source = frame->source;
  own.inlined = depth + 1 < count;
  own.gap_before = frame->gap_before && depth == 0;
  own.gap_bytes = own.gap_before ? frame->gap_bytes : 0;
  own.other_pcs = frame->site->other_pcs;
  own.other_pc_count = frame->site->other_pc_count;
  own.abandoned = frame->abandoned;
  own.overwritten = frame->overwritten;
  sized_give(out, &own, sizeof own);
  return true;
}

bool shstk_trace_frame(const struct shstk_trace *trace, size_t index, struct shstk_frame *frame) {
  return give_frame(&trace->inner->frames, index, frame);
}

bool shstk_trace_candidate(const struct shstk_trace *trace, size_t index,
                           struct shstk_frame *frame) {
  return give_frame(&trace->inner->candidates, index, frame);
}

static struct call find_place(const struct shstk_trace *trace, enum shstk_place place,
                              size_t index) {
  const struct trace *inner = trace->inner;
  const struct crash_cause *cause = trace->cause;
  bool refused = inner->refused.cause && index == 0;
  bool exhausted = cause && cause->kind == SHSTK_CRASH_STACK_EXHAUSTED;
  switch (place) {
  case SHSTK_PLACE_EXPECTED:
    return call_at(refused ? inner->refused.expected : NULL, false);
  case SHSTK_PLACE_FOUND:
    return call_at(refused ? inner->refused.found : NULL, false);
  case SHSTK_PLACE_INSTRUCTION:
    return call_at(cause && index == 0 ? cause->site : NULL, true);
  case SHSTK_PLACE_RECURSION:
    if (exhausted && index < cause->exhaustion.recursion_count)
      return cause->exhaustion.recursion[index];
    break;
  case SHSTK_PLACE_LARGE_FRAME:
    return call_at(exhausted && index == 0 ? cause->exhaustion.large_frame : NULL, false);
  case SHSTK_PLACE_FRAME_POINTER_WALK:
    return call_at(walk_site(&inner->walks[SHSTK_WALK_FRAME_POINTERS], index), false);
  case SHSTK_PLACE_UNWIND_RULE_WALK:
    return call_at(walk_site(&inner->walks[SHSTK_WALK_UNWIND_RULES], index), false);
  }
  return (struct call){0};
}

static bool give_place(struct call call, struct shstk_frame *frame) {
  if (!call.location)
    return false;
  struct shstk_frame own = describe_call(call);
  sized_give(frame, &own, sizeof own);
  return true;
}

bool shstk_trace_place(const struct shstk_trace *trace, enum shstk_place place, size_t index,
                       struct shstk_frame *frame) {
  return give_place(find_place(trace, place, index), frame);
}

bool shstk_trace_writer_place(const struct shstk_trace *trace, size_t index, size_t depth,
                              struct shstk_frame *frame) {
  const struct trace *inner = trace->inner;
  return index < inner->writer_count && depth < inner->writers[index].count &&
         give_place(inner->writers[index].calls[depth], frame);
}

// The cursor has two values for each frame: the even one for a hook that the frame has called, if
// there is one, and the odd one for the frame itself.
bool shstk_trace_next_hint(const struct shstk_trace *trace, size_t *cursor,
                           struct shstk_hint *out) {
  const struct trace *inner = trace->inner;
  struct engine *engine = &trace->analysis->engine;
  size_t index = *cursor / 2;
  if (index >= inner->frames.count)
    return false;
  results_claim_warnings(trace->analysis);
  struct hint hint;
  bool is_hook = *cursor % 2 == 0 && hint_for_hook(engine, inner, index, &hint);
  if (!is_hook)
    hint = hint_for_frame(engine, inner, index);
  *cursor = 2 * index + (is_hook ? 1 : 2);

  struct shstk_hint own = {
      .pc = hint.pc,
      .stack_pointer = hint.stack_pointer,
      .cfa = hint.cfa,
      .function = hint.function,
      .needs_help = hint.needs_help,
      .ends_backtrace = hint.ends_backtrace,
      .overwritten = hint.overwritten,
      .deduced = hint.deduced,
      .has_other_pcs = hint.has_other_pcs,
      .is_wild_return = hint.is_wild_return,
      .skips_frames = hint.skips_frames,
      .is_precaution = hint.is_precaution,
      .tail_call_count = hint.tail_calls.count,
  };
  _Static_assert(sizeof own.tail_calls == sizeof hint.tail_calls.ends, "room for each");
  memcpy(own.tail_calls, hint.tail_calls.ends, sizeof own.tail_calls);
  for (unsigned number = 0; number < ARRAY_LENGTH(own.registers); number++) {
    if (register_known(&hint.caller, number)) {
      own.known_registers |= UINT64_C(1) << number;
      own.registers[number] = hint.caller.value[number];
    }
  }
  sized_give(out, &own, sizeof own);
  return true;
}

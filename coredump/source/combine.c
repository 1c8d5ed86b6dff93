#include "coredump/source/combine.h"

#include "coredump/source/anchor.h"
#include "coredump/source/fibers.h"
#include "coredump/source/generated.h"
#include "coredump/source/recovery/diagnosis.h"
#include "coredump/source/recovery/recover.h"
#include "coredump/source/refusal.h"
#include "coredump/walk/hooks.h"

#include <stdlib.h>

struct walker {
  struct engine *engine;
  struct trace *trace;
  struct entries entries;
  struct unwinder unwinder;
  struct crossings crossings;
  struct survivors survivors;      // of the last gap
  const struct survivor *survivor; // the next among them that the walk will come to; or NULL
  bool is_scanning;                // it has resumed at one, and has met no entry since
  bool is_at_fiber_start;
  bool has_hooks; // the thread may have been stopped in a software stack's hook
};

static enum unwind_result use_entry(struct walker *walker, const struct shadow_entry *entry,
                                    bool gap, uint64_t gap_bytes) {
  walker->unwinder = (struct unwinder){0};
  walker->is_scanning = false;
  struct frame *frame = entries_use(&walker->entries, entry, gap);
  if (frame)
    frame->gap_bytes = gap_bytes;
  return frame ? UNWOUND : UNWIND_LIMIT;
}

static bool is_fiber_start(struct walker *walker, const struct frame *frame,
                           const struct shadow_entry *own) {
  struct registers registers = frame_registers(frame);
  struct step step;
  walker->is_at_fiber_start =
      !site_is_changing_frames(frame->site) &&
      unwind_step(walker->engine, frame->site, &registers, &step) &&
      (!own || own->return_address == step.found) &&
      fiber_starts_with(walker->engine, walker->trace, frame, &step, own != NULL);
  return walker->is_at_fiber_start;
}

// Only a return address at the very end of a function can be the start of the next one.
static bool may_be_no_return_address(struct site *site) {
  const struct graph_function *owner = function_of(site);
  return (owner && owner->range.end == site->pc) || !sites_could_return_to(site->owner, site->pc);
}

// An entry records whatever its slot held. That is no return address at the start of a fiber, nor
// if a function has overwritten it and then made a tail call.
static enum unwind_result follow_entry(struct walker *walker, const struct shadow_entry *entry) {
  struct engine *engine = walker->engine;
  uint64_t pc = entry->return_address;
  entries_pass_over(&walker->entries, entry);
  if (!may_be_no_return_address(sites_get(&engine->sites, pc, false)))
    return use_entry(walker, entry, false, 0);
  bool is_start = is_fiber_start(walker, trace_last_frame(walker->trace), entry);
  if (!is_start &&
      (modules_hold_code(&engine->modules, pc - 1) || may_be_unloaded_code(engine, pc)))
    return use_entry(walker, entry, false, 0);
  walker->entries.next = (size_t)(entry - walker->trace->shadow.entries) + 1;
  return is_start ? UNWIND_OUTERMOST : UNWIND_BAD_ADDRESS;
}

// Recovery has already unwound these frames, and has found the frame pointers that some of them
// need.
static enum unwind_result follow_survivors(struct walker *walker) {
  enum unwind_result result = unwind_once(&walker->unwinder, walker->engine, walker->trace);
  struct frame *frame = trace_last_frame(walker->trace);
  if (result != UNWOUND)
    return result;
  if (frame_was_unwound(frame))
    frame->source = SHSTK_SOURCE_SCAN;
  if (walker->survivor && walker->survivor->site->pc == frame->site->pc) {
    if (walker->survivor->frame_pointer)
      frame_set_register(frame, REGISTER_FP, walker->survivor->frame_pointer);
    walker->survivor = walker->survivor->caller;
  }
  return UNWOUND;
}

static enum unwind_result unwind(struct walker *walker) {
  struct trace *trace = walker->trace;
  size_t count = trace->frames.count;
  enum unwind_result result = gap_unwind_once(&walker->unwinder, walker->engine, trace);
  const struct frame *last = trace_last_frame(trace);
  if (result == UNWOUND && count == 1 && refusal_rules_out(walker->engine, trace, last->site)) {
    trace_drop_frames(walker->engine, trace, count);
    return UNWIND_BAD_ADDRESS;
  }
  bool is_in_doubt = result == UNWOUND
                         ? frame_was_unwound(last) && !last->is_restorer && !last->is_made_up &&
                               may_be_no_return_address(last->site)
                         : result == UNWIND_BAD_ADDRESS;
  if (!is_in_doubt || walker->entries.has_seen_damage ||
      !is_fiber_start(walker, &trace->frames.items[count - 1], NULL))
    return result;
  trace_drop_frames(walker->engine, trace, count);
  // A return to nowhere may be the end of a fiber, but an overwrite with zeros looks just the same.
  trace->outer_frames_lost =
      !modules_hold_code(&walker->engine->modules, site_address(trace_last_frame(trace)->site));
  return UNWIND_OUTERMOST;
}

static enum unwind_result add_caller(struct walker *walker) {
  struct entries *entries = &walker->entries;
  struct trace *trace = walker->trace;
  struct frame *frame = trace_last_frame(trace);
  if ((frame->source == SHSTK_SOURCE_REGISTERS || frame->source == SHSTK_SOURCE_SIGNAL_CONTEXT) &&
      walker->has_hooks)
    hooks_leave(walker->engine, frame);
  bool can_own = entries_are_left(entries) && !frame->is_restorer;
  if (can_own && entries_show_wrong_return(entries)) {
    enum unwind_result result = use_entry(walker, &trace->shadow.entries[entries->next], false, 0);
    trace_last_frame(trace)->gap_before |=
        result == UNWOUND; // the function that returned has no frame
    return result;
  }
  const struct shadow_entry *entry = can_own ? entries_find_own(entries) : NULL;
  if (entry)
    return follow_entry(walker, entry);
  enum unwind_result result = walker->is_scanning ? follow_survivors(walker) : unwind(walker);
  entries->after_damage &= result != UNWOUND;
  return result;
}

static void start_scanning(struct walker *walker, const struct survivor *next) {
  walker->survivor = next;
  walker->is_scanning = true;
  walker->unwinder = (struct unwinder){0};
  walker->entries.last_sure = walker->trace->frames.count - 1;
  walker->entries.after_damage = false;
}

// A wrong frame pointer can lead a walk up past a live entry.
static bool drop_frames_beyond(struct walker *walker, const struct shadow_entry *anchor) {
  struct trace *trace = walker->trace;
  size_t count = trace->frames.count;
  while (trace->frames.count - 1 > walker->entries.last_sure &&
         entry_lies_below(walker->engine, anchor, trace_last_frame(trace)))
    trace_drop_frames(walker->engine, trace, trace->frames.count - 1);
  return trace->frames.count < count;
}

// Whether the last frame, which could not be placed, is of the function that the anchor's call
// names.
static bool owns_anchor(struct walker *walker, const struct gap *gap,
                        const struct shadow_entry *anchor) {
  struct site *site = trace_last_frame(walker->trace)->site;
  struct site *caller = sites_get(&walker->engine->sites, anchor->return_address, false);
  return (gap->is_open || anchor->slot < gap->cfa) && site_facts(site)->instrumented &&
         callers_link_is_direct(caller, site);
}

// The entries below a survivor may be those of the missing calls, and become candidates. The walk
// will come to the others.
static size_t first_entry_above(const struct entries *entries, size_t end, uint64_t slot) {
  size_t index = entries->next;
  while (index < end && entries->trace->shadow.entries[index].slot < slot)
    index++;
  return index;
}

// Returns UNWOUND if the walk can go on.
static enum unwind_result cross_gap(struct walker *walker, enum unwind_result result) {
  struct engine *engine = walker->engine;
  struct trace *trace = walker->trace;
  struct entries *entries = &walker->entries;
  if (result == UNWIND_NO_RULES && generated_add_caller(&walker->crossings, entries))
    return UNWOUND;
  if (result == UNWIND_BAD_ADDRESS || trace_last_frame(trace)->source == SHSTK_SOURCE_CODE)
    gap_drop_doubtful_frames(engine, trace, entries->last_sure + 1);
  entries_drop_passed(entries, false);
  struct gap gap = gap_find(engine, trace, result == UNWIND_BAD_ADDRESS);
  size_t index = anchor_find(entries, &gap, entries->has_seen_damage || result != UNWIND_NO_RULES);
  const struct shadow_entry *anchor =
      index < trace->shadow.count ? &trace->shadow.entries[index] : NULL;
  if (anchor && drop_frames_beyond(walker, anchor))
    gap = gap_find(engine, trace, false);
  if (anchor && owns_anchor(walker, &gap, anchor)) {
    entries_doubt(entries, index);
    return use_entry(walker, anchor, false, 0);
  }
  uint64_t frame_pointer = anchor ? 0 : recover_frame_pointer(engine, trace, &gap);
  if (frame_pointer) {
    frame_set_register(trace_last_frame(trace), REGISTER_FP, frame_pointer);
    start_scanning(walker, NULL);
    return UNWOUND;
  }

  bool is_generated = gap.is_open && generated_ends_trace(engine, trace);
  // With a link register, an entry may give a frame but not its stack pointer.
  if (is_generated && !gap.cfa && trace->shadow.entries && entries->next)
    gap.cfa = trace->shadow.entries[entries->next - 1].slot + WORD_BYTES;
  struct recovery recovery = is_generated
                                 ? recover_beyond_generated(engine, trace, gap, anchor)
                                 : recover_gap(engine, trace, gap, anchor, entries->after_damage);
  free(walker->survivors.items);
  walker->survivors = recovery.survivors;
  entries->has_seen_damage |= recovery.is_overwritten;
  if (recovery.first) {
    entries_doubt(entries, first_entry_above(entries, index, recovery.first->slot));
    start_scanning(walker, recovery.first->caller);
    return UNWOUND;
  }
  entries_doubt(entries, index);
  if (anchor)
    return use_entry(walker, anchor, recovery.has_gap, recovery.gap_bytes);
  trace->outer_frames_lost = trace->shadow.kind || recovery.is_overwritten || is_generated ||
                             site_lacks_cfi(trace_last_frame(trace)->site) ||
                             (result == UNWIND_UNREADABLE && engine->target->is_minidump);
  return result;
}

static void explain_ending(struct walker *walker, enum unwind_result result) {
  struct trace *trace = walker->trace;
  if (result == UNWIND_OUTERMOST && !walker->is_at_fiber_start) {
    entries_drop_passed(&walker->entries, true);
    entries_doubt(&walker->entries, trace->shadow.count);
  }
  if (result == UNWIND_UNREADABLE && target_is_partial(walker->engine->target))
    trace_set_incomplete(trace, (struct reason){.code = REASON_STACK_UNREADABLE});
  if (result == UNWIND_BAD_ADDRESS || result == UNWIND_BAD_CONTEXT)
    trace_set_unknown(trace, (struct reason){.code = REASON_NO_RETURN_ADDRESS,
                                             .site = trace_last_frame(trace)->site});
  if (trace->budget.exhausted)
    trace_set_incomplete(trace, (struct reason){.code = REASON_MERGE_EXHAUSTED});
}

enum unwind_result combine_add_frames(struct engine *engine, struct trace *trace) {
  struct walker walker = {engine, trace, .entries = {.engine = engine, .trace = trace},
                          .has_hooks =
                              trace->shadow.kind ||
                              ((trace->shadow.may_be_unused || engine->target->is_minidump) &&
                               modules_have_hooks(&engine->modules))};
  enum unwind_result result = UNWOUND;
  while (result == UNWOUND) {
    result = add_caller(&walker);
    if (result != UNWOUND && result != UNWIND_OUTERMOST && result != UNWIND_LIMIT)
      result = cross_gap(&walker, result);
  }
  free(walker.survivors.items);
  free(walker.crossings.items);
  if (trace->shadow.kind)
    explain_ending(&walker, result);
  return result;
}

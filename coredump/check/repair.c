#include "coredump/check/repair.h"

#include "common/array.h"
#include "coredump/check/hints.h"
#include "coredump/check/scanners.h"
#include "coredump/check/verify.h"
#include "coredump/walk/hooks.h"
#include "coredump/walk/step.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  MAX_NAMED_FRAMES = 8, // in one warning
};

struct planner {
  struct repair *repair;
  const struct dump_file *file;
  struct target *target;
  const struct arch *arch;
  const struct trace *trace;
  FILE *description;
  size_t mending_count; // of the first patches, which are sorted: those that mend a chain
  bool failed;
};

static void add_patch(struct planner *planner, uint64_t offset, uint64_t old, uint64_t right) {
  planner->failed |=
      !ARRAY_PUSH(planner->repair->patches, planner->repair->count, (struct patch){offset, right});
  fprintf(planner->description, ": 0x%" PRIx64 " -> 0x%" PRIx64 "\n", old, right);
}

static void set_word(struct planner *planner, const char *what, uint64_t address, uint64_t right) {
  uint64_t old, offset;
  if (!target_read_word(planner->target, address, &old) || old == right ||
      !planner->file->locate_word(planner->file->context, address, &offset))
    return;
  fprintf(planner->description, "thread %d: %s at 0x%" PRIx64, planner->trace->thread->tid, what,
          address);
  add_patch(planner, offset, old, right);
}

// The return address that the frame's slot should hold; 0 if it is not wrong, or not certain.
static uint64_t address_to_restore(const struct frame *frame) {
  const struct slot *slot = &frame->slots[SHSTK_SLOT_RETURN_ADDRESS];
  return slot->state == SLOT_DAMAGED ? slot->expected : 0;
}

// The index of the frame at which the copy starts. No tool can unwind from a wild address, so a
// thread that has returned to one is moved to where it should have gone.
static size_t first_in_copy(const struct trace *trace) {
  return hint_is_wild_return(&trace->frames, 0) && address_to_restore(trace->frames.items) ? 1 : 0;
}

static void note_lost_registers(struct planner *planner, const struct frame *frame) {
  const struct register_abi *abi = &planner->arch->abi;
  ARRAY_FOR_EACH (number, abi->from_dwarf, abi->count)
    if (frame->in_hook && !frame_knows(frame, *number) && !register_is_callee_saved(abi, *number))
      fprintf(planner->description, "thread %d: register %s was lost in the hook, so ignore it\n",
              planner->trace->thread->tid, planner->arch->register_names[*number]);
}

static uint64_t register_offset(const struct planner *planner, unsigned number) {
  size_t index = (size_t)(planner->trace->thread - planner->target->threads);
  return planner->file->locate_register(planner->file->context, index, number);
}

// Other tools will go by the CFI, so the register that it counts from must be as they expect.
static void suit_stale_rules(const struct frame *frame, struct registers *registers) {
  const struct sym_rules *rules = &frame->site->rules;
  if (frame->site->has_stale_rules && frame->cfa)
    register_set(registers, rules->cfa_register, frame->cfa - (uint64_t)rules->cfa_offset);
}

// The frame pointer may have been popped already, and the stack pointer loaded from it. A thread in
// a hook is moved back to the instrumented function, because the hook's return address sits where
// GDB looks for its saved frame pointer.
static void set_registers(struct planner *planner) {
  const struct thread *thread = planner->trace->thread;
  const struct frames *frames = &planner->trace->frames;
  struct registers right = frame_registers(&frames->items[first_in_copy(planner->trace)]);
  // At a return, GDB may go by the register and not by the CFI, so it must be the caller's.
  struct site *site = frames->items[0].site;
  const struct frame *caller = &frames->items[1];
  if (frames->count > 1 && !caller->gap_before &&
      (hooks_called_with_no_frame(frames->items) || site_is_at_return(site))) {
    if (frame_knows(caller, REGISTER_FP))
      register_set(&right, REGISTER_FP, frame_fp(caller));
    if (!planner->arch->pushed_by_call)
      register_set(&right, planner->arch->abi.return_address, caller->site->pc);
  }
  suit_stale_rules(frames->items, &right);
  for (unsigned i = 0; i < planner->arch->abi.count; i++) {
    unsigned number = planner->arch->abi.from_dwarf[i];
    uint64_t old = thread->registers.value[number];
    if (!register_known(&right, number) || right.value[number] == old)
      continue;
    fprintf(planner->description, "thread %d: register %s", thread->tid,
            planner->arch->register_names[number]);
    add_patch(planner, register_offset(planner, number), old, right.value[number]);
  }
  note_lost_registers(planner, frames->items);
}

// A realigned frame keeps its CFA, and a copy of its return address, beside the saved frame
// pointer.
static void plan_realigned_frame(struct planner *planner, const struct frame *frame) {
  struct registers registers = frame_registers(frame);
  uint64_t slot;
  if (!frame->cfa || !site_loads_cfa(frame->site) ||
      !site_realigned_frame_pointer(frame->site, frame->cfa) ||
      !sym_rules_cfa_slot(&frame->site->rules, &registers, target_word_reader(planner->target),
                          &slot))
    return;
  set_word(planner, "saved stack pointer", slot, frame->cfa);
  if (address_to_restore(frame))
    set_word(planner, "copy of the return address",
             frame_fp(frame) + offsetof(struct frame_record, return_address),
             address_to_restore(frame));
}

static void plan_frame(struct planner *planner, const struct frame *frame) {
  const struct slot *pointer = &frame->slots[SHSTK_SLOT_FRAME_POINTER];
  if (address_to_restore(frame))
    set_word(planner, "return address", frame_return_slot(frame), address_to_restore(frame));
  if (pointer->state == SLOT_DAMAGED || pointer->state == SLOT_SPENT)
    set_word(planner, "saved frame pointer", pointer->address, pointer->expected);
  if (frame->source != SHSTK_SOURCE_SIGNAL_CONTEXT)
    return;
  struct registers registers = frame_registers(frame);
  uint64_t context = frame_sp(&frame[-1]);
  suit_stale_rules(frame, &registers);
  for (unsigned i = 0; i < planner->arch->abi.count; i++) {
    unsigned number = planner->arch->abi.from_dwarf[i];
    if (frame_knows(frame, number))
      set_word(planner, "interrupted register",
               context + planner->arch->signal_frame_offsets[number], registers.value[number]);
  }
}

static void plan_thread(struct planner *planner) {
  const struct trace *trace = planner->trace;
  if (trace->verdict == SHSTK_VERDICT_DAMAGED)
    set_registers(planner);
  ARRAY_FOR_EACH (frame, trace->frames.items, trace->frames.count) {
    plan_realigned_frame(planner, frame);
    if (trace->verdict == SHSTK_VERDICT_DAMAGED)
      plan_frame(planner, frame);
  }
}

static int compare_patches(const void *left, const void *right) {
  const struct patch *a = left, *b = right;
  return (a->file_offset > b->file_offset) - (a->file_offset < b->file_offset);
}

static void apply_patch(const struct planner *planner, uint64_t offset, uint64_t *word) {
  struct patch key = {offset, 0};
  size_t count = planner->mending_count;
  const struct patch *patch =
      count ? bsearch(&key, planner->repair->patches, count, sizeof key, compare_patches) : NULL;
  if (patch)
    *word = patch->word;
}

static bool read_patched_word(void *context, uint64_t address, uint64_t *word) {
  const struct planner *planner = context;
  uint64_t offset;
  if (!target_read_word(planner->target, address, word) ||
      !planner->file->locate_word(planner->file->context, address, &offset))
    return false;
  apply_patch(planner, offset, word);
  return true;
}

static void mask_word(void *context, uint64_t address, uint64_t word, uint64_t harmless) {
  struct planner *planner = context;
  uint64_t offset = register_offset(planner, REGISTER_FP), mended = word;
  if (address && !planner->file->locate_word(planner->file->context, address, &offset))
    return;
  apply_patch(planner, offset, &mended);
  if (mended == word)
    planner->failed |= !ARRAY_PUSH(planner->repair->patches, planner->repair->count,
                                   (struct patch){offset, harmless});
}

// A minidump is mostly read where some modules have no symbol files, and so no CFI.
static void mask_misleading_words(struct planner *planner) {
  const struct trace *trace = planner->trace;
  size_t before = planner->repair->count;
  scanners_find_misleading(trace->frames.items->site->owner->modules, &trace->frames,
                           first_in_copy(trace), mask_word, planner);
  if (planner->repair->count > before)
    fprintf(planner->description,
            "thread %d: words that would mislead minidump_stackwalk are masked with 0xdead, or "
            "cleared (%zu)\n",
            trace->thread->tid, planner->repair->count - before);
}

static void warn_of_unwritten(struct planner *planner) {
  const struct trace *trace = planner->trace;
  char names[MAX_NAMED_FRAMES * 100] = "";
  size_t count = 0;
  ARRAY_FOR_EACH (frame, trace->frames.items, trace->frames.count) {
    if (frame->slots[SHSTK_SLOT_RETURN_ADDRESS].state != SLOT_DAMAGED ||
        address_to_restore(frame) || count++ >= MAX_NAMED_FRAMES)
      continue;
    size_t length = strlen(names);
    snprintf(names + length, sizeof names - length, "%s#%zu (%.64s)", length ? ", " : "",
             frame_own_number(frame), site_function(frame->site) ?: "??");
  }
  if (count)
    warnings_add(planner->target->warnings,
                 "thread %d: no return address was written for frame%s %s%s, since the call is not "
                 "certain; shstk-bt shows what is known of it",
                 trace->thread->tid, count > 1 ? "s" : "", names,
                 count > MAX_NAMED_FRAMES ? " and others" : "");
}

// Warns unless unwinding the copy gives the thread's whole chain.
static bool verify_thread(struct planner *planner) {
  const struct trace *trace = planner->trace;
  struct registers registers = trace->thread->registers;
  for (unsigned number = 0; number < planner->arch->abi.count; number++)
    apply_patch(planner, register_offset(planner, number), &registers.value[number]);
  size_t first = first_in_copy(trace);
  struct word_reader patched = {read_patched_word, planner, trace->thread->vector_words};
  size_t found = verify_unwinding(trace, first, registers, patched);
  warn_of_unwritten(planner);
  if (first)
    warnings_add(planner->target->warnings,
                 "thread %d cannot be repaired before frame #%zu (%s): the function that it called "
                 "has returned and left no frame, so the copy starts just after that call; look "
                 "there for the function",
                 trace->thread->tid, frame_own_number(&trace->frames.items[first]),
                 site_function(trace->frames.items[first].site) ?: "??");
  if (found == trace->frames.count &&
      !(trace->outer_frames_lost &&
        (trace->verdict == SHSTK_VERDICT_DAMAGED || planner->target->is_minidump)))
    return !first;
  const struct frame *last = &trace->frames.items[found ? found - 1 : 0];
  warnings_add(
      planner->target->warnings,
      "thread %d cannot be repaired beyond frame #%zu (%s), so other tools will stop or go "
      "wrong there; take the rest of its chain from shstk-bt",
      trace->thread->tid, frame_own_number(last), site_function(last->site) ?: "??");
  return false;
}

// Whether there is anything to go by: damage that was found, or a shadow stack of known depth.
static bool has_evidence(const struct trace *trace) {
  const struct frames *candidates = &trace->candidates;
  return trace->verdict == SHSTK_VERDICT_DAMAGED ||
         (trace->shadow.kind && trace->frames.count &&
          (!candidates->count || candidates->items->abandoned));
}

static bool plan_threads(struct planner *planner, const struct trace *traces, size_t trace_count,
                         struct error *error) {
  struct repair *repair = planner->repair;
  bool any_has_evidence = false, is_minidump = planner->target->is_minidump;
  ARRAY_FOR_EACH (trace, traces, trace_count) {
    planner->trace = trace;
    any_has_evidence |= has_evidence(trace);
    if (has_evidence(trace))
      plan_thread(planner);
  }
  if (planner->failed)
    return error_no_memory(error);
  if (!any_has_evidence)
    return error_set(error, ERROR_ABSENT,
                     "it has no shadow stack of known depth, and no overwritten slot is found, so "
                     "there is nothing to repair it from");

  if ((planner->mending_count = repair->count))
    qsort(repair->patches, repair->count, sizeof *repair->patches, compare_patches);
  ARRAY_FOR_EACH (trace, traces, trace_count) {
    planner->trace = trace;
    if (has_evidence(trace) && (is_minidump || trace->verdict != SHSTK_VERDICT_INTACT))
      repair->is_partial |= !verify_thread(planner);
    if (has_evidence(trace) && is_minidump)
      mask_misleading_words(planner);
  }
  if (repair->is_partial && !repair->count)
    return error_set(error, ERROR_ABSENT,
                     "no word is known that would mend its chain, so no copy was written");
  return true;
}

bool repair_plan(struct repair *repair, struct target *target, const struct trace *traces,
                 size_t trace_count, const struct dump_file *file, struct error *error) {
  *repair = (struct repair){0};
  struct planner planner = {
      .repair = repair,
      .file = file,
      .target = target,
      .arch = target->arch,
      .description = open_memstream(&repair->description, &repair->description_size),
  };
  if (!planner.description)
    return error_no_memory(error);
  bool is_planned = plan_threads(&planner, traces, trace_count, error);
  return fclose(planner.description) != 0 || planner.failed ? error_no_memory(error) : is_planned;
}

void repair_free(struct repair *repair) {
  free(repair->patches);
  free(repair->description);
}

#include "coredump/trace/repair.h"

#include "coredump/target/x86.h"
#include "symbolize/base/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct planner {
  struct repair *repair;
  const struct core *core;
  struct target *target;
  const struct trace *trace;
  FILE *description;
  bool failed;
};

static void add_patch(struct planner *planner, uint64_t offset, uint64_t old, uint64_t right) {
  struct core_patch *patch = ARRAY_APPEND(planner->repair->patches, planner->repair->count);
  if (patch)
    *patch = (struct core_patch){offset, right};
  planner->failed |= !patch;
  fprintf(planner->description, ": 0x%" PRIx64 " -> 0x%" PRIx64 "\n", old, right);
}

static void set_word(struct planner *planner, const char *what, uint64_t address, uint64_t right) {
  uint64_t old, offset;
  if (!target_read_word(planner->target, address, &old) || old == right ||
      !core_file_offset(planner->core, address, WORD_BYTES, &offset))
    return;
  fprintf(planner->description, "thread %d: %s at 0x%" PRIx64, planner->trace->thread->tid, what,
          address);
  add_patch(planner, offset, old, right);
}

// RBP may have been popped already, and RSP loaded from it. A thread in a hook is moved back to the
// instrumented function, because the hook's return address sits where GDB looks for its RBP.
static void set_registers(struct planner *planner) {
  const struct thread *thread = planner->trace->thread;
  const struct registers *right = &planner->trace->frames.items[0].registers;
  uint64_t offset = planner->core->notes.register_offsets[thread - planner->target->threads];
  for (unsigned number = 0; number < REGISTER_COUNT; number++) {
    uint64_t old = thread->registers.value[number];
    if (!register_known(right, number) || right->value[number] == old)
      continue;
    fprintf(planner->description, "thread %d: register %s", thread->tid, x86_register_name(number));
    add_patch(planner, offset + x86_register_offset(number), old, right->value[number]);
  }
}

static void plan_frame(struct planner *planner, const struct frame *frame) {
  const struct slot *address = &frame->slots[SLOT_RETURN_ADDRESS];
  const struct slot *pointer = &frame->slots[SLOT_FRAME_POINTER];
  if (address->state == SLOT_DAMAGED)
    set_word(planner, "return address", frame->cfa - WORD_BYTES, address->expected);
  if (pointer->state == SLOT_DAMAGED || pointer->state == SLOT_SPENT)
    set_word(planner, "saved frame pointer", pointer->address, pointer->expected);
  if (frame->source != SOURCE_SIGNAL_CONTEXT)
    return;
  uint64_t context = frame[-1].registers.value[DWARF_RSP];
  for (unsigned number = 0; number < REGISTER_COUNT; number++)
    if (register_known(&frame->registers, number))
      set_word(planner, "interrupted register", context + x86_context_offset(number),
               frame->registers.value[number]);
}

bool repair_plan(struct repair *repair, const struct analysis *analysis, const struct core *core,
                 struct error *error) {
  *repair = (struct repair){0};
  struct planner planner = {
      .repair = repair,
      .core = core,
      .target = analysis->engine.target,
      .description = open_memstream(&repair->description, &repair->description_size),
  };
  if (!planner.description)
    return error_no_memory(error);
  bool has_shadow_stack = false;
  for (size_t i = 0; i < analysis->count; i++) {
    planner.trace = &analysis->traces[i];
    has_shadow_stack |= planner.trace->shadow.kind && !planner.trace->candidates.count;
    if (planner.trace->verdict != VERDICT_DAMAGED)
      continue;
    set_registers(&planner);
    for (size_t index = 0; index < planner.trace->frames.count; index++)
      plan_frame(&planner, &planner.trace->frames.items[index]);
  }
  if (fclose(planner.description) != 0 || planner.failed)
    return error_no_memory(error);
  if (!has_shadow_stack && !repair->count)
    return error_set(error, ERROR_ABSENT,
                     "it has no shadow stack of known depth, so there is nothing to repair it "
                     "from; run shstk-bt on it without --repair to see why");
  return true;
}

void repair_free(struct repair *repair) {
  free(repair->patches);
  free(repair->description);
}

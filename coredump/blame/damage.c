#include "coredump/blame/damage.h"

#include "coredump/blame/byte_source.h"
#include "coredump/blame/heap_overflow.h"
#include "coredump/blame/suspect.h"
#include "coredump/check/frame_pointer.h"
#include "coredump/walk/overwrite.h"
#include "coredump/walk/step.h"

#include <stdlib.h>
#include <sys/param.h>

static struct damage measure_damage(const struct frames *frames, size_t first) {
  struct damage damage = {.frame = first};
  for (size_t i = first; i < frames->count && !frames->items[i].is_restorer; i++) {
    const struct slot *slots = frames->items[i].slots;
    // In order of address. A canary or a saved register is wrong only where nothing else is.
    for (int kind = SLOT_KINDS - 1; kind >= 0; kind--) {
      if (slots[kind].state != SLOT_DAMAGED)
        continue;
      if (damage.highest && slots[kind].address - damage.highest->address > MAX_SAMPLE_BYTES)
        return damage;
      damage.lowest = damage.lowest ?: &slots[kind];
      damage.highest = &slots[kind];
      damage.slot_count++;
    }
    if (slots[SHSTK_SLOT_CANARY].address > slots[SHSTK_SLOT_RETURN_ADDRESS].address &&
        slots[SHSTK_SLOT_RETURN_ADDRESS].address)
      continue; // the locals lie above the frame's own slot
    if (slots[SHSTK_SLOT_RETURN_ADDRESS].state == SLOT_INTACT)
      damage.next_intact = slots[SHSTK_SLOT_RETURN_ADDRESS].address;
    if (slots[SHSTK_SLOT_RETURN_ADDRESS].state != SLOT_DAMAGED)
      break;
  }
  return damage;
}

// The writes may have gone on past the highest wrong slot, but not as far as the next that is
// right. Where they show a pattern, they end with it. A stray write of a number or a pointer says
// nothing of its neighbours.
static uint64_t find_end(const struct damaged_frame *damaged, const struct trace *trace) {
  const struct slot *highest = damaged->damage.highest;
  const struct region *stack = target_region(damaged->engine->target, highest->address);
  uint64_t slot_end = highest->address + WORD_BYTES;
  uint64_t limit = trace->overwrite_limit ?: damaged->damage.next_intact ?: stack ? stack->range.end : slot_end;
  if (limit <= slot_end)
    return slot_end;
  struct run run = evidence_find_run(damaged, highest->address, limit);
  if (run.length >= WORD_BYTES)
    return highest->address + run.length;
  bool lone_write = !trace->suspect.found && damaged->damage.slot_count == 1 &&
                    !overwrite_shows_in(damaged->engine, highest->address);
  if (lone_write || (highest->expected && slot_changed_end(highest) < slot_end))
    return slot_end;
  uint64_t end = overwrite_find_end(damaged->engine, highest->address, limit);
  return MAX(end, slot_end);
}

// Registers that were saved in the overwritten range are lost, and stay so in the frames above
// until one of them has its own copy. The frame pointer is spared where the cross-check derived it.
static void forget_lost_registers(struct engine *engine, struct trace *trace, size_t first) {
  const struct register_abi *abi = &engine->target->arch->abi;
  uint64_t lost = 0;
  for (size_t i = first; i < trace->frames.count; i++) {
    struct frame *frame = &trace->frames.items[i];
    if (frame->source == SHSTK_SOURCE_SIGNAL_CONTEXT)
      lost = 0;
    if (frame->cfa && frame_pointer_required(frame))
      lost &= ~REGISTER_BIT(REGISTER_FP);
    struct registers registers = frame_registers(frame);
    struct sym_caller caller = {0};
    if (frame->site->has_rules && frame->cfa)
      sym_rules_caller(&frame->site->rules, &registers, target_word_reader(engine->target),
                       frame->cfa, &caller);
    frame_forget_registers(frame, lost);
    for (unsigned number = 0; number < abi->count; number++) {
      uint64_t slot = caller.saved_at[number];
      if (!slot || !register_is_callee_saved(abi, number))
        continue;
      lost &= ~REGISTER_BIT(number);
      if (range_overlaps(trace->overwritten, (struct range){slot, slot + WORD_BYTES}) ||
          frame->slots[SHSTK_SLOT_RETURN_ADDRESS].state == SLOT_DAMAGED)
        lost |= REGISTER_BIT(number);
    }
  }
}

// A write that began outside the stack has left its bytes all the way, so no other copy is sought.
static void find_origin(const struct damaged_frame *damaged, struct trace *trace) {
  uint64_t start = trace->suspect.found ? 0 : overflow_find_outside_start(damaged);
  if (start)
    trace->began_outside = memory_area_describe(damaged->engine, (struct range){start, start + 1});
  else
    byte_source_find(damaged->engine, trace);
}

void damage_assess(struct engine *engine, struct trace *trace) {
  struct frame *frames = trace->frames.items;
  size_t first = 0;
  while (!frame_is_damaged(&frames[first]))
    first++;
  struct damaged_frame damaged = {
      .engine = engine,
      .thread = trace->thread,
      .frame = &frames[first],
      .damage = measure_damage(&trace->frames, first),
  };
  if (!damaged.damage.lowest || trace->refused.cause == SHSTK_REFUSAL_STACK_POINTER)
    return;
  suspect_find(&damaged, trace);
  uint64_t start =
      trace->suspect.found ? trace->suspect.local.range.end : damaged.damage.lowest->address;
  trace->overwritten = (struct range){start, find_end(&damaged, trace)};
  find_origin(&damaged, trace);
  free(damaged.locals);

  for (size_t i = trace->suspect.found ? trace->suspect.frame : first; i < trace->frames.count;
       i++) {
    uint64_t bottom = frame_sp(&frames[i]);
    struct range extent = {bottom, MAX(frames[i].cfa, bottom + 1)};
    frames[i].overwritten =
        frame_is_damaged(&frames[i]) || range_overlaps(extent, trace->overwritten);
  }
  forget_lost_registers(engine, trace, first);
}

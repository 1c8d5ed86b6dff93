#include "coredump/blame/saved_registers.h"

#include "common/array.h"
#include "coredump/blame/cause.h"
#include "coredump/blame/owner.h"
#include "coredump/blame/pattern.h"
#include "coredump/check/verdict.h"
#include "coredump/walk/overwrite.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
  LIVE_FRAMES = 1024,     // the innermost, whose registers are looked at
  CRASH_FRAMES = 3,       // the caller may have handed the register on, as to printf and strlen
  LEAST_OVERRUN = 16,     // in bytes, of anything but text that the program has crashed on
  LEAST_CHANGED = 3,      // bytes of a pointer; fewer read as text too often
  TAIL_BYTES = 32,        // of the buffer, which the run must cover
  MOST_BETWEEN = 256,     // bytes of padding and other locals
  POINTER_REACH = 1 << 12 // how far from a pointer an access through it is taken to lie
};

struct search {
  struct engine *engine;
  struct trace *trace;
  uint64_t fault; // the address that the thread crashed on; or 0
  size_t index;   // of the live frame that is being looked at
  bool found;
};

static bool has_crashed_on(const struct search *search, uint64_t word) {
  return search->fault && word >= POINTER_REACH &&
         search->fault - word + POINTER_REACH < 2 * (uint64_t)POINTER_REACH;
}

// Whether the bytes of a buffer's end, and those beyond it up to the end of a slot, are one run of
// data other than text. A register may well continue an array of words, or be all ones.
static bool is_one_run_of_data(struct sample sample, size_t inside,
                               const struct sym_local *buffer) {
  struct run run = pattern_find_run(sample);
  if (run.length == sample.size)
    return run.pattern != PATTERN_ZEROS && buffer->element_size != WORD_BYTES &&
           sample.bytes[sample.size - 1] != UINT8_MAX;
  struct sample tail = {sample.bytes, NULL, inside};
  struct sample slot = {sample.bytes + sample.size - WORD_BYTES, NULL, WORD_BYTES};
  return run.is_noise && pattern_find_run(tail).length < inside &&
         pattern_find_run(slot).length < WORD_BYTES;
}

// How many bytes of the slot a run from the buffer covers; 0 unless that shows an overflow.
static uint8_t count_covered(const struct search *search, const struct sym_local *buffer,
                             struct slot slot) {
  uint8_t bytes[TAIL_BYTES + MOST_BETWEEN + WORD_BYTES];
  size_t inside = MIN(range_size(buffer->range), TAIL_BYTES);
  size_t between = slot.address - buffer->range.end, overrun = between + WORD_BYTES;
  struct sample sample = {bytes, NULL, inside + overrun};
  if (inside < WORD_BYTES || between > MOST_BETWEEN ||
      !target_read(search->engine->target, buffer->range.end - inside, bytes, sample.size))
    return 0;
  size_t text = pattern_text_length(sample);
  if (!has_crashed_on(search, slot.found))
    return text == sample.size && overrun >= LEAST_OVERRUN ? WORD_BYTES : 0;
  if (text >= inside + between + LEAST_CHANGED)
    return (uint8_t)(text - inside - between);
  return overrun >= LEAST_OVERRUN && is_one_run_of_data(sample, inside, buffer) ? WORD_BYTES : 0;
}

// A caller may well hold the text that follows what a full buffer was given, so the bytes alone
// prove too little.
static bool may_be_overrun(struct engine *engine, struct owner *owner, struct range buffer,
                           uint64_t slot) {
  const struct writes *writes = &owner->writes;
  if (!writes->places.count)
    owner_find_writes(owner, engine, (struct range){slot, slot + WORD_BYTES});
  uint64_t places = places_in(&writes->places, (struct range){buffer.start - 1, buffer.end});
  ARRAY_FOR_EACH (write, writes->items, writes->count)
    if (write->places & places && write_may_reach(write, slot))
      return true;
  return !writes->is_followed;
}

// Records the slot as damaged if one of the frame's buffers has overflowed into it.
static bool check_buffers(struct search *search, const struct frame *frame, struct slot slot) {
  AUTO_OWNER struct owner owner = owner_open(frame);
  ARRAY_FOR_EACH (local, owner.locals, owner.local_count) {
    uint8_t covered = local->is_buffer && !slot.written ? count_covered(search, local, slot) : 0;
    if (covered && may_be_overrun(search->engine, &owner, local->range, slot.address))
      slot.written = covered;
  }
  search->found = slot.written != 0;
  if (search->found)
    search->trace->frames.items[search->index].slots[SHSTK_SLOT_SAVED_REGISTER] = slot;
  return search->found;
}

static bool read_slot(const struct search *search, const struct sym_caller *saved, unsigned number,
                      struct slot *slot) {
  struct target *target = search->engine->target;
  *slot = (struct slot){.address = saved->saved_at[number], .state = SLOT_DAMAGED};
  return number >= REGISTER_FP && number != target->arch->abi.return_address && slot->address &&
         register_is_callee_saved(&target->arch->abi, number) &&
         target_read_word(target, slot->address, &slot->found);
}

// Where a function saves registers below its locals, it is its callee's overflow that reaches them.
static bool check_live_frame(struct search *search) {
  const struct frame *frame = &search->trace->frames.items[search->index];
  struct sym_caller saved = site_saved_registers(frame->site, frame->cfa);
  bool may_be_callees = search->engine->target->arch->saves_below_locals && search->index &&
                        !frame->site->exact && frame_is_firmly_placed(frame - 1);
  struct slot slot;
  for (unsigned number = 0; number < KEPT_REGISTERS; number++)
    if (read_slot(search, &saved, number, &slot) && slot.address >= frame_sp(frame) &&
        overwrite_is_text(search->engine, slot.address) &&
        (check_buffers(search, frame, slot) ||
         (may_be_callees && check_buffers(search, frame - 1, slot))))
      return true;
  return false;
}

static void find_deepest_branch(void *context, const struct branch *branch) {
  struct branch *deepest = context;
  if (!branch->falls && (!deepest->next || branch->frame_size > deepest->frame_size))
    *deepest = *branch;
}

// A place in the function at which it has saved all its registers; or NULL.
static struct site *find_body(struct site *entry) {
  struct branch deepest = {0};
  site_scan(entry, find_deepest_branch, &deepest, &(struct code_facts){0});
  return deepest.next ? sites_get(entry->owner, deepest.next, false) : NULL;
}

// Visits each call of a live function, for a dead frame of the callee in which the register that
// the program crashed on was saved. A later call has reused that frame's return slot.
static void check_dead_frame(void *context, const struct branch *call) {
  struct search *search = context;
  struct engine *engine = search->engine;
  const struct frame *frame = &search->trace->frames.items[search->index];
  bool is_under_way = !frame->site->exact && call->next == frame->site->pc;
  if (!call->is_call || !call->frame_size || is_under_way || search->found)
    return;
  struct frame dead = {.site = site_callee(sites_get(&engine->sites, call->next, false)),
                       .cfa = frame->cfa - call->frame_size};
  if (!dead.site)
    return;
  uint64_t found;
  if (frame->site->exact &&
      !(target_read_return_address(engine->target, frame_return_slot(&dead), &found) &&
        found == call->next))
    return;
  if (!(dead.site = find_body(dead.site)))
    return;
  struct sym_caller saved = site_saved_registers(dead.site, dead.cfa);
  struct slot slot;
  for (unsigned number = 0; number < KEPT_REGISTERS; number++)
    if (read_slot(search, &saved, number, &slot) && has_crashed_on(search, slot.found) &&
        check_buffers(search, &dead, slot))
      break;
  if (search->found)
    search->trace->returned = (struct returned_frame){dead.site, dead.cfa};
}

// Whether the address is near a word that lies where a callee would have saved a register. This
// spares nearly every crash the search of its callees.
static bool may_have_restored(const struct search *search, const struct frame *frame) {
  uint64_t word;
  for (uint64_t depth = 1; search->fault && depth <= 2 * (uint64_t)KEPT_REGISTERS; depth++)
    if (target_read_word(search->engine->target, frame_sp(frame) - depth * WORD_BYTES, &word) &&
        has_crashed_on(search, word))
      return true;
  return false;
}

static uint64_t find_fault(struct engine *engine, const struct trace *trace) {
  struct crash_cause cause;
  int signal = engine->target->signal.number;
  if (!trace->crashed || (signal != SIGSEGV && signal != SIGBUS))
    return 0;
  cause_find(engine, trace, &cause);
  return cause.has_address ? cause.address : 0;
}

void saved_registers_check(struct engine *engine, struct trace *trace) {
  struct search search = {.engine = engine, .trace = trace, .fault = find_fault(engine, trace)};
  size_t count = MIN(trace->frames.count, LIVE_FRAMES);
  for (; search.index < count && trace_is_unbroken_at(trace, search.index); search.index++) {
    const struct frame *frame = &trace->frames.items[search.index];
    if (!frame_is_firmly_placed(frame))
      continue;
    if (!check_live_frame(&search) && search.index < CRASH_FRAMES &&
        may_have_restored(&search, frame))
      site_scan(frame->site, check_dead_frame, &search, &(struct code_facts){0});
    if (search.found)
      return verdict_give(trace);
  }
}

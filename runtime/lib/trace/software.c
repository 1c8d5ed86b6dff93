/* A software stack's entries, checked against a walk of the ordinary stack.
 *
 * Uninstrumented code leaves holes between the entries. It can also catch an exception, or be the
 * target of a jump, unseen, and then the entries of the calls that ended lie in such a hole. The
 * walk is believed only as far as it goes on to reach the very slot of an entry, or the outermost
 * frame. */
#include "runtime/lib/trace/software.h"

#include "runtime/lib/stacks/soft.h"
#include "runtime/lib/unwind/calls.h"
#include "runtime/lib/unwind/hooks.h"

#define MOST_STEPS_IN_A_HOLE 1024

#define REMEMBERED_BITS 10

/* A log's traces pass through the same few places, so what has been found out is kept. A fact is
 * any number but 0. Each has a choice of two places, and pushes an older one out. */
static uint64_t facts[1 << REMEMBERED_BITS][2];

static uint64_t *places_for(uint64_t fact) {
  return facts[fact * ODD_MIXER >> (64 - REMEMBERED_BITS)];
}

static bool is_known(uint64_t fact) {
  const uint64_t *places = places_for(fact);
  return __builtin_expect(__atomic_load_n(&places[0], __ATOMIC_RELAXED) == fact, 1) ||
         __atomic_load_n(&places[1], __ATOMIC_RELAXED) == fact;
}

static void remember(uint64_t fact) {
  uint64_t *places = places_for(fact);
  if (!is_known(fact))
    __atomic_store_n(&places[1], __atomic_exchange_n(&places[0], fact, __ATOMIC_RELAXED),
                     __ATOMIC_RELAXED);
}

/* The fact is the address, or its complement if the answer is no. */
static bool is_instrumented(uintptr_t return_address) {
  if (is_known(return_address))
    return true;
  if (is_known(~return_address))
    return false;
  bool answer = shstk_soft_has_entry(return_address - 1);
  remember(answer ? return_address : ~return_address);
  return answer;
}

/* Whether `pc`, found in `slot`, leads straight to the next of `entries`, or across a known hole. A
 * hole is known by the addresses on either side of it, and its size. */
static bool way_is_known(uintptr_t pc, uintptr_t slot, const struct entries *entries, bool learn) {
  const uint64_t *entry = entries->next;
  while (entry < entries->end && *entry == SHSTK_SOFT_FREE)
    entry++;
  if (entry >= entries->end || is_instrumented(pc))
    return true;
  uint64_t hole =
      ((pc * ODD_MIXER ^ *entry) + soft_slot(entry, entries->slot_offset) - slot) * ODD_MIXER;
  if (learn)
    remember(hole);
  return learn || is_known(hole);
}

/* Passes over the entries that are known to return into instrumented code, as nearly all do. */
static const uint64_t *past_known(const uint64_t *entry, const uint64_t *end) {
#pragma GCC unroll 4
  for (; entry < end; entry++)
    if (__builtin_expect(!is_known(*entry), 0))
      break;
  return entry;
}

bool shstk_soft_holes_are_known(struct caller caller, struct entries entries, size_t max,
                                bool learn) {
  if (entries.end - entries.next >= (ptrdiff_t)max)
    entries.end = entries.next + max - 1;
  bool known = way_is_known(caller.pc, caller.sp - sizeof(void *), &entries, learn);
  while (known && (entries.next = past_known(entries.next, entries.end)) < entries.end) {
    const uint64_t *entry = entries.next++;
    known = *entry == SHSTK_SOFT_FREE ||
            way_is_known(*entry, soft_slot(entry, entries.slot_offset), &entries, learn);
  }
  return known;
}

struct tracer {
  struct walk walk;
  struct entries entries;
  void **frames;
  size_t count, max;
  bool fill_holes;
};

static void add_frame(struct tracer *tracer, uintptr_t return_address) {
  if (tracer->count < tracer->max)
    tracer->frames[tracer->count++] = (void *)return_address;
}

/* The walk has just returned through a slot. Drops the entries that it has passed, and takes the
 * one that owns the slot, if any does. Returns false if it is at odds with them. */
static bool take_owner(struct tracer *tracer, const struct walk *callee, const uint64_t **owner) {
  uintptr_t slot = walk_slot(&tracer->walk), found = tracer->walk.pc;
  bool must_own = !callee->exact && is_instrumented(callee->pc);
  for (struct entries rest = tracer->entries; (*owner = shstk_entries_take(&rest));
       tracer->entries = rest) {
    /* An uninstrumented function can have the slot of a dead entry. */
    if (soft_slot(*owner, rest.slot_offset) == slot &&
        (must_own || **owner == found || !shstk_is_return_address(found) ||
         shstk_soft_has_entry(walk_instruction(callee)))) {
      tracer->entries = rest;
      return true;
    }
    if (!shstk_soft_is_abandoned(soft_slot(*owner, rest.slot_offset), tracer->walk.sp))
      break;
    if (must_own)
      return false;
  }
  *owner = NULL;
  return !must_own;
}

enum crossing {
  CROSSED_TO_ENTRY,
  CROSSED_TO_END,
  CROSSING_FAILED,
};

/* Walks on to the next live entry, and adds it. */
static enum crossing cross(struct tracer *tracer) {
  struct walk *walk = &tracer->walk;
  for (int i = 0; i < MOST_STEPS_IN_A_HOLE; i++) {
    struct walk callee = *walk;
    enum step step = shstk_walk_step(walk);
    const uint64_t *owner = NULL;
    if (!step_moved(step) || (step == STEP_RETURN && !take_owner(tracer, &callee, &owner)))
      return step == STEP_OUTERMOST ? CROSSED_TO_END : CROSSING_FAILED;
    if (owner) {
      if (walk->pc != *owner) /* The registers that were saved below a wrong address are suspect. */
        *walk = (struct walk){.pc = *owner, .sp = walk->sp};
      add_frame(tracer, *owner);
      return CROSSED_TO_ENTRY;
    }
    /* See stacks/interrupted.h. */
    if (step == STEP_RETURN &&
        (tracer->fill_holes || (callee.exact && shstk_soft_in_inline_module(callee.pc))))
      add_frame(tracer, walk->pc);
    if (step == STEP_SIGNAL && !tracer->fill_holes)
      shstk_soft_leave_hook(walk);
  }
  return CROSSING_FAILED;
}

/* The stack pointer after a return through the slot of the next entry from `walk`. Where a function
 * picks its own slot, that is known only if the entry is the walk's function's. Otherwise it is 0,
 * and the entries alone lead on until they reach such a function. */
static uintptr_t sp_after(const struct walk *walk, uintptr_t slot) {
  if (ARCH_PUSHED_BY_CALL)
    return slot + ARCH_PUSHED_BY_CALL;
  struct rules rules;
  bool known = !walk->exact && is_instrumented(walk->pc) &&
               shstk_rules_find(walk_instruction(walk), &rules) &&
               rules.row.return_address.how == SAVED_AT_CFA;
  return known ? slot - (uintptr_t)rules.row.return_address.offset : 0;
}

/* An interrupted leaf has no entry, but its return address needs no sound stack. */
static void add_link_register(struct tracer *tracer, struct walk walk, uintptr_t next_entry) {
  if (walk.link && (tracer->fill_holes || shstk_soft_in_inline_module(walk.pc)) &&
      shstk_walk_step(&walk) == STEP_RETURN && !walk_slot(&walk) && walk.pc != next_entry)
    add_frame(tracer, walk.pc);
}

size_t shstk_soft_live_entries(struct walk walk, struct entries entries, bool *gaps, void **frames,
                               size_t max) {
  struct tracer tracer = {walk, entries, frames, 0, max, gaps != NULL};
  while (tracer.count < max) {
    struct entries rest = tracer.entries;
    struct walk start = tracer.walk;
    size_t count = tracer.count;
    const uint64_t *next = shstk_entries_take(&rest);
    enum crossing crossing = next ? cross(&tracer) : CROSSED_TO_END;
    if (crossing == CROSSED_TO_END)
      return count;
    if (crossing == CROSSING_FAILED) {
      tracer.entries = rest;
      tracer.count = count;
      add_link_register(&tracer, start, *next);
      if (gaps && tracer.count < max)
        gaps[tracer.count] = !shstk_soft_has_entry(
            tracer.count > count ? (uintptr_t)frames[count] - 1 : walk_instruction(&start));
      tracer.walk =
          (struct walk){.pc = *next, .sp = sp_after(&start, soft_slot(next, rest.slot_offset))};
      add_frame(&tracer, *next);
    }
  }
  return tracer.count;
}

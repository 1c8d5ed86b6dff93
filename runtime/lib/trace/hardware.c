#include "runtime/lib/trace/hardware.h"

#include "runtime/lib/stacks/thread.h"

/* A signal can strike in another's trampoline, but a damaged context could lead round for ever. */
#define MOST_SIGNALS_IN_A_ROW 64

/* Steps on to the next return address. `*callee` is an address after an instruction of the function
 * that returns there. */
static enum step next_return(struct walk *walk, uintptr_t *callee) {
  enum step step = STEP_SIGNAL;
  for (int i = 0; step == STEP_SIGNAL && i < MOST_SIGNALS_IN_A_ROW; i++) {
    *callee = walk_instruction(walk) + 1;
    step = shstk_walk_step(walk);
  }
  return step == STEP_SIGNAL ? STEP_BROKEN : step;
}

static bool is_empty(struct entries entries) {
  return !shstk_entries_take(&entries);
}

struct match shstk_hardware_match(struct walk walk, struct entries entries, size_t most_frames) {
  struct match match = {.outcome = MATCH_SO_FAR};
  for (uintptr_t callee; !is_empty(entries); match.frames++) {
    enum step step = match.frames < most_frames ? next_return(&walk, &callee) : STEP_NO_RULES;
    if (step == STEP_NO_RULES)
      return match;
    const uint64_t *entry = NULL;
    uintptr_t dead = 0;
    while (step == STEP_RETURN && (entry = shstk_entries_take(&entries)) && *entry != walk.pc)
      dead = *entry;
    match.skipped |= dead != 0;
    if (!entry) {
      match.outcome = MATCH_FAILED;
      return match;
    }
    if (!match.first) {
      match.first = entry;
      match.oldest_dead = dead;
    }
  }
  match.outcome = MATCH_WHOLE;
  return match;
}

bool shstk_same_function(uintptr_t one, uintptr_t other) {
  struct rules rules;
  return shstk_rules_find(one - 1, &rules) && other - 1 - rules.start < rules.end - rules.start;
}

/* The oldest entry that a jump leaves dead is a call made by the function that it jumped to. That
 * tells a jump from a walk that a damaged frame pointer has led past live frames. */
static bool take_past_dead(struct entries *entries, uintptr_t callee, uintptr_t return_address) {
  struct entries rest = *entries;
  for (const uint64_t *entry, *newer = NULL; (entry = shstk_entries_take(&rest)); newer = entry) {
    if (*entry == return_address && (!newer || shstk_same_function(callee, *newer))) {
      *entries = rest;
      return true;
    }
  }
  return false;
}

size_t shstk_hardware_live_entries(struct walk walk, struct entries entries, void **frames,
                                   size_t max) {
  size_t count = 0;
  for (uintptr_t callee; count < max && next_return(&walk, &callee) == STEP_RETURN &&
                         take_past_dead(&entries, callee, walk.pc);)
    frames[count++] = (void *)walk.pc;
  for (const uint64_t *entry; count < max && (entry = shstk_entries_take(&entries));)
    frames[count++] = (void *)*entry;
  return count;
}

__attribute__((noinline)) uintptr_t shstk_hardware_pointer_for(uintptr_t sp) {
  struct entries entries = {(const uint64_t *)arch_shadow_sp(),
                            (const uint64_t *)region_end(shstk_region_current()), 0};
  struct walk walk = walk_from_here();
  for (uintptr_t frame = walk.sp;; frame = walk.sp) {
    enum step step = shstk_walk_step(&walk);
    if (step == STEP_SIGNAL)
      continue;
    const uint64_t *entry = NULL;
    while (step == STEP_RETURN && (entry = shstk_entries_take(&entries)) && *entry != walk.pc)
      continue;
    if (!entry || (frame <= sp && sp < walk.sp))
      return (uintptr_t)entry;
  }
}

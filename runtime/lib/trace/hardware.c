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
    enum step step = match.frames < most_frames ? next_return(&walk, &callee) : STEP_NO_CFI;
    if (step == STEP_NO_CFI)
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
  struct cfi cfi;
  return shstk_cfi_find(one - 1, &cfi) && other - 1 - cfi.start < cfi.end - cfi.start;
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

static bool has_token(struct entries entries) {
  return entries_leave_handler(&entries);
}

/* Only the ordinary stack says where a signal struck, and which entries a jump has left dead. */
static void add_by_walk(struct entries *entries, struct walk *walk, bool to_the_end,
                        struct frames *frames) {
  for (bool has_signal = has_token(*entries); frames_room(frames) && (has_signal || to_the_end);) {
    uintptr_t callee = walk_instruction(walk) + 1;
    enum step step = shstk_walk_step(walk);
    if (step == STEP_SIGNAL && entries_leave_handler(entries))
      has_signal = has_token(*entries);
    else if (step != STEP_RETURN || !take_past_dead(entries, callee, walk->pc))
      return;
    frames_add(frames, walk->pc);
  }
}

void shstk_hardware_trace(struct entries entries, struct walk *walk, bool expects_dead,
                          struct frames *frames) {
  if (walk)
    add_by_walk(&entries, walk, expects_dead, frames);
  while (entries.next < entries.end && frames_room(frames)) {
    entries.next += frames_copy(frames, entries.next, (size_t)(entries.end - entries.next));
    if (entries.next == entries.end || !arch_is_token(entries.next))
      return;
    /* Whatever follows a restorer is taken for the place where its signal struck. */
    frames->count -= frames->count > 1;
    frames_add_gap(frames);
    entries.next = past_token(entries.next, entries.end);
  }
}

__attribute__((noinline)) uintptr_t shstk_hardware_pointer_for(uintptr_t sp) {
  struct entries entries = {(const uint64_t *)arch_shadow_sp(),
                            (const uint64_t *)region_end(shstk_region_current())};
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

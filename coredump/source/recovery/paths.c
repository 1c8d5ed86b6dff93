#include "coredump/source/recovery/paths.h"

#include "coredump/source/recovery/callers.h"
#include "coredump/source/recovery/states.h"
#include "symbolize/base/array.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
  MAX_TRIES = 2 << 20,  // of a call at a slot, for one gap
  MAX_DEPTH = 64,       // of lost frames
  FRAME_ALIGNMENT = 16, // of the stack pointer at a call
};

// Rough chances. They rank survivors, and have no part in what is deduced.
static const double pointer_leads_to_one_routine = 1.0 / 500;
static const double unknown_frames_add_up = 1.0 / 10;
static const double frame_has_one_size = 1.0 / 8;
static const double least_weight = 1e-200; // so that no product comes to 0

struct paths {
  struct engine *engine;
  struct routines *routines;
  struct gap gap;
  struct states down, up;
  struct state **entered; // those on the way up that a pointer may lead to
  size_t entered_count;
  size_t tries;
  struct path_steps *steps; // while they are being listed
};

static double times(double weight, double chance) {
  return weight > 0 ? MAX(weight * chance, least_weight) : 0;
}

static bool may_try(struct paths *paths) {
  paths->routines->gave_up |= ++paths->tries > MAX_TRIES;
  return paths->tries <= MAX_TRIES;
}

static void list(struct paths *paths, struct path_step step) {
  struct path_step *added =
      paths->steps ? ARRAY_APPEND(paths->steps->items, paths->steps->count) : &step;
  if (added)
    *added = step;
  paths->engine->out_of_memory |= !added;
}

// Of unknown frames from one slot down to another. The first must reach into the overwrite.
static double weigh_unknown(struct paths *paths, uint64_t slot, uint64_t lower_slot) {
  list(paths, (struct path_step){lower_slot, slot, NULL});
  uint64_t beyond = slot > paths->gap.end ? slot - paths->gap.end : 0;
  return unknown_frames_add_up * share_of_frames_from(beyond);
}

static double weigh_all_unknown(struct paths *paths, uint64_t slot) {
  double chance = slot > paths->gap.slot ? weigh_unknown(paths, slot, paths->gap.slot) : 1;
  return paths->gap.inner ? chance * pointer_leads_to_one_routine : chance;
}

// Whether the call can have been made with its return address in `slot`, given what remains: the
// high bytes of that address, and its function's canary.
static bool fits(struct paths *paths, const struct call_site *call, uint64_t slot,
                 uint64_t own_slot) {
  const struct gap *gap = &paths->gap;
  struct target *target = paths->engine->target;
  uint64_t word;
  if (slot < gap->slot || slot >= gap->end)
    return false;
  if (gap->end - slot < WORD_BYTES && target_read_return_address(target, slot, &word) &&
      (word ^ call->return_address) >> 8 * (gap->end - slot))
    return false;
  uint64_t canary_slot = own_slot + target->arch->pushed_by_call + (uint64_t)call->owner->canary;
  return !call->owner->canary || !gap->canary || canary_slot < gap->end ||
         !target_read_word(target, canary_slot, &word) || word == gap->canary;
}

static void climb_from(struct paths *paths, struct state *state, int depth) {
  const struct ways_in *ways_in = callers_of(paths->routines, state->routine);
  bool is_entered = ways_in->by_pointer;
  for (size_t i = 0; i < ways_in->count && state->slot < paths->gap.end; i++) {
    struct call_site *call = ways_in->calls[i];
    uint64_t size =
        may_try(paths) && depth < MAX_DEPTH ? call_frame_size(paths->routines, call) : 0;
    if (size && !fits(paths, call, state->slot, state->slot + size))
      continue;
    bool is_new;
    struct state *caller =
        size ? states_get(&paths->up, state->slot + size, call->owner, &is_new) : NULL;
    struct descent *way = caller ? ARRAY_APPEND(caller->ways, caller->way_count) : NULL;
    is_entered |= !way; // all above it is then unknown, which comes to the same
    if (way)
      *way = (struct descent){call, state};
    if (way && is_new)
      climb_from(paths, caller, depth + 1);
  }
  struct state **added = is_entered ? ARRAY_APPEND(paths->entered, paths->entered_count) : &state;
  if (added)
    *added = state;
  paths->engine->out_of_memory |= !added;
}

// Whether a state has yet to be gone through: to be weighed, or for its steps to be listed.
static bool needs_visit(const struct paths *paths, struct state *state) {
  bool needs = !state->is_weighed || (paths->steps && !state->is_listed && state->weight > 0);
  state->is_weighed = true;
  state->is_listed |= paths->steps != NULL;
  return needs;
}

static double weigh_climbed(struct paths *paths, struct state *state) {
  if (!needs_visit(paths, state))
    return state->weight;
  state->weight = !state->way_count;
  ARRAY_FOR_EACH (way, state->ways, state->way_count) {
    list(paths, (struct path_step){way->callee->slot, state->slot, way->call});
    state->weight +=
        times(weigh_climbed(paths, way->callee), 1.0 / (double)state->routine->call_count);
  }
  return state->weight;
}

// From a call through a pointer, whose return address is in this slot.
static double descend_by_pointer(struct paths *paths, uint64_t slot) {
  bool is_new, has_climbed = paths->up.count;
  struct state *state = states_get(&paths->down, slot, NULL, &is_new);
  struct state *inner = states_get(&paths->up, paths->gap.slot, paths->gap.inner, &is_new);
  if (!state || !inner || !paths->gap.inner)
    return weigh_all_unknown(paths, slot);
  if (!has_climbed)
    climb_from(paths, inner, 0);
  if (!needs_visit(paths, state))
    return state->weight;
  state->weight = 0;
  ARRAY_FOR_EACH (each, paths->entered, paths->entered_count) {
    struct state *entered = *each;
    if (entered->slot > slot || (entered->slot < slot && entered->slot >= paths->gap.end))
      continue;
    double chance = entered->slot < slot ? weigh_unknown(paths, slot, entered->slot) : 1;
    state->weight += times(weigh_climbed(paths, entered), chance * pointer_leads_to_one_routine);
  }
  paths->tries += paths->entered_count / 8;
  return state->weight;
}

static double descend(struct paths *paths, uint64_t slot, const struct call_site *call, int depth);

// The owner of this call has its own return address in `own_slot`.
static double try_call(struct paths *paths, uint64_t own_slot, struct call_site *call, int depth) {
  if (call->is_unbound)
    return 0;
  uint64_t size = call_frame_size(paths->routines, call);
  uint64_t lowest = size ? own_slot - size : paths->gap.slot;
  uint64_t highest = size ? lowest : MIN(own_slot - FRAME_ALIGNMENT, paths->gap.end);
  double total = 0;
  for (uint64_t slot = lowest; slot <= highest && slot < own_slot; slot += FRAME_ALIGNMENT) {
    if (!may_try(paths))
      return weigh_all_unknown(paths, own_slot);
    double weight = fits(paths, call, slot, own_slot) ? descend(paths, slot, call, depth + 1) : 0;
    if (weight > 0)
      list(paths, (struct path_step){slot, own_slot, call});
    total += times(weight, size ? 1 : frame_has_one_size * share_of_frames_from(own_slot - slot));
  }
  return total;
}

static double descend_into(struct paths *paths, uint64_t slot, struct routine *routine, int depth) {
  const struct routine_list *family = routine_family(paths->routines, routine);
  if (slot == paths->gap.slot &&
      (!paths->gap.inner || routine_list_holds(family, paths->gap.inner)))
    return 1;
  double total = 0;
  ARRAY_FOR_EACH (member, family->items, slot > paths->gap.slot ? family->count : 0) {
    if (!(*member)->is_understood)
      return weigh_all_unknown(paths, slot);
    // What a routine jumps to counts as one of its choices.
    size_t choices = (*member)->call_count + (*member)->jump_count;
    choices *= *member == routine ? 1 : routine->call_count + routine->jump_count;
    ARRAY_FOR_EACH (call, (*member)->calls, (*member)->call_count)
      total += times(try_call(paths, slot, call, depth), 1.0 / (double)choices);
  }
  if (routine->family_is_open)
    total += times(descend_by_pointer(paths, slot), 1.0 / (double)(routine->family_call_count + 1));
  return total;
}

// From a call whose return address is in this slot.
static double descend(struct paths *paths, uint64_t slot, const struct call_site *call, int depth) {
  if (call && !call->target)
    return descend_by_pointer(paths, slot);
  bool is_new;
  struct state *state = call && call->callee && depth < MAX_DEPTH
                            ? states_get(&paths->down, slot, call->callee, &is_new)
                            : NULL;
  if (!state)
    return weigh_all_unknown(paths, slot);
  if (needs_visit(paths, state))
    state->weight = descend_into(paths, slot, call->callee, depth);
  return state->weight;
}

double paths_weigh(struct paths *paths, uint64_t slot, struct site *caller) {
  // The kernel calls a handler through a pointer.
  return caller->exact ? descend_by_pointer(paths, slot)
                       : descend(paths, slot, call_before(paths->routines, caller->pc), 0);
}

double paths_weigh_lost_call(struct paths *paths, uint64_t own_slot, struct call_site *call) {
  return try_call(paths, own_slot, call, 0);
}

struct path_steps paths_list(struct paths *paths, uint64_t slot, struct site *caller) {
  struct path_steps steps = {0};
  if (paths_weigh(paths, slot, caller) > 0 && paths->tries <= MAX_TRIES) {
    paths->steps = &steps;
    paths->tries = 0;
    paths_weigh(paths, slot, caller);
    paths->steps = NULL;
  }
  return steps;
}

struct paths *paths_open(struct engine *engine, struct gap gap) {
  struct paths *paths = malloc(sizeof *paths);
  if (paths)
    *paths = (struct paths){.engine = engine, .routines = &engine->routines, .gap = gap};
  engine->out_of_memory |= !paths;
  return paths;
}

void paths_close(struct paths *paths) {
  if (!paths)
    return;
  states_free(&paths->down);
  states_free(&paths->up);
  free(paths->entered);
  free(paths);
}

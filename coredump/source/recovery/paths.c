#include "coredump/source/recovery/paths.h"

#include "coredump/source/recovery/callers.h"
#include "symbolize/base/array.h"

#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
  MAX_TRIES = 4 << 20,  // of a call at a slot, for one gap
  MAX_DEPTH = 256,      // of lost frames
  FRAME_ALIGNMENT = 16, // of the stack pointer at a call
};

// A routine whose return address would be in this slot.
struct state {
  uint64_t slot;
  struct routine *routine;
  enum fit fit;         // on the way down
  struct descent *ways; // on the way up: how it leads down to the inner frame
  size_t way_count;
  bool is_recorded;
};

struct descent {
  struct call_site *call;
  struct state *callee;
};

struct paths {
  struct engine *engine;
  struct routines *routines;
  struct gap gap;
  void *down, *up; // trees of states
  bool has_climbed;
  struct state **entered; // those on the way up that a pointer may lead to
  size_t entered_count;
  size_t tries;
  struct path_steps *steps; // or NULL
};

static int compare_states(const void *left, const void *right) {
  const struct state *a = left, *b = right;
  if (a->slot != b->slot)
    return a->slot < b->slot ? -1 : 1;
  return (a->routine > b->routine) - (a->routine < b->routine);
}

static void free_state(void *state) {
  free(((struct state *)state)->ways);
  free(state);
}

// NULL if there is no memory.
static struct state *find_state(struct paths *paths, void **tree, uint64_t slot,
                                struct routine *routine, bool *is_new) {
  struct state key = {slot, routine, .fit = FIT_NONE}, **found = tfind(&key, tree, compare_states);
  *is_new = !found;
  if (found)
    return *found;
  struct state *state = malloc(sizeof *state);
  if (state)
    *state = key;
  if (state && tsearch(state, tree, compare_states))
    return state;
  free(state);
  paths->engine->out_of_memory = true;
  return NULL;
}

static bool may_try(struct paths *paths) {
  paths->routines->gave_up |= ++paths->tries > MAX_TRIES;
  return paths->tries <= MAX_TRIES;
}

static void record(struct paths *paths, struct path_step step) {
  struct path_step *added =
      paths->steps ? ARRAY_APPEND(paths->steps->items, paths->steps->count) : &step;
  if (added)
    *added = step;
  paths->engine->out_of_memory |= !added;
}

static enum fit give_up(struct paths *paths, uint64_t slot) {
  record(paths, (struct path_step){paths->gap.slot, slot, NULL});
  return FIT_LOOSE;
}

// Whether this return address can have been in the slot, and be gone. Its high bytes may remain.
static bool may_be_lost(struct paths *paths, uint64_t slot, uint64_t return_address) {
  uint64_t word;
  if (slot < paths->gap.slot || slot >= paths->gap.end)
    return false;
  uint64_t lost_bits = 8 * (paths->gap.end - slot);
  return lost_bits >= 64 || !target_read_return_address(paths->engine->target, slot, &word) ||
         (word ^ return_address) >> lost_bits == 0;
}

static void note_entered(struct paths *paths, struct state *state) {
  struct state **added = ARRAY_APPEND(paths->entered, paths->entered_count);
  if (added)
    *added = state;
  paths->engine->out_of_memory |= !added;
}

static void climb_from(struct paths *paths, struct state *state, int depth) {
  const struct ways_in *ways_in = callers_of(paths->routines, state->routine);
  bool is_entered = ways_in->by_pointer;
  for (size_t i = 0; i < ways_in->count && state->slot < paths->gap.end; i++) {
    struct call_site *call = ways_in->calls[i];
    if (!may_be_lost(paths, state->slot, call->return_address))
      continue;
    uint64_t size = may_try(paths) && depth < MAX_DEPTH ? call_frame_size(paths->routines, call) : 0;
    bool is_new;
    struct state *caller =
        size ? find_state(paths, &paths->up, state->slot + size, call->owner, &is_new) : NULL;
    struct descent *way = caller ? ARRAY_APPEND(caller->ways, caller->way_count) : NULL;
    is_entered |= !way; // all above it is then unknown, which is the same thing
    if (way)
      *way = (struct descent){call, state};
    if (way && is_new)
      climb_from(paths, caller, depth + 1);
  }
  if (is_entered)
    note_entered(paths, state);
}

static void record_descents(struct paths *paths, struct state *state) {
  if (!paths->steps || state->is_recorded)
    return;
  state->is_recorded = true;
  ARRAY_FOR_EACH (way, state->ways, state->way_count) {
    record(paths, (struct path_step){way->callee->slot, state->slot, way->call});
    record_descents(paths, way->callee);
  }
}

// From a call through a pointer, whose return address is in this slot.
static enum fit descend_by_pointer(struct paths *paths, uint64_t slot) {
  bool is_new;
  struct state *state = find_state(paths, &paths->down, slot, NULL, &is_new);
  if (!state || !paths->gap.inner)
    return give_up(paths, slot);
  if (!is_new)
    return state->fit;
  if (!paths->has_climbed) {
    paths->has_climbed = true;
    struct state *inner = find_state(paths, &paths->up, paths->gap.slot, paths->gap.inner, &is_new);
    if (inner)
      climb_from(paths, inner, 0);
  }
  ARRAY_FOR_EACH (each, paths->entered, paths->entered_count) {
    struct state *entered = *each;
    if (entered->slot > slot || (entered->slot < slot && entered->slot >= paths->gap.end))
      continue;
    state->fit = MIN(state->fit, entered->slot == slot ? FIT_BY_POINTER : FIT_LOOSE);
    if (entered->slot < slot)
      record(paths, (struct path_step){entered->slot, slot, NULL});
    record_descents(paths, entered);
  }
  return state->fit;
}

static enum fit descend(struct paths *paths, uint64_t slot, const struct call_site *call, int depth);

// The owner of this call has its own return address in `own_slot`.
static enum fit try_call(struct paths *paths, uint64_t own_slot, struct call_site *call, int depth) {
  if (call->is_unbound)
    return FIT_NONE;
  uint64_t size = call_frame_size(paths->routines, call);
  uint64_t lowest = size ? own_slot - size : paths->gap.slot;
  uint64_t highest = size ? lowest : MIN(own_slot - FRAME_ALIGNMENT, paths->gap.end);
  enum fit best = FIT_NONE;
  for (uint64_t slot = lowest; slot <= highest && slot < own_slot; slot += FRAME_ALIGNMENT) {
    if (!may_try(paths))
      return give_up(paths, own_slot);
    enum fit fit = may_be_lost(paths, slot, call->return_address)
                       ? descend(paths, slot, call, depth + 1)
                       : FIT_NONE;
    if (fit != FIT_NONE)
      record(paths, (struct path_step){slot, own_slot, call});
    best = MIN(best, size ? fit : MAX(fit, FIT_BY_POINTER));
  }
  return best;
}

static enum fit descend_into(struct paths *paths, uint64_t slot, struct routine *routine,
                             int depth) {
  const struct routine_list *family = routine_family(paths->routines, routine);
  enum fit best = FIT_NONE;
  if (slot == paths->gap.slot && (!paths->gap.inner || routine_list_holds(family, paths->gap.inner)))
    return FIT_DIRECT;
  ARRAY_FOR_EACH (member, family->items, slot > paths->gap.slot ? family->count : 0) {
    if (!(*member)->is_understood)
      return give_up(paths, slot);
    ARRAY_FOR_EACH (call, (*member)->calls, (*member)->call_count) {
      enum fit fit = try_call(paths, slot, call, depth);
      best = MIN(best, fit);
    }
  }
  enum fit fit = routine->family_is_open ? descend_by_pointer(paths, slot) : FIT_NONE;
  return MIN(best, fit);
}

// From a call whose return address is in this slot.
static enum fit descend(struct paths *paths, uint64_t slot, const struct call_site *call,
                        int depth) {
  if (call && !call->target)
    return descend_by_pointer(paths, slot);
  struct routine *routine = call ? routine_at(paths->routines, call->target) : NULL;
  bool is_new;
  struct state *state = routine && depth < MAX_DEPTH
                            ? find_state(paths, &paths->down, slot, routine, &is_new)
                            : NULL;
  if (!state)
    return give_up(paths, slot);
  if (is_new)
    state->fit = descend_into(paths, slot, routine, depth);
  return state->fit;
}

enum fit paths_from(struct paths *paths, uint64_t slot, struct site *caller,
                    struct path_steps *steps) {
  if (steps) { // what is remembered would not be recorded
    tdestroy(paths->down, free_state);
    paths->down = NULL;
  }
  paths->steps = steps;
  // The kernel calls a handler through a pointer.
  return caller->exact ? descend_by_pointer(paths, slot)
                       : descend(paths, slot, call_before(paths->routines, caller->pc), 0);
}

struct paths *paths_open(struct engine *engine, struct gap gap) {
  struct paths *paths = malloc(sizeof *paths);
  if (paths)
    *paths = (struct paths){engine, &engine->routines, gap, .down = NULL};
  engine->out_of_memory |= !paths;
  return paths;
}

void paths_close(struct paths *paths) {
  if (!paths)
    return;
  tdestroy(paths->down, free_state);
  tdestroy(paths->up, free_state);
  free(paths->entered);
  free(paths);
}

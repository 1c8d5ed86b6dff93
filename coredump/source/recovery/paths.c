#include "coredump/source/recovery/paths.h"

#include "common/array.h"
#include "coredump/source/recovery/chances.h"
#include "coredump/source/recovery/states.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
  MAX_TRIES = 2 << 20, // of a call at a slot, for one gap
  MAX_DEPTH = 64,      // of lost frames
};

static const double least_weight = 1e-200; // so that no product comes to 0

struct paths {
  struct engine *engine;
  struct gap gap;
  bool only_direct;       // no call through a pointer counts, nor any stretch that is unknown
  struct states down;     // reached from a known call, by their CFA
  struct states first;    // the same for that call's own callee, by its slot
  struct states up;       // reached from the inner frame
  struct state **entered; // those of `up` whose function a pointer may lead to
  size_t entered_count;
  size_t tries;
  struct path_steps *steps; // while they are being listed
};

// Where a frame would lie.
struct place {
  uint64_t cfa;
  uint64_t slot; // of its return address, if that is known; 0 if it is one of those that are lost
};

static double times(double weight, double chance) {
  return weight > 0 ? MAX(weight * chance, least_weight) : 0;
}

static bool may_try(struct paths *paths) {
  paths->engine->sites.graph.gave_up |= ++paths->tries > MAX_TRIES;
  return paths->tries <= MAX_TRIES;
}

static void list(struct paths *paths, struct path_step step) {
  if (paths->steps)
    paths->engine->out_of_memory |= !ARRAY_PUSH(paths->steps->items, paths->steps->count, step);
}

// The chance that unknown frames fill the stack from a place down to a CFA. Where an overwrite has
// made the gap, the first of them must reach into it.
static double weigh_unknown(struct paths *paths, struct place place, uint64_t lower_cfa) {
  list(paths, (struct path_step){lower_cfa, place.cfa, NULL});
  if (paths->gap.is_open)
    return UNKNOWN_SIZE_FITS;
  uint64_t top = place.slot ?: place.cfa - paths->engine->target->arch->pushed_by_call;
  return UNKNOWN_SIZE_FITS * share_of_frames_from(top - MIN(top, paths->gap.end));
}

static double weigh_all_unknown(struct paths *paths, struct place place) {
  if (paths->only_direct)
    return 0;
  double chance = place.cfa > paths->gap.cfa ? weigh_unknown(paths, place, paths->gap.cfa) : 1;
  return paths->gap.inner ? chance * POINTER_HITS_FUNCTION : chance;
}

static uint64_t slot_at(const struct paths *paths, uint64_t cfa, uint64_t slot_depth) {
  return cfa == paths->gap.cfa ? paths->gap.slot : slot_depth ? cfa - slot_depth : 0;
}

// Whether the function's slot, in that place, is the known one or else lies in the overwrite.
static bool has_slot_for(const struct paths *paths, const struct graph_function *function,
                         struct place place) {
  uint64_t slot = slot_at(paths, place.cfa, function->slot_depth);
  return place.slot ? slot == place.slot : slot < paths->gap.end;
}

// Whether the step can be a frame whose return address is lost, given what remains: the high bytes
// of that address, and its function's canary. `slot_depth` is its callee's, or 0.
static bool fits(struct paths *paths, struct path_step step, uint64_t slot_depth) {
  const struct gap *gap = &paths->gap;
  const struct graph_function *owner = step.call->owner;
  struct target *target = paths->engine->target;
  uint64_t slot = slot_at(paths, step.sp, slot_depth), word;
  if (step.sp < gap->cfa || slot >= gap->end)
    return false;
  if (gap->end - slot < WORD_BYTES && target_read_return_address(target, slot, &word) &&
      (word ^ step.call->return_address) >> 8 * (gap->end - slot))
    return false;
  struct slot canary = frame_read_canary(target, gap->thread, &owner->facts, step.cfa);
  return canary.state != SLOT_DAMAGED || canary.address < gap->end;
}

// Adds the callers of this state to `paths->up`, as far as their slots lie in the overwrite.
static void climb_from(struct paths *paths, struct state *state, int depth) {
  const struct ways_in *ways_in = callers_of(state->function);
  bool is_entered = ways_in->by_pointer;
  bool is_lost = has_slot_for(paths, state->function, (struct place){.cfa = state->cfa});
  for (size_t i = 0; i < ways_in->count && is_lost; i++) {
    struct call_site *call = ways_in->calls[i];
    uint64_t size = may_try(paths) && depth < MAX_DEPTH && call->owner->is_understood
                        ? call_frame_size(call)
                        : 0;
    struct path_step step = {state->cfa, state->cfa + size, call};
    if (size && !fits(paths, step, state->function->slot_depth))
      continue;
    bool is_new;
    struct state *caller = size ? states_get(&paths->up, step.cfa, call->owner, &is_new) : NULL;
    struct descent *way = caller ? ARRAY_APPEND(caller->ways, caller->way_count) : NULL;
    is_entered |= !way; // an unknown caller is treated as a call through a pointer
    if (way)
      *way = (struct descent){call, state};
    if (way && is_new)
      climb_from(paths, caller, depth + 1);
  }
  if (is_entered)
    paths->engine->out_of_memory |= !ARRAY_PUSH(paths->entered, paths->entered_count, state);
}

// Each state is visited once to be weighed, and once more if its steps are to be listed.
static bool needs_visit(const struct paths *paths, struct state *state) {
  bool needs = !state->is_weighed || (paths->steps && !state->is_listed && state->weight > 0);
  state->is_weighed = true;
  state->is_listed |= paths->steps != NULL;
  return needs;
}

// The chance that a state of `paths->up` leads down to the inner frame.
static double weigh_climbed(struct paths *paths, struct state *state) {
  if (!needs_visit(paths, state))
    return state->weight;
  state->weight = !state->way_count;
  ARRAY_FOR_EACH (way, state->ways, state->way_count) {
    list(paths, (struct path_step){way->callee->cfa, state->cfa, way->call});
    state->weight +=
        times(weigh_climbed(paths, way->callee), 1.0 / (double)state->function->call_count);
  }
  return state->weight;
}

static struct state *state_below(struct paths *paths, struct place place,
                                 struct graph_function *function) {
  return states_get(place.slot ? &paths->first : &paths->down, place.slot ?: place.cfa, function,
                    &(bool){false});
}

// As descend, for a call through a pointer.
static double descend_by_pointer(struct paths *paths, struct place place) {
  if (paths->only_direct)
    return 0;
  bool has_climbed = paths->up.count;
  struct state *state = state_below(paths, place, NULL);
  struct state *inner = states_get(&paths->up, paths->gap.cfa, paths->gap.inner, &(bool){false});
  if (!state || !inner || !paths->gap.inner)
    return weigh_all_unknown(paths, place);
  if (!has_climbed)
    climb_from(paths, inner, 0);
  if (!needs_visit(paths, state))
    return state->weight;
  state->weight = 0;
  ARRAY_FOR_EACH (each, paths->entered, paths->entered_count) {
    struct state *entered = *each;
    bool is_callee = entered->cfa == place.cfa;
    if (entered->cfa > place.cfa ||
        !has_slot_for(paths, entered->function,
                      is_callee ? place : (struct place){.cfa = entered->cfa}))
      continue;
    double chance = is_callee ? 1 : weigh_unknown(paths, place, entered->cfa);
    state->weight += times(weigh_climbed(paths, entered), chance * POINTER_HITS_FUNCTION);
  }
  paths->tries += paths->entered_count / 8;
  return state->weight;
}

static double descend(struct paths *paths, struct place place, const struct call_site *call,
                      int depth);

// The chance that this call leads to the inner frame, if the call's own function lies in `place`.
// A frame of variable size is tried at every size.
static double try_call(struct paths *paths, struct place place, struct call_site *call, int depth) {
  if (call->is_unbound || call->is_of_hook)
    return 0;
  uint64_t size = call_frame_size(call);
  uint64_t lowest = size ? place.cfa - size : paths->gap.cfa;
  uint64_t slot_depth =
      lowest >= paths->gap.cfa ? call_slot_depth(paths->engine->target->arch, call) : 0;
  uint64_t highest = place.cfa - (size ?: MAX(call->owner->slot_depth, FRAME_ALIGNMENT));
  if (!size && slot_depth)
    highest = MIN(highest, paths->gap.end + slot_depth);
  double total = 0;
  for (uint64_t sp = lowest; sp <= highest && sp < place.cfa; sp += FRAME_ALIGNMENT) {
    if (!may_try(paths))
      return weigh_all_unknown(paths, place);
    struct path_step step = {sp, place.cfa, call};
    double weight = fits(paths, step, slot_depth)
                        ? descend(paths, (struct place){.cfa = sp}, call, depth + 1)
                        : 0;
    if (weight > 0)
      list(paths, step);
    total += times(weight, size ? 1 : UNKNOWN_SIZE_FITS * share_of_frames_from(place.cfa - sp));
  }
  return total;
}

static bool function_may_return(const struct graph_function *function) {
  return !function->facts.known || function->facts.has_return || function->jump_count ||
         function->jumps_by_pointer || function->jumps_by_table;
}

static double descend_into(struct paths *paths, struct place place, struct graph_function *function,
                           int depth) {
  const struct function_list *closure = function_jump_closure(function);
  if (place.cfa == paths->gap.cfa &&
      (!paths->gap.inner || function_list_holds(closure, paths->gap.inner)))
    return !paths->gap.has_returned || function_may_return(function);
  double total = 0;
  ARRAY_FOR_EACH (member, closure->items, place.cfa > paths->gap.cfa ? closure->count : 0) {
    if (!(*member)->is_understood)
      return weigh_all_unknown(paths, place);
    if (!has_slot_for(paths, *member, place))
      continue;
    // Each call and each tail call of a function is equally likely.
    size_t choices = (*member)->call_count + (*member)->jump_count;
    choices *= *member == function ? 1 : function->call_count + function->jump_count;
    ARRAY_FOR_EACH (call, (*member)->calls, (*member)->call_count)
      total += times(try_call(paths, place, call, depth), 1.0 / (double)choices);
  }
  if (function->closure_is_open)
    total +=
        times(descend_by_pointer(paths, place), 1.0 / (double)(function->closure_call_count + 1));
  return total;
}

// The chance that this call leads to the inner frame, if its callee lies in `place`.
static double descend(struct paths *paths, struct place place, const struct call_site *call,
                      int depth) {
  if (call && !call->target)
    return descend_by_pointer(paths, place);
  struct state *state =
      call && call->callee && depth < MAX_DEPTH ? state_below(paths, place, call->callee) : NULL;
  if (!state)
    return weigh_all_unknown(paths, place);
  if (needs_visit(paths, state))
    state->weight = descend_into(paths, place, call->callee, depth);
  return state->weight;
}

double paths_weigh(struct paths *paths, struct known_call call) {
  if (!call.sp)
    return weigh_all_unknown(paths, (struct place){call.slot + WORD_BYTES, call.slot});
  struct place place = {call.sp, call.slot};
  // The kernel calls a handler through a pointer.
  return call.site->exact ? descend_by_pointer(paths, place)
                          : descend(paths, place, call_before(call.site), 0);
}

double paths_weigh_lost_call(struct paths *paths, uint64_t cfa, struct call_site *call) {
  return try_call(paths, (struct place){.cfa = cfa}, call, 0);
}

struct path_steps paths_list(struct paths *paths, struct known_call call) {
  struct path_steps steps = {0};
  if (paths_weigh(paths, call) > 0 && paths->tries <= MAX_TRIES) {
    paths->steps = &steps;
    paths->tries = 0;
    paths_weigh(paths, call);
    paths->steps = NULL;
  }
  return steps;
}

struct paths *paths_open(struct engine *engine, struct gap gap) {
  struct paths *paths = malloc(sizeof *paths);
  if (paths)
    *paths = (struct paths){.engine = engine, .gap = gap};
  engine->out_of_memory |= !paths;
  return paths;
}

bool paths_exist(struct engine *engine, struct gap gap, struct known_call call, bool only_direct) {
  struct paths *paths = paths_open(engine, gap);
  if (paths)
    paths->only_direct = only_direct;
  bool exist = paths && paths_weigh(paths, call) > 0;
  paths_close(paths);
  return exist;
}

void paths_close(struct paths *paths) {
  if (!paths)
    return;
  states_free(&paths->down);
  states_free(&paths->up);
  states_free(&paths->first);
  free(paths->entered);
  free(paths);
}

#include "coredump/arch/flow/flow.h"

#include "common/array.h"

#include <stdlib.h>

enum {
  MAX_TRIAL_STEPS = 96, // enough to come to the end of nearly any case of a switch
  MAX_EARLY_PATHS = 16, // in a prologue, which has a few for probes, varargs and a gate
};

// The state after one instruction, on its way to another.
struct edge {
  const struct flow_point *from;
  struct flow_point *to;
};

struct edges {
  struct edge *items;
  size_t count;
};

struct follower {
  const struct function_code *function;
  struct flow *flow;
  struct flow_point **pending;
  size_t pending_count;
  struct edges late;    // from a call to a label. These wait until the others have been followed
  struct edges guessed; // to code that nothing else reaches
  bool failed;

  // Where to take a guess from.
  const struct flow_point *table, *frameless_table, *call;
  int32_t call_size;
};

static int compare_with_point(const void *key, const void *item) {
  uint64_t address = *(const uint64_t *)key;
  const struct effect *effect = &((const struct flow_point *)item)->effect;
  return (address >= effect->next) - (address < effect->address);
}

struct flow_point *flow_find(const struct flow *flow, uint64_t address) {
  if (!flow->count)
    return NULL;
  return bsearch(&address, flow->points, flow->count, sizeof *flow->points, compare_with_point);
}

struct machine flow_state(const struct flow_point *point) {
  const struct flow_point *at = point;
  while (!at->state)
    at--;
  struct machine machine = *at->state;
  for (; at < point; at++)
    machine_execute(&machine, &at->effect);
  return machine;
}

static struct machine state_after(const struct flow_point *point) {
  struct machine machine = flow_state(point);
  machine_execute(&machine, &point->effect);
  return machine;
}

static struct flow_point *jump_target(const struct flow *flow, const struct effect *effect) {
  uint64_t address = effect_jump_target(effect);
  struct flow_point *target = address ? flow_find(flow, address) : NULL;
  return target && target->effect.address == address ? target : NULL;
}

static bool both_have_size(const struct machine *a, const struct machine *b) {
  return machine_frame_size(a) != SIZE_VARIES && machine_frame_size(b) != SIZE_VARIES;
}

static bool may_meet(const struct machine *a, const struct machine *b) {
  unsigned link = a->arch->abi.return_address;
  return (!both_have_size(a, b) || machine_frame_size(a) == machine_frame_size(b)) &&
         is_in_register(a->saved[link]) == is_in_register(b->saved[link]);
}

// Returns whether the known state has changed. A guess never spoils a state that is firmer.
static bool merge(struct flow *flow, struct machine *known, const struct machine *other) {
  if (other->footing == FOOTING_NONE && known->footing != FOOTING_NONE)
    return false;
  if (other->footing != FOOTING_NONE && known->footing == FOOTING_NONE) {
    *known = *other;
    return true;
  }
  bool is_refused = other->footing > known->footing && !may_meet(known, other);
  flow->disagrees |= is_refused;
  return !is_refused && machine_join(known, other);
}

static void arrive(struct follower *follower, struct flow_point *point,
                   const struct machine *machine) {
  if (!point->state) {
    point->state = malloc(sizeof *machine);
    follower->failed |= !point->state;
    if (!point->state)
      return;
    *point->state = *machine;
  } else if (!merge(follower->flow, point->state, machine)) {
    return;
  }
  if (!point->is_pending)
    follower->pending[follower->pending_count++] = point;
  point->is_reached = point->is_label = point->is_pending = true;
}

static void add_edge(struct follower *follower, struct edges *edges, struct edge edge) {
  follower->failed |= !ARRAY_PUSH(edges->items, edges->count, edge);
}

// Pushed arguments make the frames of some calls larger, and a landing pad expects none.
static void note_source(struct follower *follower, const struct flow_point *point,
                        const struct machine *machine) {
  const struct effect *effect = &point->effect;
  if (machine->footing == FOOTING_NONE)
    return;
  if (machine_jumps_by_table(machine, effect) && !effect->through) {
    const struct flow_point **table =
        machine_may_leave(machine) ? &follower->frameless_table : &follower->table;
    *table = *table ?: point;
  } else if (effect->control == CONTROL_CALL && !effect->calls_hook &&
             !machine_may_leave(machine) &&
             (!follower->call || machine_frame_size(machine) < follower->call_size)) {
    follower->call = point;
    follower->call_size = machine_frame_size(machine);
  }
}

static bool goes_on(const struct follower *follower, const struct effect *effect) {
  const struct code_reader *reader = follower->function->reader;
  return effect_goes_on(effect) &&
         (effect->control != CONTROL_CALL || !reader || !reader->call_returns ||
          reader->call_returns(reader->context, effect) != ANSWER_NO);
}

// Follows the code from one label to the next.
static void run_block(struct follower *follower, struct flow_point *point) {
  const struct flow *flow = follower->flow;
  struct machine machine = *point->state;
  bool after_call = false;
  point->is_pending = false;
  do {
    const struct effect *effect = &point->effect;
    point->is_reached = true;
    note_source(follower, point, &machine);
    machine_execute(&machine, effect);
    struct flow_point *target = jump_target(flow, effect);
    if (target)
      arrive(follower, target, &machine);
    if (!goes_on(follower, effect) || ++point == flow->points + flow->count)
      return;
    after_call = effect->control == CONTROL_CALL || (after_call && effect_is_padding(effect));
  } while (!point->is_label);
  if (after_call)
    add_edge(follower, &follower->late, (struct edge){point - 1, point});
  else
    arrive(follower, point, &machine);
}

static void settle(struct follower *follower) {
  for (size_t next = 0; follower->pending_count || next < follower->late.count;) {
    if (follower->pending_count) {
      run_block(follower, follower->pending[--follower->pending_count]);
      continue;
    }
    struct edge late = follower->late.items[next++];
    struct machine machine = state_after(late.from);
    if (!late.to->state || may_meet(late.to->state, &machine))
      arrive(follower, late.to, &machine);
  }
  follower->late.count = 0;
}

// Another table or call than the one in hand may be the true source, so only the frame is kept.
// With no source, the guess is that there is no frame.
static struct machine guess_from(const struct arch *arch, const struct flow_point *source) {
  struct machine machine = source ? state_after(source) : machine_on_entry(arch);
  for (unsigned number = REGISTER_FP; number < MAX_REGISTERS; number++)
    if (number != REGISTER_FP || !value_is_on_stack(machine.values[number]))
      machine.values[number] = (struct value){0};
  machine.footing = FOOTING_GUESSED;
  return machine;
}

// Runs one path from the point, and tells whether the state fits where that ends.
static enum answer try_state(const struct follower *follower, const struct flow_point *point,
                             struct machine machine) {
  const struct flow *flow = follower->flow;
  for (int steps = 0; steps < MAX_TRIAL_STEPS && point < flow->points + flow->count; steps++) {
    const struct effect *effect = &point->effect;
    if (point->state && point->state->footing != FOOTING_NONE)
      return !may_meet(point->state, &machine) ? ANSWER_NO
             : point->state->footing <= FOOTING_CONFIRMED && both_have_size(point->state, &machine)
                 ? ANSWER_YES
                 : ANSWER_UNKNOWN;
    if (effect->control == CONTROL_RETURN)
      return machine_may_leave(&machine)                          ? ANSWER_YES
             : machine.values[REGISTER_SP].kind == VALUE_IN_FRAME ? ANSWER_NO
                                                                  : ANSWER_UNKNOWN;
    machine_execute(&machine, effect);
    const struct flow_point *target = jump_target(flow, effect);
    if (effect->control == CONTROL_CALL &&
        (point + 1 == flow->points + flow->count || point[1].is_label ||
         effect_is_padding(&point[1].effect)))
      break; // it may not return
    if (target && (target->state || effect->control == CONTROL_JUMP))
      point = target;
    else if (goes_on(follower, effect))
      point++;
    else
      break;
  }
  return ANSWER_UNKNOWN;
}

static void guess(struct follower *follower, struct flow_point *point) {
  const struct arch *arch = follower->function->arch;
  const struct flow_point *sources[] = {follower->table, follower->frameless_table, follower->call,
                                        NULL};
  for (size_t i = 0; i < ARRAY_LENGTH(sources); i++) {
    if (!sources[i] && i + 1 < ARRAY_LENGTH(sources))
      continue;
    struct machine machine = guess_from(arch, sources[i]);
    if (!sources[i] && !machine_may_leave(follower->flow->points->state))
      break;
    enum answer fits = try_state(follower, point, machine);
    if (fits == ANSWER_NO)
      continue;
    if (fits == ANSWER_YES && follower->flow->points->state->footing <= FOOTING_CONFIRMED)
      machine.footing = FOOTING_CONFIRMED;
    if (sources[i])
      add_edge(follower, &follower->guessed, (struct edge){sources[i], point});
    return arrive(follower, point, &machine);
  }
  struct machine blank = machine_with_frame(arch, SIZE_VARIES);
  blank.footing = FOOTING_NONE;
  if (!arch->pushed_by_call)
    blank.saved[arch->abi.return_address].where = LOST;
  arrive(follower, point, &blank);
}

// The state at a source changes if the code that it leads to comes round to it, as after alloca.
static void renew_guesses(struct follower *follower) {
  for (bool changed = true; changed && !follower->failed;) {
    ARRAY_FOR_EACH (edge, follower->guessed.items, follower->guessed.count) {
      struct machine machine = guess_from(follower->function->arch, edge->from);
      arrive(follower, edge->to, &machine);
    }
    changed = follower->pending_count;
    settle(follower);
  }
}

// A part that the compiler set aside starts with the frame already built.
static struct machine state_on_entry(const struct function_code *function) {
  const struct arch *arch = function->arch;
  if (function->entry_state)
    return *function->entry_state;
  if (!function->has_entry_size || function->entry_size > INT32_MAX)
    return machine_with_frame(arch, SIZE_VARIES);
  return function->entry_size == arch->pushed_by_call
             ? machine_on_entry(arch)
             : machine_with_frame(arch, (int64_t)function->entry_size);
}

static bool describe_all(struct flow *flow, const struct function_code *function) {
  struct range range = function->range;
  for (uint64_t at = range.start; at < range.end;) {
    struct flow_point *point = ARRAY_APPEND(flow->points, flow->count);
    if (!point)
      return false;
    function->arch->instructions->describe(function->bytes + (at - range.start), range.end - at, at,
                                           &point->effect);
    at = point->effect.next;
  }
  ARRAY_FOR_EACH (point, flow->points, flow->count) {
    struct flow_point *target = jump_target(flow, &point->effect);
    if (target)
      target->is_label = true;
  }
  return flow->count;
}

bool flow_open(struct flow *flow, const struct function_code *function) {
  *flow = (struct flow){0};
  if (!describe_all(flow, function))
    return false;
  AUTO_FREE struct flow_point **pending = calloc(flow->count, sizeof(struct flow_point *));
  if (!pending)
    return false;
  struct follower follower = {function, flow, .pending = pending};
  struct machine entry = state_on_entry(function);
  arrive(&follower, flow->points, &entry);
  settle(&follower);
  ARRAY_FOR_EACH (point, flow->points, flow->count) {
    if (!follower.failed && !point->is_reached && !effect_is_padding(&point->effect))
      guess(&follower, point);
    settle(&follower);
  }
  renew_guesses(&follower);
  free(follower.late.items);
  free(follower.guessed.items);
  return !follower.failed;
}

void flow_close(struct flow *flow) {
  ARRAY_FOR_EACH (point, flow->points, flow->count)
    free(point->state);
  free(flow->points);
  *flow = (struct flow){0};
}

// Follows every path from the function's start as far as `first`.
bool flow_passes_first(const struct flow *flow, uint64_t first, uint64_t address) {
  const struct flow_point *starts[MAX_EARLY_PATHS] = {flow->points},
                          *goal = flow_find(flow, address);
  size_t count = 1;
  for (size_t i = 0; i < count; i++) {
    for (const struct flow_point *point = starts[i]; point < flow->points + flow->count; point++) {
      const struct effect *effect = &point->effect;
      if (point == goal || (effect->control == CONTROL_JUMP && !effect->target))
        return false;
      const struct flow_point *target = flow_find(flow, effect_jump_target(effect));
      for (size_t known = 0; known < count; known++)
        target = target == starts[known] ? NULL : target;
      if (target && count == MAX_EARLY_PATHS)
        return false;
      if (target)
        starts[count++] = target;
      if (effect->address == first || !effect_goes_on(effect))
        break;
    }
  }
  return true;
}

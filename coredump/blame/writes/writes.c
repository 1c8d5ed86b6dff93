#include "coredump/blame/writes/writes.h"

#include "common/array.h"
#include "coredump/blame/writes/arguments.h"
#include "coredump/blame/writes/rounds.h"

#include <stdlib.h>
#include <string.h>

enum {
  MAX_STEPS = 400000, // instructions run, at one depth. They take about a tenth of a second
  MAX_WRITES = 2048,
  CHANGES_BEFORE_WIDENING = 3,
  SAVED_VALUE = 1, // the origin of what the frame's function finds in a callee-saved register
};

struct follower {
  struct engine *engine;
  struct writes *writes;
  struct range damage;
  size_t most_depth, steps_left;
  struct write path; // only its legs and depth, which lead to the instruction that is being run
  uint64_t given[MAX_WRITE_DEPTH][MAX_ARGUMENT_REGISTERS]; // to each of those legs' functions
};

struct label {
  struct state *state;
  struct strides strides; // of a jump back
  unsigned changes;
  bool is_pending;
};

// One call of a function.
struct activation {
  struct follower *follower;
  struct body *body;
  uint64_t entry_pointer;
  struct label *labels; // one for each point
  size_t first_pending;
  struct state *exit;
  bool returns;
  uint64_t escaped_here; // by its own instructions
};

static bool run_function(struct follower *follower, struct body *body, struct state *state);

static struct body *find_body(struct follower *follower, struct graph_function *function) {
  struct writes *writes = follower->writes;
  ARRAY_FOR_EACH (body, writes->bodies, writes->body_count)
    if ((*body)->function == function)
      return *body;
  struct body *body = body_open(function);
  if (!body)
    return NULL;
  follower->steps_left -= body->count < follower->steps_left ? body->count : follower->steps_left;
  if (ARRAY_PUSH(writes->bodies, writes->body_count, body))
    return body;
  follower->engine->out_of_memory = true;
  body_close(body);
  return NULL;
}

static bool has_path(const struct write *write, const struct write *path) {
  for (size_t i = path->depth; write->depth == path->depth && i-- > 0;)
    if (write->legs[i].point != path->legs[i].point)
      return false;
  return write->depth == path->depth;
}

// An instruction is run again only with a state that covers the earlier one.
static void add_write(void *context, struct write write) {
  struct follower *follower = context;
  struct writes *writes = follower->writes;
  memcpy(write.legs, follower->path.legs, sizeof write.legs);
  write.depth = follower->path.depth;
  for (size_t i = writes->count; i-- > 0;) {
    if (writes->items[i].argument == write.argument && has_path(&writes->items[i], &write)) {
      writes->items[i] = write;
      return;
    }
  }
  if (writes->count == MAX_WRITES)
    follower->steps_left = 0;
  else
    follower->engine->out_of_memory |= !ARRAY_PUSH(writes->items, writes->count, write);
}

static void note_store(struct activation *activation, const struct state *state,
                       const struct data_step *step) {
  struct follower *follower = activation->follower;
  struct write write = {
      .content = CONTENT_VALUE,
      .destination = state_sum(state, step),
      .size = step->count == NO_REGISTER
                  ? datum_constant(step->size)
                  : datum_sum(datum_constant(0), state->registers[step->count], step->size),
      .source = step->data == NO_REGISTER ? datum_unknown(0) : state->registers[step->data],
      .width = step->size,
  };
  follower->writes->stored |= datum_places(state->places, write.source);
  write.places = datum_places(state->places, write.destination);
  if (datum_is_exact(write.destination) && step->count == NO_REGISTER) {
    struct range range = {write.destination.low, write.destination.low + step->size};
    bool hits = write.destination.on_stack && range_overlaps(range, follower->damage);
    write.places = hits && write.source.origin != SAVED_VALUE ? UINT64_MAX : 0;
  }
  if (write.places)
    add_write(follower, write);
}

static unsigned count_calls(const struct follower *follower, const struct body *body) {
  unsigned count = 0;
  ARRAY_FOR_EACH (leg, follower->path.legs, follower->path.depth)
    count += leg->body == body;
  return count;
}

// Runs the callee's own code, and returns false if that never returns. One further call stands for
// all the depths of a recursion, so an argument that has changed has no bound.
static bool enter(struct follower *follower, struct body *body, struct state *state,
                  uint64_t pushed) {
  const struct arch *arch = follower->engine->target->arch;
  struct state inner = {.places = state->places, .cell_count = state->cell_count};
  ARRAY_FOR_EACH (datum, inner.registers, MAX_REGISTERS)
    *datum = datum_unknown(0);
  const struct leg *outer = follower->path.legs, *end = outer + follower->path.depth;
  while (outer < end && outer->body != body)
    outer++;
  body->recurs |= outer < end;
  for (unsigned i = 0; i < arch->argument_count; i++) {
    struct datum given = state->registers[arch->argument_registers[i]];
    follower->given[follower->path.depth][i] = given.low;
    if (outer < end && given.low != follower->given[outer - follower->path.legs][i])
      given = given.on_stack ? datum_sum(given, datum_unknown(0), 1) : datum_unknown(0);
    inner.registers[arch->argument_registers[i]] = given;
  }
  inner.registers[REGISTER_SP] = datum_shift(state->registers[REGISTER_SP], -pushed);
  inner.fresh = state->fresh;
  memcpy(inner.cells, state->cells, sizeof inner.cells);
  struct places *places = &follower->writes->places;
  uint64_t floor = places->floor;
  places->floor = floor ?: state->registers[REGISTER_SP].low;
  bool returns = run_function(follower, body, &inner);
  places->floor = floor;
  if (!returns)
    return false;
  memcpy(state->cells, inner.cells, sizeof inner.cells);
  state->cell_count = inner.cell_count;
  state_pop_frame(state, state->registers[REGISTER_SP].low);
  state->escaped |= inner.escaped;
  state->registers[arch->result_register] = inner.registers[arch->result_register];
  return true;
}

// A caller may rely on the registers that its callee is known to leave alone, so they keep their
// values. Returns false if the call never returns.
static bool make_call(struct activation *activation, const struct point *point,
                      struct state *state) {
  struct follower *follower = activation->follower;
  const struct effect *effect = &point->data.effect;
  const struct arch *arch = follower->engine->target->arch;
  struct arguments arguments = {
      arch, &follower->engine->modules, state, point->callee, add_write, follower};
  struct datum pointer = state_register(state, effect->pointer);
  if (effect->pointer != NO_REGISTER && datum_is_constant(pointer))
    arguments.callee = callee_at(&follower->engine->sites, pointer.low);
  else if (pointer.global && (state->escaped || arguments_reach(&arguments)))
    arguments.callee = callee_through(activation->body->function, pointer.global);

  bool returns = true;
  uint64_t escaped = state->escaped;
  struct body *body = arguments.callee.function && follower->path.depth < follower->most_depth &&
                              (arguments_reach(&arguments) || state_published(state))
                          ? find_body(follower, arguments.callee.function)
                          : NULL;
  if (body && count_calls(follower, body) > 1) {
    arguments_spoil(&arguments);
  } else if (body) {
    returns =
        enter(follower, body, state, effect->control == CONTROL_CALL ? arch->pushed_by_call : 0);
  } else if (arguments.callee.library) {
    arguments_give_to_library(&arguments);
  } else {
    arguments_give_to_unknown(&arguments);
  }
  if (escaped && !arguments.callee.library)
    arguments_add_escaped(&arguments, escaped, activation->escaped_here);
  state->fresh = REGISTER_BIT(arch->result_register);
  state->has_comparison = false;
  return returns;
}

static void arrive(struct activation *activation, const struct point *point,
                   const struct state *state) {
  size_t index = (size_t)(point - activation->body->points);
  struct label *label = &activation->labels[index];
  if (!label->state) {
    label->state = malloc(sizeof *state);
    activation->follower->engine->out_of_memory |= !label->state;
    if (!label->state)
      return;
    *label->state = *state;
  } else if (!state_join(label->state, state, label->changes >= CHANGES_BEFORE_WIDENING)) {
    return;
  } else if (index <= activation->first_pending) { // by a jump back
    label->changes++;
  }
  label->state->has_comparison = false;
  label->is_pending = true;
  activation->first_pending = index < activation->first_pending ? index : activation->first_pending;
}

static void leave(struct activation *activation, const struct state *state) {
  if (activation->returns)
    state_join(activation->exit, state, false);
  else
    *activation->exit = *state;
  activation->returns = true;
}

static void take_jump(struct activation *activation, const struct point *point,
                      struct state state) {
  state_assume(&state, &point->data, true);
  const struct point *points = activation->body->points;
  struct label *labels = activation->labels;
  if (point->target && point->target <= point && labels[point->target - points].state)
    rounds_bound(labels[point->target - points].state, &labels[point - points].strides,
                 point->data.condition, &state);
  if (point->target)
    arrive(activation, point->target, &state);
  if (point->by_table)
    ARRAY_FOR_EACH (other, activation->body->points, activation->body->count)
      if (other->is_case)
        arrive(activation, other, &state);
  bool has_frame = state.registers[REGISTER_SP].low != activation->entry_pointer;
  bool is_switch = point->by_table && (has_frame || activation->body->function->jumps_by_table);
  if (point->is_call && !is_switch && make_call(activation, point, &state))
    leave(activation, &state);
}

// Returns whether control goes on to the next point.
static bool run_point(struct activation *activation, const struct point *point,
                      struct state *state) {
  const struct data_effect *data = &point->data;
  enum control control = data->effect.control;
  uint64_t escaped = state->escaped;
  state->has_comparison &= !data->sets_flags;
  ARRAY_FOR_EACH (step, data->steps, data->step_count) {
    if (step->kind == DATA_STORE)
      note_store(activation, state, step);
    state_take_step(state, data, step);
  }
  activation->escaped_here |= state->escaped & ~escaped;
  if (control == CONTROL_CALL)
    return (!point->is_call || make_call(activation, point, state)) && point->goes_on;
  for (uint64_t left = data->effect.clobbered; left; left &= left - 1)
    state_set(state, (unsigned)__builtin_ctzll(left), datum_unknown(0));
  if (control == CONTROL_RETURN)
    leave(activation, state);
  if (control == CONTROL_BRANCH || control == CONTROL_JUMP)
    take_jump(activation, point, *state);
  if (control == CONTROL_BRANCH)
    state_assume(state, data, false);
  return point->goes_on;
}

static void run_block(struct activation *activation, const struct point *point,
                      struct state state) {
  struct follower *follower = activation->follower;
  struct leg *leg = &follower->path.legs[follower->path.depth - 1];
  do {
    leg->point = point;
    leg->stack_pointer = state.registers[REGISTER_SP].low;
    follower->steps_left =
        follower->steps_left && engine_spend(follower->engine) ? follower->steps_left - 1 : 0;
    if (!follower->steps_left || !run_point(activation, point, &state))
      return;
  } while (!(++point)->is_label);
  arrive(activation, point, &state);
}

// Takes the state on entry, and leaves that on return. False if the function never returns.
static bool run_function(struct follower *follower, struct body *body, struct state *state) {
  AUTO_FREE struct label *labels = calloc(body->count, sizeof *labels);
  follower->engine->out_of_memory |= !labels;
  if (!labels)
    return true;
  uint64_t entry_pointer = state->registers[REGISTER_SP].low;
  struct activation activation = {follower, body,        entry_pointer,
                                  labels,   body->count, .exit = state};
  follower->path.legs[follower->path.depth++] =
      (struct leg){body, .cfa = entry_pointer + follower->engine->target->arch->pushed_by_call};
  state->allocates = function_read(body->function)->facts.allocates;
  arrive(&activation, body->entry, state);
  while (activation.first_pending < body->count && follower->steps_left) {
    struct label *label = &labels[activation.first_pending];
    if (label->is_pending) {
      label->is_pending = false;
      run_block(&activation, &body->points[activation.first_pending], *label->state);
    } else {
      activation.first_pending++;
    }
  }
  follower->path.depth--;
  ARRAY_FOR_EACH (label, labels, body->count)
    free(label->state);
  return activation.returns;
}

// The part of the function that has its start.
static struct graph_function *hot_part(struct site *site) {
  struct graph_function *function = function_of(site);
  if (!function || !function_read(function)->is_cold)
    return function;
  uint64_t jump = bounds_find_jump(&site->owner->bounds, function->module, function->range.start,
                                   function->range);
  return jump ? function_at(site->owner, jump) : NULL;
}

// Where the callees are too many to follow, it tries again with fewer levels of them.
void writes_find(struct engine *engine, struct site *site, uint64_t cfa, struct range damage,
                 struct writes *writes) {
  const struct arch *arch = engine->target->arch;
  struct follower follower = {engine, writes, .damage = damage};
  struct graph_function *function =
      cfa && arch->instructions->describe_data ? hot_part(site) : NULL;
  struct body *body = function ? find_body(&follower, function) : NULL;
  for (size_t depth = MAX_WRITE_DEPTH; body && depth && !writes->is_followed; depth /= 2) {
    struct state state = {.places = &writes->places};
    for (unsigned number = 0; number < MAX_REGISTERS; number++) {
      bool is_saved =
          register_is_callee_saved(&arch->abi, number) || number == arch->abi.return_address;
      state.registers[number] = datum_unknown(is_saved ? SAVED_VALUE : 0);
    }
    state.registers[REGISTER_SP] = datum_address(cfa - arch->pushed_by_call);
    follower.most_depth = depth;
    follower.steps_left = MAX_STEPS;
    run_function(&follower, body, &state);
    writes->is_followed = follower.steps_left;
    writes->stored |= state.escaped;
    writes->count = writes->is_followed ? writes->count : 0;
  }
}

void writes_free(struct writes *writes) {
  ARRAY_FOR_EACH (body, writes->bodies, writes->body_count)
    body_close(*body);
  free(writes->bodies);
  free(writes->items);
}

struct site *leg_site(const struct leg *leg) {
  const struct effect *effect = &leg->point->data.effect;
  bool is_call = leg->point->is_call;
  return sites_get(leg->body->function->sites, is_call ? effect->next : effect->address, !is_call);
}

#include "coredump/blame/writes/state.h"

#include "common/array.h"

#include <sys/param.h>

enum {
  STRUCTURE_BYTES = 1024, // how far beyond a pointer its callee is taken to read and write fields
  POINTER_BYTES = sizeof(uint64_t),
};

struct datum state_register(const struct state *state, unsigned number) {
  return number == NO_REGISTER ? datum_constant(0) : state->registers[number];
}

void state_set(struct state *state, unsigned number, struct datum datum) {
  if (number == NO_REGISTER)
    return;
  // Unoptimized code aligns an address by shifting it to and fro.
  datum.on_stack |= datum_is_exact(datum) && places_at(state->places, datum.low);
  if (number == REGISTER_SP && (!datum.on_stack || !datum_is_exact(datum)))
    datum =
        datum_address(state->registers[REGISTER_SP].low - (datum.on_stack ? ALLOCATION_BYTES : 0));
  state->registers[number] = datum;
  state->fresh |= REGISTER_BIT(number);
}

struct datum state_sum(const struct state *state, const struct data_step *step) {
  struct datum base = state_register(state, step->base), index = state_register(state, step->index);
  if (state->allocates && step->scale < 0 && !datum_is_exact(index) && !index.on_stack &&
      datum_is_exact(base) && base.low == state->registers[REGISTER_SP].low)
    return datum_address(base.low - ALLOCATION_BYTES);
  return datum_shift(datum_sum(base, index, step->scale), step->amount);
}

static struct cell *find_cell(const struct state *state, uint64_t address) {
  ARRAY_FOR_EACH (cell, state->cells, state->cell_count)
    if (cell->address == address)
      return (struct cell *)cell;
  return NULL;
}

static void drop_cell(struct state *state, size_t index) {
  state->cells[index] = state->cells[--state->cell_count];
}

// Where there is no room, a number gives way to an address.
static bool add_cell(struct state *state, struct cell cell) {
  for (size_t i = 0; cell.datum.on_stack && state->cell_count == MAX_CELLS && i < MAX_CELLS; i++)
    if (!state->cells[i].datum.on_stack)
      drop_cell(state, i);
  if (state->cell_count == MAX_CELLS) {
    state->escaped |= datum_places(state->places, cell.datum);
    return false;
  }
  state->cells[state->cell_count++] = cell;
  return true;
}

static bool may_be_field(const struct state *state, const struct cell *cell, struct datum pointer) {
  uint64_t place = places_at(state->places, cell->address);
  return pointer.on_stack &&
         (place ? (place & datum_places(state->places, pointer)) != 0
                : range_holds((struct range){pointer.low, pointer.low + STRUCTURE_BYTES},
                              cell->address));
}

struct datum state_peek(const struct state *state, uint64_t address) {
  const struct cell *cell = find_cell(state, address);
  return cell ? cell->datum : datum_unknown(0);
}

static struct datum load(struct state *state, struct datum address, uint32_t origin) {
  struct datum loaded = datum_unknown(origin);
  loaded.global = datum_is_constant(address) ? address.low : 0;
  struct cell *cell = datum_is_exact(address) ? find_cell(state, address.low) : NULL;
  if (cell) {
    cell->datum.origin = cell->datum.origin ?: origin;
    return cell->datum;
  }
  if (datum_is_exact(address) && address.on_stack)
    add_cell(state, (struct cell){address.low, loaded});
  else
    ARRAY_FOR_EACH (element, state->cells, state->cell_count)
      if (element->datum.on_stack && may_be_field(state, element, address))
        datum_join(state->places, &loaded, element->datum, true);
  return loaded;
}

static void store(struct state *state, const struct data_step *step, struct datum datum) {
  struct datum address = state_sum(state, step);
  if (!datum_is_exact(address) || step->count != NO_REGISTER) {
    state->escaped |= step->size == POINTER_BYTES ? datum_places(state->places, datum) : 0;
    return;
  }
  for (size_t i = state->cell_count; i-- > 0;)
    if (state->cells[i].address - address.low < step->size)
      drop_cell(state, i);
  if (datum.on_stack ? step->size == POINTER_BYTES
                     : address.on_stack && step->size >= sizeof(uint32_t) &&
                           (datum.origin || datum_is_bounded(datum)))
    add_cell(state, (struct cell){address.low, datum});
}

static void set_limit(struct datum *datum, struct datum compared, uint64_t most, bool is_signed) {
  if (datum->origin != compared.origin || datum_is_exact(*datum))
    return;
  datum->may_be_negative = is_signed && !datum->counts && !datum->on_stack &&
                           (datum->may_be_negative || !datum_is_bounded(*datum));
  datum->high = datum->low + MAX(most - compared.low, 1);
}

// The limit replaces one that is lower, so that the index of a loop leaps to its last value.
static void limit(struct state *state, struct datum compared, struct datum bound, bool is_strict,
                  bool is_signed) {
  uint64_t most = bound.high - is_strict;
  if (!compared.origin || compared.on_stack != bound.on_stack || !datum_is_bounded(bound) ||
      (int64_t)most < (int64_t)compared.low)
    return;
  ARRAY_FOR_EACH (datum, state->registers, MAX_REGISTERS)
    set_limit(datum, compared, most, is_signed);
  ARRAY_FOR_EACH (cell, state->cells, state->cell_count)
    set_limit(&cell->datum, compared, most, is_signed);
}

void state_assume(struct state *state, const struct data_effect *effect, bool holds) {
  struct datum left = state->compared[0], right = state->compared[1];
  enum condition condition = effect->condition ^ !holds;
  if (!state->has_comparison)
    return;
  if (condition == CONDITION_BELOW || condition == CONDITION_AT_MOST)
    limit(state, left, right, condition == CONDITION_BELOW, effect->is_signed);
  else if (condition == CONDITION_ABOVE || condition == CONDITION_AT_LEAST)
    limit(state, right, left, condition == CONDITION_ABOVE, effect->is_signed);
  else if (condition == CONDITION_UNEQUAL && left.counts != right.counts)
    limit(state, left.counts ? left : right, left.counts ? right : left, true, false);
}

static struct datum choose(const struct state *state, const struct data_step *step,
                           const struct data_effect *effect) {
  struct state taken = *state, other = *state;
  state_assume(&taken, effect, true);
  state_assume(&other, effect, false);
  struct datum chosen = state_register(&taken, step->base);
  datum_join(state->places, &chosen, state_register(&other, step->index), false);
  chosen.counts = false;
  return chosen;
}

// A value gets an origin when it is first read, so that a comparison of one copy limits them all.
static void give_origin(struct state *state, unsigned number, uint32_t origin) {
  if (number != NO_REGISTER && !state->registers[number].origin &&
      !datum_is_exact(state->registers[number]))
    state->registers[number].origin = origin;
}

void state_take_step(struct state *state, const struct data_effect *effect,
                     const struct data_step *step) {
  uint32_t origin = (uint32_t)effect->effect.address << 4 | (uint32_t)(step - effect->steps) << 2;
  give_origin(state, step->base, origin | 1);
  give_origin(state, step->index, origin | 2);
  switch (step->kind) {
  case DATA_SET:
    return state_set(state, step->data, state_sum(state, step));
  case DATA_CHOOSE:
    return state_set(state, step->data, choose(state, step, effect));
  case DATA_MASK:
    return state_set(state, step->data,
                     datum_mask(state_register(state, step->base), step->amount));
  case DATA_SHIFT:
    return state_set(state, step->data,
                     datum_shift_right(state_register(state, step->base), (unsigned)step->amount));
  case DATA_LOAD: {
    struct datum loaded = step->size >= sizeof(uint32_t) && step->data != NO_REGISTER
                              ? load(state, state_sum(state, step), origin | 3)
                              : datum_unknown(0);
    bool is_cut = loaded.on_stack && step->size < POINTER_BYTES;
    return state_set(state, step->data, is_cut ? datum_unknown(0) : loaded);
  }
  case DATA_STORE:
    give_origin(state, step->data, origin | 3);
    return store(state, step,
                 step->data == NO_REGISTER ? datum_unknown(0) : state->registers[step->data]);
  case DATA_LEAK:
    state->escaped |= datum_places(state->places, state_register(state, step->data));
    return;
  case DATA_COMPARE:
    give_origin(state, step->data, origin | 3);
    state->compared[0] = state_register(state, step->data);
    state->compared[1] = state_sum(state, step);
    state->has_comparison = true;
    return;
  default:
    return state_set(state, step->data, datum_unknown(0));
  }
}

uint64_t state_reachable(const struct state *state, struct datum pointer) {
  uint64_t places = datum_places(state->places, pointer);
  ARRAY_FOR_EACH (cell, state->cells, state->cell_count)
    if (cell->datum.on_stack && may_be_field(state, cell, pointer))
      places |= datum_places(state->places, cell->datum);
  return places;
}

uint64_t state_published(const struct state *state) {
  uint64_t places = 0, bottom = state->registers[REGISTER_SP].low - STRUCTURE_BYTES;
  struct range stack = {bottom, state->places->bounds[state->places->count] + ALLOCATION_BYTES};
  ARRAY_FOR_EACH (cell, state->cells, state->cell_count)
    if (!range_holds(stack, cell->address))
      places |= datum_places(state->places, cell->datum);
  return places;
}

void state_spoil(struct state *state, struct datum pointer) {
  for (size_t i = state->cell_count; i-- > 0;) {
    struct cell *cell = &state->cells[i];
    if (!may_be_field(state, cell, pointer))
      continue;
    if (cell->datum.on_stack)
      cell->datum.high = UNBOUNDED;
    else
      drop_cell(state, i);
  }
}

void state_pop_frame(struct state *state, uint64_t stack_pointer) {
  for (size_t i = state->cell_count; i-- > 0;)
    if (state->cells[i].address < stack_pointer &&
        stack_pointer - state->cells[i].address < (uint64_t)ALLOCATION_BYTES * MAX_ALLOCATIONS)
      drop_cell(state, i);
}

// The stack pointer keeps the value that it first came with, even in a loop that allocates.
bool state_join(struct state *known, const struct state *other, bool widens) {
  bool changed = (other->escaped & ~known->escaped) || (other->fresh & ~known->fresh);
  known->escaped |= other->escaped;
  known->fresh |= other->fresh;
  for (unsigned number = REGISTER_FP; number < MAX_REGISTERS; number++)
    changed |=
        datum_join(known->places, &known->registers[number], other->registers[number], widens);
  for (size_t i = known->cell_count; i-- > 0;) {
    struct cell *cell = &known->cells[i];
    const struct cell *same = find_cell(other, cell->address);
    if (same) {
      changed |= datum_join(known->places, &cell->datum, same->datum, widens);
    } else if (!cell->datum.on_stack) {
      drop_cell(known, i);
      changed = true;
    }
  }
  ARRAY_FOR_EACH (cell, other->cells, other->cell_count)
    if (cell->datum.on_stack && !find_cell(known, cell->address))
      changed |= add_cell(known, *cell);
  return changed;
}

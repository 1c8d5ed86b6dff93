#include "coredump/walk/values.h"

#include "common/array.h"
#include "coredump/arch/flow/flow.h"
#include "coredump/walk/call_graph.h"

#include <stdlib.h>

enum {
  MAX_STEPS = 256,  // for one question, over all the functions that it leads to
  MAX_FLOWS = 24,   // likewise, of those functions
  MAX_LABELS = 32,  // that one search goes back through
  TOKEN_SHIFT = 56, // each argument is followed through a flow as a constant that no address nears
  FIRST_TOKEN = 0xa0,
};

static const struct traced_value unknown;

struct question {
  struct sites *sites;
  const struct frames *frames;
  unsigned steps, flows;
};

// One run of a function, as far as the call, jump or return at `stop`.
struct run {
  struct question *question;
  struct flow flow;
  const struct flow_point *stop;
  const struct frame *frame;    // or NULL, for a run that has none in the trace
  const struct run *entered_by; // or NULL: the run whose stop led here
  struct traced_value argument; // the first, where there is neither of those
};

static struct traced_value find_argument(struct question *question, size_t index,
                                         unsigned position);
static struct traced_value find_result(struct question *question, uint64_t address,
                                       struct traced_value argument);
static struct traced_value value_before(const struct run *run, const struct flow_point *point,
                                        unsigned number);

static struct target *target_of(const struct run *run) {
  return run->question->sites->modules->target;
}

static struct traced_value exactly(uint64_t number) {
  return (struct traced_value){.known = true, .number = number};
}

static struct traced_value plus(struct traced_value value, uint64_t amount) {
  value.number += amount;
  return value;
}

static struct traced_value word_at(const struct run *run, struct traced_value address) {
  uint64_t word;
  bool is_read =
      address.known && !address.is_base && target_read_word(target_of(run), address.number, &word);
  return is_read ? exactly(word) : unknown;
}

static uint64_t token_of(unsigned position) {
  return (uint64_t)(FIRST_TOKEN + position) << TOKEN_SHIFT;
}

// The argument that a constant counts from; ARGUMENT_REGISTERS or more for none.
static unsigned position_of(uint64_t constant) {
  return (unsigned)((constant + (UINT64_C(1) << (TOKEN_SHIFT - 1))) >> TOKEN_SHIFT) - FIRST_TOKEN;
}

// Close the flow even if this fails.
static bool run_open(struct run *run, const struct graph_function *function) {
  const struct arch *arch = target_of(run)->arch;
  struct modules *modules = run->question->sites->modules;
  if (!function || run->question->flows++ >= MAX_FLOWS)
    return false;
  struct machine entry = machine_on_entry(arch);
  for (unsigned i = 0; i < ARGUMENT_REGISTERS; i++)
    entry.values[arch->argument_registers[i]] = (struct value){VALUE_CONSTANT, token_of(i)};
  AUTO_FREE uint8_t *bytes = code_read_function(modules, function->range);
  struct code_reader reader = {code_read_text, code_read_data, .context = modules};
  struct function_code code = {function->range, bytes, .reader = &reader, .arch = arch,
                               .entry_state = &entry};
  return bytes && flow_open(&run->flow, &code);
}

static bool run_open_frame(struct run *run, const struct frame *frame) {
  run->frame = frame;
  if (frame->site->exact || frame->site->other_pc_count || !run_open(run, function_of(frame->site)))
    return false;
  run->stop = flow_find(&run->flow, site_address(frame->site));
  return run->stop && run->stop->is_reached;
}

static void run_close(struct run *run) {
  flow_close(&run->flow);
}

#define AUTO_RUN __attribute__((cleanup(run_close)))

static struct traced_value passed_on(const struct run *run, unsigned position) {
  return value_before(run, run->stop, target_of(run)->arch->argument_registers[position]);
}

// What the register held before `point`, if that has lasted until the frame's call, and through it.
static struct traced_value surviving(const struct run *run, const struct flow_point *point,
                                     unsigned number) {
  if (!run->frame || point > run->stop || !frame_knows(run->frame, number) ||
      !(number == REGISTER_SP || register_is_callee_saved(&target_of(run)->arch->abi, number)))
    return unknown;
  for (; point < run->stop; point++)
    if (effect_written(&point->effect) >> number & 1 || !effect_goes_on(&point->effect) ||
        point[1].is_label)
      return unknown;
  return exactly(frame_registers(run->frame).value[number]);
}

static struct traced_value on_entry(const struct run *run, unsigned position) {
  if (run->entered_by)
    return passed_on(run->entered_by, position);
  if (!run->frame)
    return position ? unknown : run->argument;
  struct machine state = flow_state(run->stop);
  for (unsigned number = 0; number < KEPT_REGISTERS; number++) {
    struct value copy = state.values[number];
    struct traced_value now = surviving(run, run->stop, number);
    if (now.known && copy.kind == VALUE_CONSTANT && position_of(copy.number) == position)
      return plus(now, token_of(position) - copy.number);
  }
  return find_argument(run->question, (size_t)(run->frame - run->question->frames->items),
                       position);
}

static struct traced_value of_constant(const struct run *run, uint64_t constant) {
  unsigned position = position_of(constant);
  return position < ARGUMENT_REGISTERS
             ? plus(on_entry(run, position), constant - token_of(position))
             : exactly(constant);
}

// A cold part starts with a frame of which the flow knows nothing. So an address is placed by a
// register that points into the frame too, and not by the CFA.
static struct traced_value in_frame(const struct run *run, enum value_kind kind,
                                    uint64_t distance) {
  struct machine state = flow_state(run->stop);
  for (unsigned number = REGISTER_SP; number < KEPT_REGISTERS; number++) {
    struct traced_value now = surviving(run, run->stop, number);
    if (now.known && state.values[number].kind == kind)
      return plus(now, distance - state.values[number].number);
  }
  return unknown;
}

static struct traced_value resolve(const struct run *run, struct value value) {
  switch (value.kind) {
  case VALUE_CONSTANT:
    return of_constant(run, value.number);
  case VALUE_FROM_GLOBAL:
    return word_at(run, of_constant(run, value.number));
  case VALUE_FROM_POINTER:
    return word_at(run, word_at(run, of_constant(run, value.number)));
  case VALUE_IN_FRAME:
  case VALUE_FLOATING:
    return in_frame(run, value.kind, value.number);
  case VALUE_FROM_FRAME:
    return word_at(run, in_frame(run, VALUE_IN_FRAME, value.number));
  case VALUE_FROM_FLOATING:
    return word_at(run, in_frame(run, VALUE_FLOATING, value.number));
  default:
    return unknown;
  }
}

// The instruction that runs on into this one, past any padding; or NULL.
static const struct flow_point *falls_from(const struct run *run, const struct flow_point *point) {
  while (point > run->flow.points && effect_goes_on(&(--point)->effect))
    if (point->is_reached)
      return point;
  return NULL;
}

static struct traced_value sum_at(const struct run *run, const struct flow_point *point,
                                  const struct operation *operation) {
  struct traced_value base = value_before(run, point, operation->base);
  struct traced_value index = value_before(run, point, operation->index);
  struct traced_value sum = base.known || operation->scale != 1 ? base : index;
  if (base.known && index.known) {
    sum.is_base |= index.is_base;
    return plus(sum, operation->amount + index.number * (uint64_t)(int64_t)operation->scale);
  }
  sum.known &= target_region(target_of(run), sum.number) != NULL;
  sum.is_base = true;
  return plus(sum, operation->amount);
}

// A run with no frame has no memory to read its slots from, so this looks for the store.
static struct traced_value load_at(const struct run *run, const struct flow_point *point,
                                   const struct operation *load) {
  struct machine state = flow_state(point);
  struct value slot = machine_sum(&state, load);
  if (run->frame || !value_is_on_stack(slot))
    return word_at(run, sum_at(run, point, load));
  while (!point->is_label && (point = falls_from(run, point))) {
    state = flow_state(point);
    ARRAY_FOR_EACH (store, point->effect.operations, point->effect.operation_count) {
      struct value address = machine_sum(&state, store);
      if (store->kind == OPERATION_STORE && address.kind == slot.kind &&
          address.number == slot.number)
        return store->data == NO_REGISTER ? unknown : value_before(run, point, store->data);
    }
  }
  return unknown;
}

// Where a call or a jump leads, past any PLT stub; 0 if that is not known.
static uint64_t destination_of(const struct run *run, const struct flow_point *point) {
  const struct effect *effect = &point->effect;
  struct branch branch = {.target = effect->target, .through = effect->through};
  if (!effect->target && effect->pointer != NO_REGISTER) {
    struct traced_value pointer = value_before(run, point, effect->pointer);
    branch.target = pointer.known && !pointer.is_base ? pointer.number : 0;
  }
  bool is_unbound;
  uint64_t address = branch_follow(run->question->sites->modules, &branch, &is_unbound);
  return is_unbound ? 0 : address;
}

static struct traced_value result_of_branch(const struct run *run, const struct flow_point *point) {
  return find_result(run->question, destination_of(run, point),
                     value_before(run, point, target_of(run)->arch->argument_registers[0]));
}

static struct traced_value written_at(const struct run *run, const struct flow_point *point,
                                      unsigned number) {
  const struct effect *effect = &point->effect;
  if (effect->control == CONTROL_CALL && number == target_of(run)->arch->result_register)
    return run->frame ? unknown : result_of_branch(run, point);
  ARRAY_FOR_EACH (operation, effect->operations, effect->operation_count) {
    if (operation->data == number && operation->kind == OPERATION_SET)
      return sum_at(run, point, operation);
    if (operation->data == number && operation->kind == OPERATION_LOAD)
      return load_at(run, point, operation);
    if (operation->data == number && operation->kind == OPERATION_ALIGN) {
      struct traced_value unrounded = value_before(run, point, operation->base);
      return (struct traced_value){unrounded.known, true,
                                   align_down(unrounded.number, FRAME_ALIGNMENT)};
    }
  }
  return unknown;
}

// What the register holds, if the instruction copies it to or from one that survives.
static struct traced_value copied_at(const struct run *run, const struct flow_point *point,
                                     unsigned number) {
  ARRAY_FOR_EACH (copy, point->effect.operations, point->effect.operation_count)
    if (copy->kind == OPERATION_SET && copy->base == number && copy->index == NO_REGISTER)
      return plus(surviving(run, point + 1, copy->data), -copy->amount);
  return unknown;
}

struct agreement {
  bool has_any;
  struct traced_value value;
};

static void agree(struct agreement *so_far, struct traced_value value) {
  value.known &= !so_far->has_any || (so_far->value.known && so_far->value.number == value.number);
  value.is_base |= so_far->value.is_base;
  *so_far = (struct agreement){true, value};
}

// A search backwards along every path, for the instructions that can have set a register.
struct search {
  const struct run *run;
  unsigned number;
  const struct flow_point *labels[MAX_LABELS]; // that it has passed
  size_t label_count;
  struct agreement all;
};

static void search_before(struct search *search, const struct flow_point *point);

// Returns whether the instruction settles what the register holds after it.
static bool search_at(struct search *search, const struct flow_point *point) {
  const struct run *run = search->run;
  struct effect effect = point->effect;
  effect.clobbered = machine_clobbered(target_of(run)->arch, &effect);
  bool writes = effect_written(&effect) >> search->number & 1;
  struct traced_value value = (writes ? written_at : copied_at)(run, point, search->number);
  if (writes || value.known)
    agree(&search->all, value);
  return writes || value.known;
}

// Follows the jumps to a label. False if the search need not go on from it.
static bool search_jumps(struct search *search, const struct flow_point *label) {
  const struct flow *flow = &search->run->flow;
  ARRAY_FOR_EACH (passed, search->labels, search->label_count)
    if (*passed == label)
      return false;
  if (search->label_count == MAX_LABELS) {
    agree(&search->all, unknown);
    return false;
  }
  search->labels[search->label_count++] = label;
  ARRAY_FOR_EACH (jump, flow->points, flow->count)
    if (jump->is_reached && effect_jump_target(&jump->effect) == label->effect.address)
      search_before(search, jump);
  return true;
}

static void search_before(struct search *search, const struct flow_point *point) {
  while (!search->all.has_any || search->all.value.known) {
    if (point->is_label && !search_jumps(search, point))
      return;
    const struct flow_point *previous = falls_from(search->run, point);
    // The function's entry, or a jump table, leads here.
    if (point == search->run->flow.points || (!previous && !point->is_label))
      agree(&search->all, unknown);
    if (!previous || search_at(search, previous))
      return;
    point = previous;
  }
}

static struct traced_value value_before(const struct run *run, const struct flow_point *point,
                                        unsigned number) {
  if (number == NO_REGISTER)
    return exactly(0);
  if (run->question->steps++ >= MAX_STEPS)
    return unknown;
  struct traced_value value = surviving(run, point, number);
  if (!value.known)
    value = resolve(run, flow_state(point).values[number]);
  if (value.known)
    return value;
  struct search search = {run, .number = number};
  search_before(&search, point);
  return search.all.value;
}

// Whether the instruction is reached, and may jump out of the function.
static bool leaves(const struct run *run, const struct flow_point *point) {
  const struct effect *effect = &point->effect;
  return point->is_reached &&
         (effect->control == CONTROL_JUMP || effect->control == CONTROL_BRANCH) &&
         !flow_find(&run->flow, effect->target);
}

// The run has stopped at a branch to `next`, which is `callee` or leads there by tail calls.
static struct traced_value follow_to(const struct run *from, struct graph_function *next,
                                     const struct graph_function *callee, unsigned position) {
  if (next == callee)
    return passed_on(from, position);
  AUTO_RUN struct run run = {from->question, .entered_by = from};
  struct agreement all = {0};
  if (!run_open(&run, next))
    return unknown;
  ARRAY_FOR_EACH (point, run.flow.points, run.flow.count) {
    run.stop = point;
    uint64_t address = leaves(&run, point) ? destination_of(&run, point) : 0;
    struct graph_function *further = address ? function_at(next->sites, address) : NULL;
    if (further && function_list_holds(function_jump_closure(further), callee))
      agree(&all, follow_to(&run, further, callee, position));
  }
  return all.value;
}

static struct traced_value find_argument(struct question *question, size_t index,
                                         unsigned position) {
  const struct frame *callee = &question->frames->items[index], *caller = callee + 1;
  AUTO_RUN struct run run = {.question = question};
  if (index + 1 == question->frames->count || caller->gap_before || !run_open_frame(&run, caller))
    return unknown;
  uint64_t address = destination_of(&run, run.stop);
  struct graph_function *function = function_of(callee->site);
  return address && function
             ? follow_to(&run, function_at(question->sites, address), function, position)
             : unknown;
}

static struct traced_value find_result(struct question *question, uint64_t address,
                                       struct traced_value argument) {
  AUTO_RUN struct run run = {question, .argument = argument};
  struct agreement all = {0};
  if (!address || !run_open(&run, function_at(question->sites, address)))
    return unknown;
  ARRAY_FOR_EACH (point, run.flow.points, run.flow.count) {
    run.stop = point;
    if (point->is_reached && point->effect.control == CONTROL_RETURN)
      agree(&all, value_before(&run, point, target_of(&run)->arch->result_register));
    else if (leaves(&run, point))
      agree(&all, result_of_branch(&run, point));
  }
  return all.value;
}

struct traced_value value_of_argument(const struct frames *frames, size_t index,
                                      unsigned position) {
  struct question question = {frames->items[index].site->owner, .frames = frames};
  AUTO_RUN struct run run = {.question = &question};
  return run_open_frame(&run, &frames->items[index]) ? on_entry(&run, position)
                                                     : find_argument(&question, index, position);
}

struct traced_value value_of_result(struct sites *sites, uint64_t function, uint64_t argument) {
  return find_result(&(struct question){.sites = sites}, function, exactly(argument));
}

#include "coredump/arch/flow/lookahead.h"

#include "common/array.h"

#include <stdlib.h>

enum {
  MAX_STEPS = 6000,  // instructions, over all paths
  MAX_TARGETS = 768, // of jumps
  TARGET_PLACES = 1024,
  FETCHED_BYTES = 32, // two instructions, for some are known by the next
};

// What a path is waiting for, in the order in which paths are taken up.
enum stage {
  STAGE_READY,
  STAGE_AT_CALL,
  STAGE_IN_DOUBT,
  STAGES,
};

struct path {
  uint64_t address;
  struct machine machine;
  bool is_in_doubt;          // it has passed a call that may not return
  struct value doubted_call; // the stack pointer at the first of those
  struct effect call;        // that it is waiting at
};

struct search {
  const struct code_reader *reader;
  struct {
    struct path *items;
    size_t count, next;
  } waiting[STAGES];
  uint64_t targets[TARGET_PLACES]; // a hash set
  size_t target_count, steps;
  bool is_cut_short;
};

bool lookahead_fetch(const struct arch *arch, const struct code_reader *reader, uint64_t address,
                     struct effect *effect) {
  uint8_t bytes[FETCHED_BYTES];
  size_t size = sizeof bytes;
  while (size && !reader->read_code(reader->context, address, bytes, size))
    size--; // the code ends here
  if (size)
    arch->instructions->describe(bytes, size, address, effect);
  return size;
}

static void wait_at(struct search *search, enum stage stage, const struct path *path) {
  search->is_cut_short |=
      !ARRAY_PUSH(search->waiting[stage].items, search->waiting[stage].count, *path);
}

static bool is_new_target(struct search *search, uint64_t address) {
  size_t at = address * UINT64_C(0x9e3779b97f4a7c15) >> 32;
  for (; search->targets[at % TARGET_PLACES]; at++)
    if (search->targets[at % TARGET_PLACES] == address)
      return false;
  search->is_cut_short |= search->target_count == MAX_TARGETS;
  if (search->target_count == MAX_TARGETS)
    return false;
  search->target_count++;
  search->targets[at % TARGET_PLACES] = address;
  return true;
}

// A compiler may know better than the callee's code, as for error(1, ...). Padding then follows.
static enum answer call_returns(const struct search *search, const struct path *path) {
  const struct code_reader *reader = search->reader;
  enum answer answer =
      reader->call_returns ? reader->call_returns(reader->context, &path->call) : ANSWER_UNKNOWN;
  struct effect next;
  bool is_padded = answer == ANSWER_YES &&
                   lookahead_fetch(path->machine.arch, reader, path->address, &next) &&
                   effect_is_padding(&next);
  return is_padded ? ANSWER_UNKNOWN : answer;
}

static bool take_up(struct search *search, struct path *path) {
  for (enum stage stage = STAGE_READY; stage < STAGES; stage++) {
    while (search->waiting[stage].next < search->waiting[stage].count) {
      *path = search->waiting[stage].items[search->waiting[stage].next++];
      enum answer returns = stage == STAGE_AT_CALL ? call_returns(search, path) : ANSWER_YES;
      if (returns == ANSWER_YES)
        return true;
      if (!path->is_in_doubt)
        path->doubted_call = path->machine.values[REGISTER_SP];
      path->is_in_doubt = true;
      if (returns == ANSWER_UNKNOWN)
        wait_at(search, STAGE_IN_DOUBT, path);
    }
  }
  return false;
}

// Runs the waiting paths until one comes to a call, a return or a jump. That instruction has not
// run yet. The path ends there unless pass_call or pass_jump is called.
static bool run_to_exit(struct search *search, struct path *path, struct effect *effect) {
  while (take_up(search, path)) {
    for (;;) {
      search->is_cut_short |= ++search->steps > MAX_STEPS;
      if (search->steps > MAX_STEPS)
        return false;
      if (!lookahead_fetch(path->machine.arch, search->reader, path->address, effect)) {
        search->is_cut_short = true;
        break;
      }
      if (effect->control == CONTROL_CALL || effect->control == CONTROL_RETURN ||
          effect->control == CONTROL_JUMP)
        return true;
      machine_execute(&path->machine, effect);
      path->address = effect->target;
      if (effect->target && is_new_target(search, effect->target))
        wait_at(search, STAGE_READY, path);
      path->address = effect->next;
      if (!effect_goes_on(effect))
        break;
    }
  }
  return false;
}

static void pass_call(struct search *search, struct path *path, const struct effect *call) {
  machine_execute(&path->machine, call);
  path->call = *call;
  path->address = call->next;
  if (is_new_target(search, ~call->next))
    wait_at(search, STAGE_AT_CALL, path);
}

static void pass_jump(struct search *search, struct path *path, const struct effect *jump) {
  path->address = jump->target;
  if (is_new_target(search, jump->target))
    wait_at(search, STAGE_READY, path);
}

static void close_search(struct search *search) {
  for (enum stage stage = STAGE_READY; stage < STAGES; stage++)
    free(search->waiting[stage].items);
}

// A call that leaves its module keeps the stack aligned. If the CFA says that it did not, the path
// has run on from a call that never returns into the next function.
static bool doubted_call_fits(const struct path *path, struct value cfa) {
  return !path->is_in_doubt || path->doubted_call.kind != cfa.kind ||
         (cfa.number - path->doubted_call.number) % FRAME_ALIGNMENT == 0;
}

static bool breaks_convention(const struct machine *machine) {
  struct value stack_pointer = machine->values[REGISTER_SP];
  for (unsigned number = 0; number < KEPT_REGISTERS; number++)
    if (machine->saved[number].where == LOST)
      return true;
  return stack_pointer.kind == VALUE_IN_FRAME &&
         (int64_t)stack_pointer.number > -(int64_t)machine->arch->pushed_by_call;
}

static bool is_ready_to_call(const struct machine *machine) {
  return machine->saved[machine->arch->abi.return_address].where == SAVED &&
         (machine_frame_size(machine) == SIZE_VARIES ||
          machine_frame_size(machine) % FRAME_ALIGNMENT == 0);
}

// The word at a fixed address, as in the GOT, that a jump takes its target from; or 0.
static uint64_t jump_slot(const struct machine *machine, const struct effect *jump) {
  struct value pointer = machine_value(machine, jump->pointer);
  return pointer.kind == VALUE_FROM_GLOBAL ? pointer.number : jump->through;
}

struct callee_outlook lookahead_as_callee(const struct arch *arch, const struct code_reader *reader,
                                          uint64_t address) {
  __attribute__((cleanup(close_search))) struct search search = {.reader = reader};
  struct path path = {address, .machine = machine_on_entry(arch)};
  struct effect effect;
  enum answer first_call = ANSWER_UNKNOWN;
  bool is_refuted = false, may_return = false;
  wait_at(&search, STAGE_READY, &path);
  while (run_to_exit(&search, &path, &effect)) {
    const struct machine *machine = &path.machine;
    bool is_return = effect.control == CONTROL_RETURN, is_call = effect.control == CONTROL_CALL;
    if (!doubted_call_fits(&path, (struct value){VALUE_IN_FRAME, 0}))
      continue;
    if (breaks_convention(machine) || (is_return && !machine_may_leave(machine))) {
      is_refuted |= !path.is_in_doubt;
      may_return |= !path.is_in_doubt;
    } else if (is_return) {
      return (struct callee_outlook){ANSWER_YES, ANSWER_YES};
    } else if (is_call) {
      first_call = first_call ?: is_ready_to_call(machine) ? ANSWER_YES : ANSWER_NO;
      pass_call(&search, &path, &effect);
    } else if (effect.target) {
      if (machine_may_leave(machine) && machine->intact == machine_on_entry(arch).intact)
        path.machine = machine_on_entry(arch); // a tail call saves its registers anew
      pass_jump(&search, &path, &effect);
    } else if (jump_slot(machine, &effect) && machine_may_leave(machine)) {
      may_return = true;
      first_call = first_call ?: ANSWER_YES;
    } else {
      may_return |= !path.is_in_doubt || machine_may_leave(machine);
      bool has_built_frame = !path.is_in_doubt && !machine_may_leave(machine);
      first_call = first_call ?: has_built_frame ? ANSWER_YES : ANSWER_UNKNOWN;
    }
  }
  return (struct callee_outlook){is_refuted ? ANSWER_NO : first_call,
                                 may_return || search.is_cut_short ? ANSWER_UNKNOWN : ANSWER_NO};
}

// The search starts with the stack pointer at 0 in the frame, and the frame pointer at a floating
// 0. This turns what a register holds at a return into where it was at the start.
static struct saved_register trace_back(const struct machine *end, unsigned number,
                                        struct value cfa) {
  struct value value = end->values[number];
  if (end->intact >> number & 1)
    return (struct saved_register){.where = NOT_SAVED};
  // A word below the first stack pointer was put there on the way.
  if (cfa.kind == VALUE_IN_FRAME ? value.kind != VALUE_FROM_FRAME || (int64_t)value.number < 0
                                 : value.kind != VALUE_FROM_FLOATING)
    return (struct saved_register){LOST, {VALUE_IN_FRAME, 0}};
  return (struct saved_register){SAVED, {VALUE_IN_FRAME, value.number - cfa.number}};
}

static bool trace_state_back(const struct path *path, struct machine *state) {
  const struct machine *end = &path->machine;
  const struct arch *arch = end->arch;
  struct value cfa = end->values[REGISTER_SP];
  if (!value_is_on_stack(cfa) || (int64_t)cfa.number < 0)
    return false;
  cfa.number += arch->pushed_by_call;
  *state = machine_on_entry(arch);
  state->footing = path->is_in_doubt ? FOOTING_GUESSED : FOOTING_FOLLOWED;
  state->values[REGISTER_SP] = (struct value){0};
  state->values[cfa.kind == VALUE_IN_FRAME ? REGISTER_SP : REGISTER_FP] =
      (struct value){VALUE_IN_FRAME, -cfa.number};
  for (uint64_t left = state->intact; left; left &= left - 1) {
    unsigned number = (unsigned)__builtin_ctzll(left);
    state->saved[number] = trace_back(end, number, cfa);
  }
  state->intact &= end->intact;
  return doubted_call_fits(path, cfa) && state->saved[arch->abi.return_address].where != LOST;
}

// Whether a jump through a pointer seems to follow an epilogue, as a tail call does. But pushed
// arguments may be popped into any register before a jump through a table.
static bool follows_epilogue(const struct machine *machine) {
  const struct arch *arch = machine->arch;
  struct value stack_pointer = machine->values[REGISTER_SP];
  for (unsigned number = REGISTER_FP; number < KEPT_REGISTERS; number++) {
    struct value value = machine->values[number];
    if ((arch->pushed_by_call ? register_is_callee_saved(&arch->abi, number)
                              : number == arch->abi.return_address) &&
        (value.kind == VALUE_FROM_FRAME || value.kind == VALUE_FROM_FLOATING) &&
        (int64_t)value.number >= 0 && (int64_t)(stack_pointer.number - value.number) > 0)
      return true;
  }
  return false;
}

static bool leads_to_function(const struct code_reader *reader, const struct effect *jump) {
  return reader->call_returns && reader->call_returns(reader->context, jump) == ANSWER_YES;
}

bool lookahead_find_state(const struct arch *arch, const struct code_reader *reader,
                          uint64_t address, struct machine *state) {
  __attribute__((cleanup(close_search))) struct search search = {.reader = reader};
  struct path path = {address, .machine = machine_on_entry(arch)};
  struct effect effect;
  path.machine.values[REGISTER_SP] = (struct value){VALUE_IN_FRAME, 0};
  path.machine.values[REGISTER_FP] = (struct value){VALUE_FLOATING, 0};
  wait_at(&search, STAGE_READY, &path);
  bool has_guess = false;
  while (run_to_exit(&search, &path, &effect)) {
    struct machine found;
    bool is_sure =
        effect.control == CONTROL_RETURN || effect.target || jump_slot(&path.machine, &effect);
    if (effect.control == CONTROL_CALL) {
      pass_call(&search, &path, &effect);
    } else if (effect.target &&
               !(follows_epilogue(&path.machine) && leads_to_function(reader, &effect))) {
      pass_jump(&search, &path, &effect);
    } else if ((effect.control == CONTROL_RETURN || follows_epilogue(&path.machine)) &&
               (is_sure || !has_guess) && trace_state_back(&path, &found)) {
      *state = found;
      if (is_sure)
        return true;
      state->footing = FOOTING_GUESSED;
      has_guess = true;
    }
  }
  return has_guess;
}

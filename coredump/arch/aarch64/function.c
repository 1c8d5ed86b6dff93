// A function's frame, from its machine code.
#include "common/array.h"
#include "coredump/arch/aarch64/entry_hook.h"
#include "coredump/arch/flow/layout.h"

#include <sys/param.h>

// One pass in address order, once the frame's state at each instruction is known.
struct scan {
  const struct function_code *function;
  struct code_facts *facts;
  struct machine machine; // before the instruction
  int32_t largest_size, smallest_call_size;
  bool varies;
  bool signs;
  bool past_prologue;
  bool just_loaded_sp; // with no branch since

  // A global that is copied into the frame is the canary only if the copy is later compared.
  uint64_t copy, original;
  uint64_t copied_at; // the instruction's address
};

static struct value value_of(const struct machine *machine, unsigned number) {
  return machine_value(machine, a64_register_number(number));
}

static int32_t slot_depth(struct saved_register saved) {
  return MAX(value_depth(saved.slot), 0);
}

// The depth of what x29 points to; 0 unless that is the function's frame record.
static int32_t record_depth_in(const struct machine *machine) {
  int32_t depth = slot_depth(machine->saved[AARCH64_X29]);
  return value_depth(machine->values[AARCH64_X29]) == depth ? depth : 0;
}

// glibc's is random, but for a first byte of 0 that stops string functions.
static bool looks_like_canary(uint64_t word) {
  return (word & 0xff) == 0 && word >> 48 && (uint32_t)word;
}

static void note_copy(struct scan *scan, struct value value, struct value address) {
  const struct code_reader *reader = scan->function->reader;
  uint64_t original = value.number, word;
  if (scan->copy || address.kind != VALUE_IN_FRAME ||
      (value.kind != VALUE_FROM_GLOBAL && value.kind != VALUE_FROM_POINTER))
    return;
  if (value.kind == VALUE_FROM_POINTER &&
      !reader->read_data(reader->context, value.number, &original, sizeof original)) {
    // A minidump has no GOT, so only the comparison tells. The original stays unreadable.
    scan->copy = address.number;
    scan->original = value.number;
    return;
  }
  if (reader->read_data(reader->context, original, &word, sizeof word) && looks_like_canary(word)) {
    scan->copy = address.number;
    scan->original = original;
  }
}

static bool holds_copy(const struct scan *scan, unsigned number) {
  struct value value = value_of(&scan->machine, number);
  return scan->copy && value.kind == VALUE_FROM_FRAME && value.number == scan->copy;
}

static void follow_canary(struct scan *scan, const struct a64_instruction *instruction,
                          const struct effect *effect) {
  const struct machine *machine = &scan->machine;
  if (instruction->operation == A64_STORE) {
    scan->copied_at = scan->copy ? scan->copied_at : instruction->address;
    ARRAY_FOR_EACH (store, effect->operations, effect->operation_count)
      if (store->kind == OPERATION_STORE)
        note_copy(scan, machine_value(machine, store->data), machine_sum(machine, store));
  } else if (instruction->operation == A64_COMPARE &&
             (holds_copy(scan, instruction->base) || holds_copy(scan, instruction->index))) {
    scan->facts->canary = (int64_t)scan->copy;
    scan->facts->canary_address = scan->original;
  }
}

static void follow_branch(struct scan *scan, const struct a64_instruction *instruction,
                          const struct effect *effect) {
  const struct function_code *function = scan->function;
  struct code_facts *facts = scan->facts;
  int32_t size = machine_frame_size(&scan->machine);
  struct value pointer = value_of(&scan->machine, instruction->base);
  struct branch branch = {
      .next = instruction->address + A64_BYTES,
      .target = a64_branch_target(instruction),
      .through = pointer.kind == VALUE_FROM_GLOBAL ? pointer.number : 0,
      .frame_size = (uint64_t)MAX(size, 0),
      .is_call = instruction->operation == A64_CALL,
      .by_table = machine_jumps_by_table(&scan->machine, effect),
  };
  if (function->visit)
    function->visit(function->context, &branch);
  if (!branch.is_call) {
    bool has_left_frame = size == SIZE_VARIES && !record_depth_in(&scan->machine);
    facts->jumps_up |= scan->just_loaded_sp && has_left_frame && !branch.target;
    return;
  }
  facts->instrumented |= a64_calls_entry_hook(function, instruction->address);
  if (effect->calls_hook)
    return;
  scan->smallest_call_size = facts->makes_calls ? MIN(scan->smallest_call_size, size) : size;
  facts->makes_calls = true;
}

// For an instruction that leaves the stack pointer at no known distance from the CFA.
static void follow_stack_pointer(struct scan *scan, const struct a64_instruction *instruction) {
  struct code_facts *facts = scan->facts;
  int32_t record_depth = record_depth_in(&scan->machine);
  struct value from = value_of(&scan->machine, instruction->base);
  bool is_move = instruction->operation == A64_ADD && instruction->base != A64_SP &&
                 instruction->index == A64_NONE && !instruction->immediate;
  if (instruction->operation == A64_MASK && from.kind == VALUE_IN_FRAME && record_depth &&
      !scan->past_prologue) {
    facts->realigns.alignment = -instruction->immediate;
    facts->realigns.size = -from.number;
    facts->fixed_size = facts->realigns.size - (uint64_t)record_depth;
  } else {
    facts->allocates |= record_depth != 0;
    facts->switches_stack |= is_move && !record_depth;
    scan->just_loaded_sp = is_move;
  }
  scan->past_prologue |= record_depth != 0;
}

// Takes in the state that an instruction has left.
static void follow_frame(struct scan *scan, const struct a64_instruction *instruction) {
  const struct machine *machine = &scan->machine;
  struct code_facts *facts = scan->facts;
  int32_t size = machine_frame_size(machine), record_depth = record_depth_in(machine);
  scan->largest_size = MAX(scan->largest_size, size);
  if (!facts->return_slot_depth)
    facts->return_slot_depth = (uint64_t)slot_depth(machine->saved[AARCH64_X30]);
  if (!facts->frame_pointer_slot_depth)
    facts->frame_pointer_slot_depth = (uint64_t)slot_depth(machine->saved[AARCH64_X29]);
  if (!record_depth) {
    facts->reuses_frame_pointer |=
        instruction->written & a64_bit(A64_FP) && machine->saved[AARCH64_X29].where != RELOADED;
    return;
  }
  facts->keeps_frame_pointer = true;
  facts->frame_pointer_depth = (uint64_t)record_depth;
  if (!scan->past_prologue && size > record_depth)
    facts->fixed_size = MAX(facts->fixed_size, (uint64_t)(size - record_depth));
  scan->past_prologue |= a64_is_branch(instruction);
}

static void execute(struct scan *scan, const struct a64_instruction *instruction,
                    const struct effect *effect) {
  scan->facts->has_return |= instruction->operation == A64_RETURN;
  scan->signs |= instruction->operation == A64_SIGN;
  scan->varies |= machine_frame_size(&scan->machine) == SIZE_VARIES;
  follow_canary(scan, instruction, effect);
  if (a64_is_branch(instruction) && instruction->operation != A64_RETURN)
    follow_branch(scan, instruction, effect);
  scan->just_loaded_sp &= !a64_is_branch(instruction);
  if (instruction->written & a64_bit(A64_SP)) {
    struct machine after = scan->machine;
    machine_execute(&after, effect);
    if (machine_frame_size(&after) == SIZE_VARIES)
      follow_stack_pointer(scan, instruction);
  }
  machine_execute(&scan->machine, effect);
  follow_frame(scan, instruction);
}

static void describe_point(const struct flow_point *point, struct code_facts *facts) {
  if (!point->is_reached)
    return;
  struct machine machine = flow_state(point);
  struct saved_register link = machine.saved[AARCH64_X30];
  facts->layout = layout_of_state(&machine);
  facts->has_frame_size = machine_frame_size(&machine) != SIZE_VARIES && link.where != LOST;
  facts->frame_size = facts->has_frame_size ? (uint64_t)machine_frame_size(&machine) : 0;
  facts->returns_by_link = is_in_register(link);
  facts->frame_pointer_is_callers = is_in_register(machine.saved[AARCH64_X29]);
  facts->frame_pointer_is_set = record_depth_in(&machine) != 0;
  if (slot_depth(link))
    facts->return_slot_depth = (uint64_t)slot_depth(link);
}

void a64_scan_function(const struct function_code *function, uint64_t address,
                       struct code_facts *facts) {
  struct range range = function->range;
  if ((range.start | range.end) % A64_BYTES || !range_holds(range, address))
    return;
  AUTO_FLOW struct flow flow;
  if (!flow_open(&flow, function))
    return;
  const struct flow_point *points = flow.points;
  struct scan scan = {.function = function, .facts = facts};
  bool runs_on = false;
  for (uint64_t at = range.start; at < range.end; at += A64_BYTES) {
    const struct flow_point *point = &points[(at - range.start) / A64_BYTES];
    struct a64_instruction instruction = a64_decode_in(function, at);
    if (address - at < A64_BYTES)
      facts->has_switched = facts->switches_stack;
    if (point->state)
      scan.machine = *point->state;
    if (point->is_reached)
      execute(&scan, &instruction, &point->effect);
    runs_on =
        point->is_reached && effect_goes_on(&point->effect) && machine_may_leave(&scan.machine);
  }
  if (runs_on && function->visit)
    function->visit(function->context, &(struct branch){range.end, range.end, .falls = true});

  facts->known = true;
  facts->has_stored_canary = facts->canary && flow_passes_first(&flow, scan.copied_at, address);
  facts->awaits_entry = facts->instrumented && a64_awaits_entry(function, points, address);
  facts->never_signs = !scan.signs && points->state->saved[AARCH64_X30].where == NOT_SAVED;
  if (!scan.varies && !flow.disagrees)
    facts->body_size = (uint64_t)(facts->makes_calls ? scan.smallest_call_size : scan.largest_size);
  describe_point(&points[(address - range.start) / A64_BYTES], facts);
}

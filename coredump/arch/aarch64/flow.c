#include "coredump/arch/aarch64/flow.h"

#include "common/array.h"

#include <stdlib.h>

// A path that comes to a label straight after a call. The call may never return, and what follows
// it is then some other path's code. So these wait until the others have been followed.
struct late_arrival {
  size_t index;
  struct frame_state frame;
};

struct flow {
  const struct function_code *function;
  struct flow_point *points;
  size_t count;
  size_t *pending, pending_count;
  struct late_arrival *late;
  size_t late_count;
  bool failed;

  // For code that only a jump table or an exception leads to.
  struct frame_state at_table, at_call;
  bool has_table, has_call;
};

static struct a64_instruction decode_at(const struct flow *flow, size_t index) {
  return a64_decode_in(flow->function, flow->function->range.start + index * A64_BYTES);
}

static bool find_target(const struct flow *flow, const struct a64_instruction *instruction,
                        size_t *index) {
  *index = (a64_branch_target(instruction) - flow->function->range.start) / A64_BYTES;
  return (instruction->operation == A64_JUMP || instruction->operation == A64_CONDITIONAL_JUMP) &&
         *index < flow->count;
}

// Each of these changes a state only towards knowing less, so the flow comes to rest.

static bool lose_unless_equal(int32_t *known, int32_t other, int32_t lost) {
  bool changes = *known != other && *known != lost;
  *known = changes ? lost : *known;
  return changes;
}

static bool join_saved(struct saved_register *known, struct saved_register other) {
  static const enum whereabouts joined[][LOST + 1] = {
      [NOT_SAVED] = {NOT_SAVED, LOST, RELOADED, LOST},
      [SAVED] = {LOST, SAVED, SAVED, LOST},
      [RELOADED] = {RELOADED, SAVED, RELOADED, LOST},
      [LOST] = {LOST, LOST, LOST, LOST},
  };
  enum whereabouts before = known->where;
  known->where = joined[before][other.where];
  if (before == NOT_SAVED)
    known->depth = other.depth;
  bool moved = other.where != NOT_SAVED && lose_unless_equal(&known->depth, other.depth, 0);
  return moved || known->where != before;
}

static bool join(struct frame_state *known, struct frame_state other) {
  bool changed = lose_unless_equal(&known->size, other.size, SIZE_VARIES);
  changed |= lose_unless_equal(&known->record_depth, other.record_depth, 0);
  changed |= join_saved(&known->frame_pointer, other.frame_pointer);
  changed |= join_saved(&known->link, other.link);
  return changed;
}

static void arrive(struct flow *flow, size_t index, struct frame_state frame) {
  struct flow_point *point = &flow->points[index];
  if (!point->is_reached)
    point->frame = frame;
  else if (!join(&point->frame, frame))
    return;
  if (!point->is_pending)
    flow->pending[flow->pending_count++] = index;
  point->is_reached = point->is_label = point->is_pending = true;
}

static void arrive_late(struct flow *flow, size_t index, struct frame_state frame) {
  struct late_arrival *late = ARRAY_APPEND(flow->late, flow->late_count);
  if (late)
    *late = (struct late_arrival){index, frame};
  flow->failed |= !late;
}

static void note_frame(struct flow *flow, const struct machine *machine,
                       const struct a64_instruction *instruction) {
  if (instruction->operation == A64_CALL && machine->frame.link.where == SAVED &&
      !a64_slot_nop_follows(flow->function, instruction->address)) {
    flow->at_call = machine->frame;
    flow->has_call = true;
  } else if (instruction->operation == A64_JUMP && machine_jumps_by_table(machine, instruction)) {
    if (flow->has_table)
      join(&flow->at_table, machine->frame);
    else
      flow->at_table = machine->frame;
    flow->has_table = true;
  }
}

// Follows the code from one label to the next.
static void run_block(struct flow *flow, size_t index) {
  struct machine machine = {.frame = flow->points[index].frame};
  bool after_call = false;
  flow->points[index].is_pending = false;
  do {
    struct a64_instruction instruction = decode_at(flow, index);
    size_t target;
    flow->points[index].frame = machine.frame;
    flow->points[index].is_reached = true;
    note_frame(flow, &machine, &instruction);
    machine_execute(&machine, &instruction);
    if (find_target(flow, &instruction, &target))
      arrive(flow, target, machine.frame);
    if (!flow_goes_on(&instruction) || ++index == flow->count)
      return;
    after_call =
        instruction.operation == A64_CALL || (after_call && instruction.operation == A64_HINT);
  } while (!flow->points[index].is_label);
  (after_call ? arrive_late : arrive)(flow, index, machine.frame);
}

static void settle(struct flow *flow) {
  for (size_t next_late = 0; flow->pending_count || next_late < flow->late_count;) {
    if (flow->pending_count) {
      run_block(flow, flow->pending[--flow->pending_count]);
      continue;
    }
    struct late_arrival late = flow->late[next_late++];
    const struct flow_point *point = &flow->points[late.index];
    if (!point->is_reached || point->frame.link.where == late.frame.link.where)
      arrive(flow, late.index, late.frame);
  }
  flow->late_count = 0;
}

// A part that the compiler set aside starts with the frame already built.
static struct frame_state state_on_entry(const struct function_code *function) {
  bool has_size = function->has_entry_size && function->entry_size <= INT32_MAX;
  if (has_size && !function->entry_size)
    return (struct frame_state){0};
  return (struct frame_state){has_size ? (int32_t)function->entry_size : SIZE_VARIES,
                              .frame_pointer.where = LOST, .link.where = SAVED};
}

// The state for code that only a jump table or an exception leads to. If this guess is wrong, that
// code disagrees with the rest where their paths meet.
static struct frame_state guess_state(const struct flow *flow) {
  static const struct frame_state unknown = {SIZE_VARIES, .frame_pointer.where = LOST,
                                             .link.where = LOST};
  return flow->has_table ? flow->at_table : flow->has_call ? flow->at_call : unknown;
}

static bool is_padding(const struct a64_instruction *instruction) {
  return instruction->operation == A64_HINT || instruction->word == 0;
}

struct flow_point *flow_follow(const struct function_code *function) {
  struct flow flow = {function, .count = range_size(function->range) / A64_BYTES};
  flow.points = calloc(flow.count, sizeof *flow.points);
  AUTO_FREE size_t *pending = flow.pending = calloc(flow.count, sizeof *pending);
  flow.failed = !flow.points || !pending;
  for (size_t index = 0, target; index < flow.count && !flow.failed; index++) {
    struct a64_instruction instruction = decode_at(&flow, index);
    if (find_target(&flow, &instruction, &target))
      flow.points[target].is_label = true;
  }
  for (size_t index = 0; index < flow.count && !flow.failed; index++) {
    if (flow.points[index].is_reached)
      continue;
    struct a64_instruction instruction = decode_at(&flow, index);
    if (index == 0 || !is_padding(&instruction))
      arrive(&flow, index, index ? guess_state(&flow) : state_on_entry(function));
    settle(&flow);
  }
  free(flow.late);
  if (!flow.failed)
    return flow.points;
  free(flow.points);
  return NULL;
}

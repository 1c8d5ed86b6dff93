#include "coredump/walk/without_cfi.h"

#include "common/array.h"
#include "coredump/arch/flow/layout.h"

#include <stdlib.h>

enum {
  MAX_PARTS = 3, // that lie between a function's start and a cold part, as one leads to the next
};

static struct machine find_entry_state(struct bounds *bounds, struct range range, int depth);

static void follow_parent(struct bounds *bounds, struct range range, int depth) {
  struct code_reader reader = callees_reader(&bounds->callees);
  AUTO_FREE uint8_t *bytes = code_read_function(bounds->modules, range);
  struct machine entry = find_entry_state(bounds, range, depth + 1);
  struct function_code function = {range, bytes, .reader = &reader, .arch = entry.arch,
                                   .entry_state = &entry};
  flow_close(&bounds->last_parent);
  if (bytes && !flow_open(&bounds->last_parent, &function))
    flow_close(&bounds->last_parent);
}

static bool state_at_jump(struct bounds *bounds, struct module *module, uint64_t jump, int depth,
                          struct machine *state) {
  struct range range;
  if (!jump || depth == MAX_PARTS || !bounds_find(bounds, module, jump, &range))
    return false;
  if (!flow_find(&bounds->last_parent, jump))
    follow_parent(bounds, range, depth);
  const struct flow_point *point = flow_find(&bounds->last_parent, jump);
  if (!point || !point->is_reached)
    return false;
  *state = flow_state(point);
  return layout_of_state(state).known;
}

// Layouts that count from different registers cannot be compared.
static bool contradict(const struct frame_layout *a, const struct frame_layout *b) {
  return a->base == b->base && a->cfa_offset != b->cfa_offset;
}

// A cold part starts in the state of a jump that leads to it. But GCC sends the cases of a switch
// that cannot happen to the end of a cold part, and so to the start of another function's.
static bool find_cold_state(struct bounds *bounds, struct range range, int depth,
                            struct machine *state) {
  struct module *module = modules_find(bounds->modules, range.start);
  struct code_reader reader = callees_reader(&bounds->callees);
  struct machine ahead;
  if (!state_at_jump(bounds, module, bounds_find_jump(bounds, module, range.start, range), depth,
                     state))
    return false;
  if (!lookahead_find_state(state->arch, &reader, range.start, &ahead) ||
      ahead.footing != FOOTING_FOLLOWED)
    return true;
  struct frame_layout by_jump = layout_of_state(state), by_return = layout_of_state(&ahead);
  return !contradict(&by_jump, &by_return);
}

static struct machine find_entry_state(struct bounds *bounds, struct range range, int depth) {
  const struct arch *arch = bounds->modules->target->arch;
  struct module *module = modules_find(bounds->modules, range.start);
  struct code_reader reader = callees_reader(&bounds->callees);
  struct callee_outlook outlook = callees_outlook(&bounds->callees, range.start);
  struct machine state = machine_on_entry(arch), cold;
  if (!module || outlook.returns == ANSWER_YES || bounds_is_called(bounds, module, range.start))
    return state;
  if (find_cold_state(bounds, range, depth, &cold))
    return cold;
  if (outlook.is_function != ANSWER_NO) {
    state.footing = outlook.is_function == ANSWER_YES ? FOOTING_FOLLOWED : FOOTING_GUESSED;
    return state;
  }
  if (lookahead_find_state(arch, &reader, range.start, &cold))
    return cold;
  state = machine_with_frame(arch, SIZE_VARIES);
  state.footing = FOOTING_NONE;
  return state;
}

struct frame_layout without_cfi_look_ahead(struct bounds *bounds, uint64_t address) {
  struct code_reader reader = callees_reader(&bounds->callees);
  struct machine state;
  return lookahead_find_state(bounds->modules->target->arch, &reader, address, &state)
             ? layout_of_state(&state)
             : (struct frame_layout){0};
}

static void consult_return(struct bounds *bounds, struct range range, uint64_t address,
                           struct frame_layout *layout) {
  const struct arch *arch = bounds->modules->target->arch;
  struct code_reader reader = callees_reader(&bounds->callees);
  struct effect effect = {.next = range.start};
  while (effect.next <= address)
    if (!lookahead_fetch(arch, &reader, effect.next, &effect))
      return;
  struct frame_layout ahead = without_cfi_look_ahead(bounds, effect.address);
  if (!ahead.known)
    return;
  if (!layout->known || (contradict(layout, &ahead) && !ahead.is_guess))
    *layout = ahead;
  else if (contradict(layout, &ahead))
    layout->known = false;
  else if (layout->base == ahead.base || !ahead.is_guess)
    layout->is_guess = false; // two witnesses agree
}

void without_cfi_scan(struct bounds *bounds, struct function_code function, uint64_t address,
                      struct code_facts *facts) {
  struct code_reader reader = callees_reader(&bounds->callees);
  struct machine entry = find_entry_state(bounds, function.range, 0);
  function.reader = &reader;
  function.entry_state = &entry;
  code_scan(bounds->modules, function, address, facts);
  struct frame_layout *layout = &facts->layout;
  if (!layout->is_outermost && (!layout->known || layout->is_guess))
    consult_return(bounds, function.range, address, layout);
  facts->has_frame_size = layout->known && layout->base == REGISTER_SP;
  facts->frame_size = facts->has_frame_size ? (uint64_t)layout->cfa_offset : 0;
}

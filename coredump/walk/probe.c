#include "coredump/walk/probe.h"

enum {
  SEARCH_BYTES = 4 << 20,
  MAX_FRAMES_BACK = 64,
};

static void record(struct probe *probe, size_t index, bool matches, uint64_t found) {
  probe->starts_well |= matches && !probe->mismatches;
  probe->ends_well = matches;
  if (matches) {
    probe->matches++;
    probe->last_match = index;
  } else if (!probe->mismatches++) {
    probe->first_wrong_value = found;
  }
}

static bool fp_in_doubt(const struct probe *probe) {
  return probe->mismatches && !probe->ends_well;
}

// A shadow stack that was turned on in main has no entry for main's own slot. All that can be asked
// of that slot is that it holds some return address.
static void check_oldest_slot(struct engine *engine, struct probe *probe, struct site *site,
                              const struct registers *registers) {
  struct step step;
  if (step_expecting(engine, site, registers, 0, fp_in_doubt(probe), &step) &&
      sites_could_return_to(&engine->sites, step.found)) {
    probe->starts_well |= !probe->mismatches;
    probe->ends_well = true;
  }
}

struct probe probe_from(struct engine *engine, const struct trace *trace, size_t index,
                        struct registers registers, bool impatient) {
  struct probe probe = {0};
  for (; index < trace->frames.count && engine_spend(engine); index++) {
    const struct frame *frame = &trace->frames.items[index];
    struct site *site = frame->site;
    if (!site && register_known(&registers, REGISTER_PC))
      site = sites_get(&engine->sites, registers.value[REGISTER_PC], true);
    if (index + 1 == trace->frames.count) {
      check_oldest_slot(engine, &probe, site, &registers);
      break;
    }
    if (frame->is_restorer) {
      if (!step_over_signal(engine, &registers, &registers))
        break;
      record(&probe, index, true, 0);
      continue;
    }
    struct step step;
    uint64_t expected = frame[1].site->pc;
    bool placed =
        step_to_next_frame(engine, trace, index, site, &registers, fp_in_doubt(&probe), &step);
    while (placed && (site = step_hidden_caller(engine, site, &step, frame[1].site))) {
      registers = step.caller;
      placed = engine_spend(engine) &&
               step_expecting(engine, site, &registers, expected, fp_in_doubt(&probe), &step);
    }
    if (!placed)
      break;
    record(&probe, index, step.found == expected, step.found);
    if (impatient && !probe.starts_well)
      break;
    registers = step.caller;
  }
  return probe;
}

// A stack is littered with old return addresses, and a recursion repeats its own. So a copy counts
// only if the walk from it ends well, and one that meets no damage on the way is preferred.
static bool search_range(struct engine *engine, const struct trace *trace, size_t index,
                         struct range range, struct step *best) {
  const struct frame *frame = &trace->frames.items[index];
  struct registers registers = frame_registers(frame);
  uint64_t depth = site_slot_depth(engine->target->arch, frame->site), word;
  bool found = false;
  for (uint64_t slot = range.start; depth && slot < range.end; slot += WORD_BYTES) {
    if (!engine_spend(engine) || !target_read_return_address(engine->target, slot, &word))
      break;
    struct step step;
    if (word != frame[1].site->pc ||
        !step_at(engine, frame->site, &registers, slot + depth, PLACED_BY_SEARCH, &step))
      continue;
    struct probe probe = probe_from(engine, trace, index + 1, step.caller, true);
    if (probe_is_clean(probe) || (!found && probe.starts_well && probe.ends_well)) {
      *best = step;
      found = true;
    }
    if (probe_is_clean(probe))
      break;
  }
  return found;
}

bool probe_search(struct engine *engine, const struct trace *trace, size_t index, uint64_t floor,
                  struct step *step) {
  const struct frame *caller = &trace->frames.items[index + 1];
  struct site *site = trace->frames.items[index].site;
  if (!caller->site)
    return false;
  bool linked_by_frame_pointer =
      site && site_is_based_on(site, REGISTER_FP) && site_is_based_on(caller->site, REGISTER_FP);
  if (!caller->is_restorer && !linked_by_frame_pointer && !site_frame_size(caller->site))
    return false; // no further slot could confirm the place

  const struct region *stack = target_region(engine->target, floor);
  floor = align_down(floor, WORD_BYTES);
  struct range tail = target_stack_range(engine->target, trace->thread);
  bool is_home = range_holds(tail, floor);
  if (stack &&
      search_range(engine, trace, index,
                   range_up_to(floor, SEARCH_BYTES, is_home ? tail.end : stack->range.end), step))
    return true;

  if (is_home || !range_size(tail))
    return false;
  if (range_size(tail) > SEARCH_BYTES)
    tail.start = tail.end - SEARCH_BYTES;
  uint64_t word;
  while (tail.start < tail.end && !target_read_word(engine->target, tail.start, &word))
    tail.start += engine->target->page_size;
  return search_range(engine, trace, index, tail, step);
}

bool probe_count_back(struct engine *engine, const struct trace *trace, size_t index,
                      uint64_t floor, struct step *step) {
  const struct frame *frames = trace->frames.items;
  struct registers registers = frame_registers(&frames[index]);
  uint64_t distance = 0;
  for (size_t later = index + 1; later + 1 < trace->frames.count; later++) {
    uint64_t size = frames[later].is_restorer ? 0 : site_frame_size(frames[later].site);
    if (!size || later - index > MAX_FRAMES_BACK)
      return false;
    distance += size;
    if (probe_search(engine, trace, later, floor + distance, step))
      return step->cfa - distance - floor - engine->target->arch->pushed_by_call < SEARCH_BYTES &&
             step_at(engine, frames[index].site, &registers, step->cfa - distance, PLACED_BY_SEARCH,
                     step);
  }
  return false;
}

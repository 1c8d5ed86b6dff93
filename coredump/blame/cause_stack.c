// Stack exhaustion, and what used the stack up.
#include "common/array.h"
#include "coredump/blame/cause_parts.h"
#include "coredump/walk/step.h"

#include <string.h>
#include <sys/param.h>

enum {
  GUARD_BYTES = 64 << 10,
  FRAMES_SAMPLED = 4096,
  MAX_FUNCTIONS = 128,
  LEAST_ROUNDS = 4,
  RAREST_SHARE = 32, // a function that recurs less than this part of the commonest is no part of it
  LARGE_FRAME = 1 << 20, // where the stack's size is unknown
};

// The CFA of the faulting function, if a return address confirms it; else 0.
static uint64_t confirmed_cfa(struct engine *engine, struct site *site, const struct fault *fault) {
  struct step step;
  bool found = site->has_rules ? step_by_rules(engine, site, &fault->registers, &step)
                               : step_by_size(engine, site, &fault->registers, &step);
  return found && sites_could_return_to(&engine->sites, step.found) ? step.cfa : 0;
}

// The first frame that the fault interrupted.
static size_t first_frame(const struct trace *trace, const struct crash_cause *cause) {
  for (size_t i = 0; cause->in_handler && i < trace->frames.count; i++)
    if (trace->frames.items[i].is_restorer)
      return i + 1;
  return 0;
}

// The frame that reaches from below the stack's end up into the stack, or NULL.
static const struct frame *find_frame_across_end(const struct trace *trace, size_t first,
                                                 struct range stack) {
  for (size_t i = first; i < trace->frames.count && !trace->frames.items[i].is_restorer; i++)
    if (trace->frames.items[i].cfa >= stack.start)
      return trace->frames.items[i].cfa <= stack.end ? &trace->frames.items[i] : NULL;
  return NULL;
}

static void note_frame_size(struct exhaustion *exhaustion, struct site *site, uint64_t pointer,
                            uint64_t cfa) {
  uint64_t least = exhaustion->stack_size ? exhaustion->stack_size / 2 : LARGE_FRAME;
  if (pointer && cfa > pointer && cfa - pointer > MAX(least, exhaustion->large_frame_size)) {
    exhaustion->large_frame = site;
    exhaustion->large_frame_size = cfa - pointer;
  }
}

struct tally {
  struct call call;
  size_t count;
};

static bool same_function(struct call a, struct call b) {
  if (a.site == b.site && a.location == b.location)
    return true;
  return a.site->module == b.site->module && a.location->function && b.location->function &&
         strcmp(a.location->function, b.location->function) == 0;
}

static size_t count_call(struct tally *tallies, size_t *count, struct call call) {
  for (size_t i = 0; i < *count; i++)
    if (same_function(tallies[i].call, call))
      return ++tallies[i].count;
  if (*count < MAX_FUNCTIONS)
    tallies[(*count)++] = (struct tally){call, 1};
  return 1;
}

// Parsers and tree walks recur by many paths, so this looks for no fixed cycle.
static void find_recursion(const struct trace *trace, size_t first, struct exhaustion *exhaustion) {
  struct tally tallies[MAX_FUNCTIONS];
  size_t count = 0, most = 0;
  for (size_t i = first; i < MIN(trace->frames.count, FRAMES_SAMPLED); i++) {
    struct site *site = trace->frames.items[i].site;
    const struct sym_location *locations;
    for (size_t call = 0, calls = site_locations(site, &locations); call < calls; call++) {
      size_t rounds = count_call(tallies, &count, (struct call){site, &locations[call]});
      most = MAX(most, rounds);
    }
  }
  for (size_t i = 0; i < count; i++)
    if (tallies[i].count >= MAX(LEAST_ROUNDS, most / RAREST_SHARE) &&
        exhaustion->recursion_count < ARRAY_LENGTH(exhaustion->recursion))
      exhaustion->recursion[exhaustion->recursion_count++] = tallies[i].call;
}

bool cause_is_stack_exhaustion(struct engine *engine, const struct trace *trace,
                               const struct fault *fault, const struct memory_access *access,
                               struct crash_cause *cause) {
  uint64_t pointer = fault->registers.value[REGISTER_SP], address = fault->address;
  if (address + engine->target->arch->red_zone < pointer && !access->on_stack)
    return false;
  struct site *site = sites_get(&engine->sites, fault->registers.value[REGISTER_PC], true);
  struct range stack = target_stack_range(engine->target, trace->thread);
  size_t first = first_frame(trace, cause);
  uint64_t cfa = confirmed_cfa(engine, site, fault);

  // A function that cannot use its own frame has no stack left, whatever kind of stack it is on.
  // But a large frame can also leap the guard, and leave the fault to a function that it calls.
  bool in_guard = address < stack.start && stack.start - address <= GUARD_BYTES;
  bool left_stack = in_guard && (pointer + engine->target->page_size >= stack.start ||
                                 find_frame_across_end(trace, first, stack));
  if (address >= cfa && !left_stack)
    return false;

  struct exhaustion *exhaustion = &cause->exhaustion;
  if (left_stack || range_holds(stack, cfa - 1))
    exhaustion->stack_size = range_size(stack);
  note_frame_size(exhaustion, site, pointer, cfa);
  for (size_t i = first + 1; i < trace->frames.count && !trace->frames.items[i].is_restorer; i++) {
    const struct frame *frame = &trace->frames.items[i];
    note_frame_size(exhaustion, frame->site, frame[-1].cfa, frame->cfa);
  }
  if (!exhaustion->large_frame)
    find_recursion(trace, first, exhaustion);
  exhaustion->depth = frame_own_number(&trace->frames.items[trace->frames.count - 1]) + 1;
  return true;
}

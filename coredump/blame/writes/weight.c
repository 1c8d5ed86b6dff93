#include "coredump/blame/writes/weight.h"

#include "common/array.h"
#include "coredump/blame/writes/format.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

// The factors were set by hand, and then checked on the overflows that bench_writers.py tunes on.
// None is 0 unless the evidence is proof.
static const double CONFIRMED = 4, HAS_RUN = 2.5, SUPPORTED = 1.5, DOUBTFUL = 0.3, UNLIKELY = 0.05,
                    CONTRADICTED = 0.01;

static const double route_weights[] = {
    [ROUTE_GIVEN] = 0.3,
    [ROUTE_POINTED_TO] = 0.15,
    [ROUTE_ESCAPED] = 0.3,
    [ROUTE_LONG_ESCAPED] = 0.01,
};

enum {
  MAX_WORDS = 8,
  SHORT_WRITE_BYTES = 32, // one of this size must be repeated to make a run
  COMPARED_BYTES = 16,
  POINTS_PER_EFFORT = 16,
};

// The bytes of the lowest wrong slots. Unlike a local's, they have not been written again since.
struct remains {
  uint8_t bytes[MAX_WORDS * WORD_BYTES];
  uint64_t addresses[MAX_WORDS * WORD_BYTES];
  size_t count; // all but the very last that was changed, which may be a terminator
};

static struct remains read_remains(const struct damaged_frame *damaged) {
  struct remains remains = {0};
  uint64_t end = evidence_proven_end(damaged) - 1;
  size_t left = MIN(damaged->damage.slot_count, MAX_WORDS);
  for (const struct frame *frame = damaged->frame; left; frame++) {
    for (int kind = SLOT_KINDS - 1; kind >= 0 && left; kind--) {
      const struct slot *slot = &frame->slots[kind];
      if (slot->state != SLOT_DAMAGED)
        continue;
      left--;
      uint64_t word = slot->found;
      target_read_word(damaged->engine->target, slot->address, &word); // with any signature
      for (unsigned i = 0; i < WORD_BYTES && slot->address + i < end; i++) {
        remains.addresses[remains.count] = slot->address + i;
        remains.bytes[remains.count++] = (uint8_t)(word >> 8 * i);
      }
    }
  }
  return remains;
}

static bool repeats(const struct leg *leg) {
  return leg->body->recurs || body_leads_to(leg->body, leg->point, leg->point, NULL);
}

static bool write_repeats(const struct write *write) {
  ARRAY_FOR_EACH (leg, write->legs, write->depth)
    if (repeats(leg))
      return true;
  return false;
}

static double weigh_reach(const struct damaged_frame *damaged, const struct write *write) {
  struct datum to = write->destination, size = write->size;
  uint64_t first = damaged->damage.lowest->address, last = evidence_proven_end(damaged);
  if (write->places == UINT64_MAX) // a store to the slot itself
    return 1;
  if (!datum_is_bounded(size) || size.high > INT32_MAX)
    return 1;
  if (!datum_is_bounded(to))
    return size.high > SHORT_WRITE_BYTES ? DOUBTFUL : write_repeats(write) ? 1 : CONTRADICTED;
  uint64_t end = to.high + size.high;
  bool is_fixed = datum_is_exact(to) && datum_is_exact(size);
  if (end <= first && size.may_be_negative)
    return DOUBTFUL;
  if (end <= first)
    return is_fixed ? CONTRADICTED * CONTRADICTED : CONTRADICTED;
  if (size.high <= SHORT_WRITE_BYTES && !is_fixed && !write_repeats(write))
    return CONTRADICTED;
  return end < last ? DOUBTFUL : is_fixed ? CONFIRMED : 1;
}

static double weigh_constant(const struct remains *remains, const struct write *write) {
  size_t same = 0;
  for (size_t i = 0; i < remains->count; i++) {
    uint64_t offset = (remains->addresses[i] - write->destination.low) % write->width;
    same += remains->bytes[i] == (uint8_t)(write->source.low >> 8 * (offset % WORD_BYTES));
  }
  // A store of one field of a record has a part in the bytes, too.
  return !remains->count ? 1 : same == remains->count ? CONFIRMED : same ? DOUBTFUL : CONTRADICTED;
}

static double weigh_string(const struct remains *remains, const struct write *write) {
  bool is_text = remains->count;
  for (size_t i = 0; i < remains->count; i++) {
    uint8_t byte = remains->bytes[i];
    if (!byte || (byte == '\n' && write->content == CONTENT_LINE && i + 1 < remains->count))
      return CONTRADICTED;
    is_text &= isprint(byte) || isspace(byte);
  }
  return is_text ? SUPPORTED : 1;
}

// The buffer starts with the format's own text, unless it has been written again.
static double weigh_format(const struct damaged_frame *damaged, const struct write *write) {
  struct literal format = literal_read(&damaged->engine->modules, write->source);
  size_t length = MIN(strcspn(format.text, "%"), COMPARED_BYTES);
  char found[COMPARED_BYTES];
  if (!length || !datum_is_exact(write->destination) ||
      !target_read(damaged->engine->target, write->destination.low, found, length))
    return 1;
  return memcmp(found, format.text, length) == 0 ? CONFIRMED : UNLIKELY;
}

// The source of a copy is known where it is a global. It may have changed since.
static double weigh_source(const struct damaged_frame *damaged, const struct remains *remains,
                           const struct write *write) {
  if (!datum_is_constant(write->source) || !datum_is_exact(write->destination) ||
      remains->count < sizeof(uint32_t))
    return 1;
  for (size_t i = 0; i < remains->count; i++) {
    uint8_t byte;
    uint64_t address = write->source.low + (remains->addresses[i] - write->destination.low);
    if (!target_read(damaged->engine->target, address, &byte, 1))
      return target_read(damaged->engine->target, write->source.low, &byte, 1) ? DOUBTFUL : 1;
    if (byte != remains->bytes[i])
      return DOUBTFUL;
  }
  return CONFIRMED;
}

static double weigh_bytes(const struct damaged_frame *damaged, const struct write *write) {
  struct remains remains = read_remains(damaged);
  bool is_constant = datum_is_constant(write->source);
  switch (write->content) {
  case CONTENT_VALUE:
    return is_constant && write->width ? weigh_constant(&remains, write) : 1;
  case CONTENT_FILL:
    if (is_constant)
      return weigh_constant(&remains, write);
    return remains.count && memcmp(remains.bytes, remains.bytes + 1, remains.count - 1) != 0
               ? CONTRADICTED
               : 1;
  case CONTENT_BYTES:
    return weigh_source(damaged, &remains, write);
  case CONTENT_STRING:
  case CONTENT_LINE:
    return weigh_string(&remains, write) * weigh_source(damaged, &remains, write);
  case CONTENT_FORMAT:
    return weigh_string(&remains, write) * weigh_format(damaged, write);
  default:
    return route_weights[write->route];
  }
}

// Where the leg's function has got to, if it is still running. It is then at or below the damage.
static const struct point *find_stop(const struct damaged_frame *damaged, const struct trace *trace,
                                     const struct leg *leg) {
  size_t top = damaged->damage.frame;
  for (size_t i = top - MIN(top, 2 * MAX_WRITE_DEPTH); i <= top; i++) {
    const struct frame *frame = &trace->frames.items[i];
    const struct point *point = body_find(leg->body, site_address(frame->site));
    if (point && frame->cfa == leg->cfa && !frame->site->other_pc_count)
      return point;
  }
  return NULL;
}

// A call leaves its return address below its caller's frame, until the next call replaces it.
static const struct point *find_last_call(struct target *target, const struct leg *leg) {
  uint64_t depth = target->arch->pushed_by_call, word;
  if (!depth && leg->point->data.effect.control == CONTROL_CALL)
    depth = site_callee_slot_depth(leg_site(leg));
  if (!depth || !target_read_return_address(target, leg->stack_pointer - depth, &word))
    return NULL;
  const struct point *call = body_find(leg->body, word - 1);
  return call && call->is_call && call->data.effect.next == word ? call : NULL;
}

static bool must_precede(const struct leg *leg, const struct point *later) {
  return later && (leg->point == later || leg->point == leg->body->entry ||
                   !body_leads_to(leg->body, leg->body->entry, later, leg->point));
}

// Only the last call of a function has left its trace, so a leg is held to that only if each leg
// before it was the last thing that its own function did.
static double weigh_course(const struct damaged_frame *damaged, const struct trace *trace,
                           const struct write *write) {
  double weight = 1;
  bool is_last = true, has_run = false;
  ARRAY_FOR_EACH (leg, write->legs, write->depth) {
    const struct point *point = leg->point, *stop = find_stop(damaged, trace, leg);
    const struct point *last = find_last_call(damaged->engine->target, leg);
    bool is_call = point->data.effect.control == CONTROL_CALL, is_repeated = repeats(leg);
    if (is_last && stop && stop != point && !body_leads_to(leg->body, point, stop, NULL))
      return weight * CONTRADICTED;
    bool precedes = !last || last == point || body_leads_to(leg->body, point, last, NULL);
    bool follows = last && !is_call && body_leads_to(leg->body, last, point, NULL);
    if (is_last && !precedes && !follows && stop != point)
      weight *= UNLIKELY;
    // Any trace of a callee shows that the call which leads there has been made.
    if (!has_run &&
        (must_precede(leg, stop) || must_precede(leg, last) || (last && leg > write->legs))) {
      weight *= HAS_RUN;
      has_run = true;
    } else if (last == point || (!point->is_call && is_repeated)) {
      weight *= SUPPORTED;
    }
    is_last &= !is_repeated && (is_call ? stop == point || last == point : point->is_call);
  }
  return weight;
}

// Pays for the few searches of a function's paths that one leg takes.
static bool may_search(struct engine *engine, const struct body *body) {
  for (size_t i = 0; i < body->count; i += POINTS_PER_EFFORT)
    if (!engine_spend(engine))
      return false;
  return true;
}

double write_weigh(const struct damaged_frame *damaged, const struct trace *trace,
                   const struct write *write) {
  ARRAY_FOR_EACH (leg, write->legs, write->depth)
    if (leg->point->callee.is_unbound || !may_search(damaged->engine, leg->body))
      return 0;
  if (write->callee.is_checked)
    return CONTRADICTED * CONTRADICTED;
  double weight = weigh_bytes(damaged, write) * weigh_reach(damaged, write) *
                  (write->destination.may_be_elsewhere ? DOUBTFUL : 1);
  return weight * weigh_course(damaged, trace, write);
}

#include "coredump/blame/writers.h"

#include "common/array.h"
#include "coredump/blame/frame_locals.h"
#include "coredump/blame/prior.h"
#include "coredump/blame/shortlist.h"
#include "coredump/blame/writer_chain.h"
#include "coredump/blame/writes/merged.h"
#include "coredump/blame/writes/weight.h"
#include "symbolize/elf/symbol_names.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  MAX_MERGED = 4
};

static const double OUT_OF_SCOPE = 0.05; // a write's factor for a local that shares another's place
static const double NEAR_MISS = 0.5;     // and for one that starts just beyond its first address
static const double MERGED = 0.7;        // and for another line that its instruction may stand for
static const double START_UNKNOWN = 0.2; // the least prior where the bytes cannot show the start
static const double LISTED = 0.01;       // of the best score

uint64_t candidate_places(const struct candidates *candidates, const struct candidate *candidate) {
  const struct places *places = &candidate_owner(candidates, candidate)->writes.places;
  return candidate->has_variable_length ? 1 : places_in(places, candidate->local.range);
}

static bool shares_place(const struct candidates *candidates, const struct candidate *candidate) {
  ARRAY_FOR_EACH (other, candidates->items, candidates->count)
    if (other != candidate && other->owner == candidate->owner &&
        range_overlaps(other->local.range, candidate->local.range))
      return true;
  return false;
}

static bool is_in_scope(const struct owner *owner, const struct sym_local *local,
                        const struct write *write) {
  struct frame frame = owner->frame;
  frame.site = leg_site(write->legs);
  AUTO_FREE struct sym_local *locals = NULL;
  size_t count = frame_read_locals(&frame, &locals);
  ARRAY_FOR_EACH (other, locals, count)
    if (other->in_scope && other->line == local->line && strcmp(other->name, local->name) == 0)
      return true;
  return false;
}

// The code for `buffer[i - 1]` names an address below the buffer.
static double share_of(const struct candidates *candidates, const struct candidate *candidate,
                       const struct write *write) {
  const struct sym_local *local = &candidate->local;
  uint64_t below = local->range.start - write->destination.low;
  if (!(write->places & candidate_places(candidates, candidate)))
    return local->is_buffer && write->destination.on_stack && !datum_is_exact(write->destination) &&
                   below <= MAX(local->element_size, WORD_BYTES)
               ? NEAR_MISS
               : 0;
  return shares_place(candidates, candidate) &&
                 !is_in_scope(candidate_owner(candidates, candidate), local, write)
             ? OUT_OF_SCOPE
             : 1;
}

static void add_weighed(struct writers *writers, const struct candidates *candidates,
                        struct weighed_write weighed) {
  candidates->damaged->engine->out_of_memory |=
      !ARRAY_PUSH(writers->items, writers->count, weighed);
}

// A copy to a computed offset need not leave its bytes in the buffer at all.
static bool may_start_anywhere(const struct write *write) {
  return write->callee.library && write->callee.library->destination &&
         !write->callee.library->appends && !datum_is_bounded(write->destination) &&
         !write->destination.others;
}

static void attribute(struct writers *writers, struct candidates *candidates, size_t owner,
                      const struct write *write, double weight) {
  bool is_named = false;
  for (size_t i = 0; i < candidates->count; i++) {
    struct candidate *candidate = &candidates->items[i];
    double share = candidate->owner == owner ? share_of(candidates, candidate, write) : 0;
    if (!share)
      continue;
    is_named = true;
    if (weight * share >= LEAST_WRITER &&
        (candidate->has_variable_length || may_start_anywhere(write)))
      candidate->prior = MAX(candidate->prior, START_UNKNOWN);
    candidate->writer = MAX(candidate->writer, weight * share);
    add_weighed(
        writers, candidates,
        (struct weighed_write){write, i, candidate->local.function, .weight = weight * share});
  }
  if (!is_named && owner == 0)
    add_weighed(writers, candidates, (struct weighed_write){write, SIZE_MAX, .weight = weight});
}

// A canary is stored in its slot by the function itself.
static struct range slots_to_watch(const struct damaged_frame *damaged) {
  const struct slot *lowest = damaged->damage.lowest;
  return (struct range){lowest->address, lowest->address + WORD_BYTES};
}

static bool stores_canary(const struct damaged_frame *damaged, const struct write *write) {
  return damaged->damage.lowest == &damaged->frame->slots[SHSTK_SLOT_CANARY] &&
         write->places == UINT64_MAX && write->width == WORD_BYTES &&
         !datum_is_constant(write->source);
}

void writers_weigh(struct writers *writers, struct candidates *candidates,
                   const struct trace *trace) {
  const struct damaged_frame *damaged = candidates->damaged;
  for (size_t i = 0; i < candidates->owner_count; i++) {
    struct owner *owner = &candidates->owners[i];
    owner_find_writes(owner, damaged->engine, slots_to_watch(damaged));
    ARRAY_FOR_EACH (write, owner->writes.items, owner->writes.count) {
      double weight = stores_canary(damaged, write) ? 0 : write_weigh(damaged, trace, write);
      if (weight > 0)
        attribute(writers, candidates, i, write, weight);
    }
  }
  // Among only some of the writes, the likeliest may well be wrong.
  if (damaged->engine->budget->exhausted) {
    writers->count = 0;
    ARRAY_FOR_EACH (owner, candidates->owners, candidates->owner_count)
      owner->writes.is_followed = false;
    ARRAY_FOR_EACH (candidate, candidates->items, candidates->count)
      candidate->writer = 0;
  }
}

// Such memory is taken to run from the write's own address to the end of its place.
static double unnamed_prior(const struct candidates *candidates, const struct write *write) {
  const struct places *places = &candidates->owners->writes.places;
  uint64_t set = write->places == UINT64_MAX ? UINT64_C(1) << (places->count - 1) : write->places;
  unsigned index = (unsigned)__builtin_ctzll(set);
  struct sym_local local = {{places->bounds[index], places->bounds[index + 1]}, .is_buffer = true};
  if (!index && candidates->allocated_end)
    local.range = candidates_allocated_tail(candidates, 0);
  else if (write->places != UINT64_MAX && range_holds(local.range, write->destination.low))
    local.range.start = write->destination.low;
  enum evidence evidence = lies_below_damage(candidates->damaged, local.range)
                               ? evidence_weigh(candidates->damaged, &local, candidates->trail)
                               : EVIDENCE_NONE;
  bool has_no_names = !candidates->owners->local_count;
  bool is_allocated = !index && candidates->allocated_end;
  return evidence ? prior_of(candidates->damaged, &local, evidence) *
                        (has_no_names || is_allocated ? 1 : NEAR_MISS)
                  : 0;
}

double writers_apply_priors(struct writers *writers, const struct candidates *candidates) {
  double unnamed = 0;
  bool has_evidence = candidates_have_evidence(candidates);
  ARRAY_FOR_EACH (item, writers->items, writers->count) {
    if (item->candidate != SIZE_MAX) {
      item->score = has_evidence ? item->weight * candidates->items[item->candidate].prior : 0;
    } else if (item->weight >= LEAST_WRITER) {
      item->score = item->weight * unnamed_prior(candidates, item->write);
      unnamed = MAX(unnamed, item->score);
    }
  }
  return unnamed;
}

// The site is that of the write's last leg, or stands in for it.
static struct contender make_contender(struct engine *engine, const struct weighed_write *item,
                                       struct site *site, double share) {
  const struct write *write = item->write;
  struct contender contender = {.score = item->score * share};
  struct writer *writer = &contender.writer;
  struct pool pool = {0};
  if (write->callee.name)
    writer_set_callee(writer, symbol_name_readable(&pool, write->callee.name) ?: "");
  pool_free(&pool);
  writer_add_site(engine, writer, site);
  for (size_t i = write->depth - 1; i-- > 0;)
    writer_add_site(engine, writer, leg_site(&write->legs[i]));
  for (size_t i = 0; item->declarer && i < writer->count; i++)
    if (strcmp(writer->calls[i].location->function ?: "", item->declarer) == 0)
      contender.least_depth = writer->count - i;
  return contender;
}

static void add_contenders(struct engine *engine, struct shortlist *list,
                           const struct weighed_write *item) {
  const struct leg *leg = write_last_leg(item->write);
  struct site *merged[MAX_MERGED];
  size_t count = merged_find(leg, merged, MAX_MERGED);
  shortlist_add(engine, list, make_contender(engine, item, leg_site(leg), 1));
  ARRAY_FOR_EACH (site, merged, count)
    shortlist_add(engine, list, make_contender(engine, item, *site, MERGED));
}

void writers_report(struct writers *writers, struct engine *engine, struct trace *trace,
                    bool may_be_alone) {
  struct weighed_write best = {0};
  ARRAY_FOR_EACH (item, writers->items, writers->count)
    best = item->score > best.score ? *item : best;
  struct shortlist list = {0};
  ARRAY_FOR_EACH (item, writers->items, writers->count)
    if (best.weight >= LEAST_WRITER && item->score >= best.score * LISTED)
      add_contenders(engine, &list, item);
  shortlist_finish(engine, &list, trace, may_be_alone);
  free(writers->items);
}

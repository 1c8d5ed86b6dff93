#include "coredump/blame/shortlist.h"

#include "common/array.h"
#include "coredump/blame/writer_chain.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  MOST_WRITERS = 3,
  MAX_CONTENDERS = 48, // the weakest of more would not change the outcome
};

// Several writes on one line, or one that is reached in several ways, are far from independent.
static const double FURTHER_SHARE = 0.1;
static const double MAY_BE_LEFT_OUT = 0.1; // of all the scores

void shortlist_add(struct engine *engine, struct shortlist *list, struct contender contender) {
  if (contender.writer.count && ARRAY_PUSH(list->items, list->count, contender))
    return;
  engine->out_of_memory |= contender.writer.count != 0;
  free(contender.writer.calls);
}

static int compare_contenders(const void *left, const void *right) {
  const struct contender *a = left, *b = right;
  uint64_t own = a->writer.calls->site->pc, other = b->writer.calls->site->pc;
  if (a->score != b->score)
    return a->score > b->score ? -1 : 1;
  return (own > other) - (own < other);
}

static bool is_same_line(struct call a, struct call b) {
  if (!a.location->line || !a.location->file || !b.location->file)
    return a.site == b.site && a.location == b.location;
  return a.location->line == b.location->line && strcmp(a.location->file, b.location->file) == 0;
}

static void drop(struct shortlist *list, size_t index) {
  free(list->items[index].writer.calls);
  memmove(&list->items[index], &list->items[index + 1],
          (--list->count - index) * sizeof *list->items);
}

// The line keeps only those of its callers that are common to all the ways there.
static void merge_lines(struct shortlist *list) {
  for (size_t i = 0; i < list->count; i++) {
    struct contender *kept = &list->items[i];
    for (size_t k = list->count - 1; k > i; k--) {
      const struct writer *other = &list->items[k].writer;
      size_t common = 0;
      while (common < MIN(kept->writer.count, other->count) &&
             is_same_line(kept->writer.calls[common], other->calls[common]))
        common++;
      if (!common || (*other->callee && *kept->writer.callee &&
                      strcmp(other->callee, kept->writer.callee) != 0))
        continue;
      kept->writer.count = common;
      kept->score += list->items[k].score * FURTHER_SHARE;
      drop(list, k);
    }
  }
  qsort(list->items, list->count, sizeof *list->items, compare_contenders);
}

// How many calls, from the outermost in, two writers share.
static size_t shared_depth(const struct writer *a, const struct writer *b) {
  size_t depth = 0;
  while (depth < MIN(a->count, b->count) &&
         is_same_line(a->calls[a->count - 1 - depth], b->calls[b->count - 1 - depth]))
    depth++;
  return depth;
}

static void keep_outer_calls(struct writer *writer, size_t depth) {
  size_t cut = writer->count - depth;
  if (!cut)
    return;
  writer_set_callee(writer, writer->calls[cut - 1].location->function ?: "");
  memmove(writer->calls, writer->calls + cut, depth * sizeof *writer->calls);
  writer->count = depth;
}

// Makes the deepest call that leads to two lines stand for both, unless one is spared. False if
// there is none.
static bool fold_deepest(struct shortlist *list, const struct call *spared) {
  size_t deepest = 0, first = 0;
  for (size_t i = 0; i < list->count; i++) {
    for (size_t k = i + 1; k < list->count; k++) {
      const struct writer *a = &list->items[i].writer, *b = &list->items[k].writer;
      if (is_same_line(*a->calls, *spared) || is_same_line(*b->calls, *spared))
        continue;
      size_t depth = shared_depth(a, b);
      if (depth > deepest && depth < MAX(a->count, b->count) &&
          depth >= MAX(list->items[i].least_depth, list->items[k].least_depth)) {
        deepest = depth;
        first = i;
      }
    }
  }
  if (!deepest)
    return false;
  struct contender *kept = &list->items[first];
  keep_outer_calls(&kept->writer, deepest);
  for (size_t k = list->count - 1; k > first; k--) {
    if (shared_depth(&kept->writer, &list->items[k].writer) == deepest &&
        !is_same_line(*list->items[k].writer.calls, *spared)) {
      kept->score += list->items[k].score;
      drop(list, k);
    }
  }
  qsort(list->items, list->count, sizeof *list->items, compare_contenders);
  return true;
}

// Merging lines cuts the chains that folding needs, so this tries it on a copy.
static bool leaves_out_too_much(const struct shortlist *list) {
  double scores[MAX_CONTENDERS], total = 0;
  for (size_t i = 0; i < list->count; i++) {
    size_t first = 0;
    while (!is_same_line(*list->items[first].writer.calls, *list->items[i].writer.calls))
      first++;
    double score = list->items[i].score * (first < i ? FURTHER_SHARE : 1);
    scores[i] = 0;
    scores[first] += score;
    total += score;
  }
  double left = total;
  for (size_t rank = 0; rank < MOST_WRITERS; rank++) {
    double *most = scores;
    ARRAY_FOR_EACH (score, scores, list->count)
      most = *score > *most ? score : most;
    left -= *most;
    *most = 0;
  }
  return left > total * MAY_BE_LEFT_OUT;
}

void shortlist_finish(struct engine *engine, struct shortlist *list, struct trace *trace,
                      bool may_be_alone) {
  if (!list->count)
    return free(list->items);
  qsort(list->items, list->count, sizeof *list->items, compare_contenders);
  while (list->count > MAX_CONTENDERS)
    drop(list, list->count - 1);
  struct call likeliest = *list->items->writer.calls;
  while (leaves_out_too_much(list) && fold_deepest(list, &likeliest))
    continue;
  merge_lines(list);
  for (size_t i = 0; i < list->count; i++) {
    if (i < MOST_WRITERS && (may_be_alone || list->count > 1))
      trace_add_writer(engine, trace, list->items[i].writer);
    else
      free(list->items[i].writer.calls);
  }
  free(list->items);
}

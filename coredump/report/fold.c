#include "coredump/report/fold.h"

#include <string.h>
#include <sys/param.h>

enum {
  LONGEST_CYCLE = 256,
  LEAST_FOLDED = 4, // frames; fewer are quicker to read than the line that would replace them
  NARROWEST_NAME = 16,
  WIDEST_NAME = 40,
};

static bool alike(const struct listing *listing, size_t a, size_t b) {
  const struct frame *left = &listing->frames->items[a], *right = &listing->frames->items[b];
  return left->site == right->site && left->source == right->source &&
         left->gap_before == right->gap_before && left->gap_bytes == right->gap_bytes &&
         left->abandoned == right->abandoned &&
         (!listing->rows_alike || listing->rows_alike(listing, a, b));
}

struct cycle {
  size_t length;
  size_t repeats; // whole rounds after the first
};

// Finds the cycle that starts at this frame and folds the most frames away. A longer cycle wins
// only if it reaches further.
static struct cycle find_cycle(const struct listing *listing, size_t start) {
  struct cycle best = {1, 0};
  size_t best_reach = 0;
  for (size_t length = 1; length <= LONGEST_CYCLE && 3 * length <= listing->count - start;
       length++) {
    if (best.repeats && length % best.length == 0 && length < best_reach)
      continue; // it would find the same stretch again
    size_t run = 0;
    while (start + length + run < listing->count &&
           alike(listing, start + run, start + length + run))
      run++;
    size_t repeats = run / length;
    if (repeats >= 2 && repeats * length >= LEAST_FOLDED && run + length > best_reach) {
      best = (struct cycle){length, repeats};
      best_reach = run + length;
    }
  }
  return best;
}

static void print_fold(const struct printer *printer, const struct frame *first,
                       struct cycle cycle) {
  size_t start = first->number, end = first[cycle.length].number;
  size_t last = end + cycle.repeats * (end - start) - 1;
  print_format(printer, SHSTK_STYLE_ASIDE, "    ... #%zu to #%zu repeat #%zu", end, last, start);
  if (end - start > 1)
    print_format(printer, SHSTK_STYLE_ASIDE, " to #%zu", end - 1);
  print_format(printer, SHSTK_STYLE_ASIDE, ", %zu more times", cycle.repeats);
  fputc('\n', printer->out);
}

void print_folded(const struct printer *printer, const struct listing *whole) {
  const struct frame *frames = whole->frames->items;
  size_t limit = printer->options->limit;
  struct listing listing = *whole;
  while (limit && listing.count && frames[listing.count - 1].number >= limit)
    listing.count--;

  for (size_t index = 0; index < listing.count;) {
    struct cycle cycle = find_cycle(&listing, index);
    for (size_t i = 0; i < cycle.length; i++)
      listing.print_row(printer, &listing, index + i);
    if (cycle.repeats)
      print_fold(printer, &frames[index], cycle);
    index += cycle.length * (cycle.repeats + 1);
  }
  size_t total = whole->count ? frame_own_number(&frames[whole->count - 1]) + 1 : 0;
  if (limit && total > limit) {
    print_format(printer, SHSTK_STYLE_ASIDE, "    ... and %zu more", total - limit);
    fputc('\n', printer->out);
  }
}

int listing_name_width(const struct frames *frames) {
  size_t width = NARROWEST_NAME;
  for (size_t i = 0; i < frames->count && width < WIDEST_NAME; i++)
    width = MAX(width, strlen(site_label(frames->items[i].site).text));
  return (int)MIN(width, WIDEST_NAME);
}

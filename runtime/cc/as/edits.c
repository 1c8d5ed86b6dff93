#include "runtime/cc/as/edits.h"

#include <stdlib.h>

#include "common/program.h"

/* Text to go before a line. `start` and `end` are offsets in edits.added. */
struct insertion {
  size_t line;
  bool comes_last; /* among those for its line */
  long start, end;
};

void edits_open(struct edits *edits, struct listing *listing) {
  *edits = (struct edits){.listing = listing};
  edits->stream = must_have(open_memstream(&edits->added, &edits->added_size));
}

static FILE *insert(struct edits *edits, size_t line, bool comes_last) {
  long here = ftell(edits->stream);
  if (edits->insertion_count)
    edits->insertions[edits->insertion_count - 1].end = here;
  *MUST_APPEND(edits->insertions, edits->insertion_count) =
      (struct insertion){line, comes_last, here, here};
  return edits->stream;
}

FILE *edits_before(struct edits *edits, size_t line) {
  return insert(edits, line, false);
}

FILE *edits_last_before(struct edits *edits, size_t line) {
  return insert(edits, line, true);
}

static int by_place(const void *left, const void *right) {
  const struct insertion *one = left, *other = right;
  if (one->line != other->line)
    return one->line < other->line ? -1 : 1;
  if (one->comes_last != other->comes_last)
    return one->comes_last - other->comes_last;
  return (one->start > other->start) - (one->start < other->start);
}

void edits_close(struct edits *edits, FILE *out) {
  const struct listing *listing = edits->listing;
  edits_before(edits, listing->line_count);
  must_have(fclose(edits->stream) == 0 ? edits->added : NULL);
  qsort(edits->insertions, edits->insertion_count, sizeof *edits->insertions, by_place);

  const struct insertion *next = edits->insertions;
  for (size_t line = 0; line < listing->line_count; line++) {
    for (; next->line == line; next++)
      fwrite_unlocked(edits->added + next->start, 1, next->end - next->start, out);
    fputs_unlocked(listing->lines[line], out);
    putc_unlocked('\n', out);
  }
  free(edits->insertions);
  free(edits->added);
}

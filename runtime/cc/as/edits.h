/* Text to be added to a listing. A line itself is changed by replacing it in the listing. */
#ifndef RUNTIME_CC_AS_EDITS_H
#define RUNTIME_CC_AS_EDITS_H

#include <stdio.h>

#include "runtime/cc/as/listing.h"

struct edits {
  struct listing *listing;
  const struct function *function; /* the one that is being edited */
  unsigned numbers;                /* how many new labels have been numbered */
  unsigned section_count;          /* how many sections have been numbered */
  bool trashes;                    /* gates overwrite all that they take to be free */

  FILE *stream;
  char *added; /* all that was written to `stream` */
  size_t added_size;
  struct insertion *insertions;
  size_t insertion_count;
};

void edits_open(struct edits *edits, struct listing *listing);

/* Writes the listing with all that was added. */
void edits_close(struct edits *edits, FILE *out);

/* What is written to the stream from now on goes before this line, after what is there already. */
FILE *edits_before(struct edits *edits, size_t line);

/* Like edits_before, but the text also stays after whatever is added there later. */
FILE *edits_last_before(struct edits *edits, size_t line);

#endif

/* The lines of --check. */
#ifndef RUNTIME_RUN_FINDINGS_H
#define RUNTIME_RUN_FINDINGS_H

#include "runtime/run/objects.h"

enum grade {
  GRADE_OK,
  GRADE_NOTE, /* worth knowing; nothing is lost */
  GRADE_WARN, /* the program runs, but a crash leaves less than it could */
  GRADE_FAIL, /* shstk-run would refuse */
};

/* `remedy` may be null. */
void finding(enum grade grade, const char *topic, const char *text, const char *remedy);

/* A failure for a problem, else `otherwise`. Returns whether there was no problem. */
bool finding_unless(struct problem problem, const char *topic, const char *otherwise);

/* A further line under the last finding. */
void finding_detail(const char *text);

/* Further lines that list objects: one path to a line, or briefly, several file names. */
void finding_objects(const struct object *objects, object_test *is_wanted, bool briefly);

#endif

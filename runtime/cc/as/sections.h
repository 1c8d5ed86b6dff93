/* Following the directives that change the section. */
#ifndef RUNTIME_CC_AS_SECTIONS_H
#define RUNTIME_CC_AS_SECTIONS_H

#include <stdbool.h>
#include <stddef.h>

/* There is one for each way that a file spells a section. A directive may leave out the flags, so
 * they never decide anything: code is what lies in the section of a function's CFI. */
struct section {
  const char *spelling, *name;
  bool only_describes; /* as debug information does: it never leads into the code */
  unsigned number;     /* among those that hold functions, from 1; or 0 */
};

struct sections {
  struct section_state {
    struct section *current, *previous;
  } now, *pushed;
  size_t pushed_count;
  void *by_spelling;
};

struct sections sections_start(void);

/* Returns whether the directive is one that changes the section. */
bool sections_follow(struct sections *sections, const char *directive);

#endif

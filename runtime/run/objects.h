/* The objects that a program loads at its start. ldd would run the program's loader, and with it
 * any auditing library that the program names, so the loader's search is repeated here. */
#ifndef RUNTIME_RUN_OBJECTS_H
#define RUNTIME_RUN_OBJECTS_H

#include "runtime/run/instrumentation.h"
#include "runtime/run/program.h"

struct object {
  const char *name; /* as it was asked for */
  const char *path; /* null if it was not found */
  struct file file;
  struct instrumentation instrumentation;
  const struct object *needed_by;
  struct object *next;
};

/* A list that starts with the program itself. It is empty if that is no readable native file. */
const struct object *objects_of(const struct program *program);

typedef bool object_test(const struct object *object);

/* Some tools strip the records, and the hooks' note is then the only evidence. */
static inline bool object_is_instrumented(const struct object *object) {
  return object->instrumentation.has_hooks || instrumentation_covered(&object->instrumentation) > 0;
}

size_t objects_count(const struct object *objects, object_test *is_wanted);

#endif

/* The objects that a program loads at its start. ldd would run the program's loader, and with it
 * any auditing library that the program names, so the loader's search is repeated here. */
#ifndef SHSTK_RUN_OBJECTS_H
#define SHSTK_RUN_OBJECTS_H

#include "runtime/run/elf_file.h"
#include "runtime/run/program.h"

struct object {
  const char *name; /* as it was asked for */
  const char *path; /* null if it was not found */
  struct file file;
  const struct object *needed_by;
  struct object *next;
};

/* A list that starts with the program itself. It is empty if that is no readable native file. */
const struct object *objects_of(const struct program *program);

#endif

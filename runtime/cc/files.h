/* Whole files, and temporary ones. Each of these says what went wrong, and exits, if it fails. */
#ifndef RUNTIME_CC_FILES_H
#define RUNTIME_CC_FILES_H

#include <stdio.h>

/* A file's bytes, with a null byte after them. */
struct content {
  char *bytes;
  size_t size;
};

/* "-" is standard input. */
struct content files_read(const char *path);

/* "-" is standard output. */
FILE *files_create(const char *path);
void files_finish(FILE *file, const char *path);

/* The first makes a file for a child to write to. The second closes it and returns its content. */
FILE *files_nameless(void);
struct content files_take_back(FILE *nameless);

/* If the argument names a pipe that this process reads, as `<(...)` does, puts a file with its
 * content in its place. A question to the compiler, or a first link, would use the pipe up. */
void files_make_rereadable(const char *argument);

/* A path in a folder of our own, which is removed as this program exits. */
const char *files_temporary(const char *name);

/* Writes a file in that folder, and returns its path. */
const char *files_temporary_copy(const char *name, const char *bytes, size_t size);

/* Removes that folder now. A program must do so before it ends in any other way than by exit. */
void files_remove_temporaries(void);

#endif

/* What the loader would see in a file. shstk-run ships with the runtime, so it has no libelf. */
#ifndef RUNTIME_RUN_ELF_FILE_H
#define RUNTIME_RUN_ELF_FILE_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

struct file {
  const char *bytes;
  size_t size;
};

/* Maps a regular file, until shstk-run ends or runs the program. On failure the file is empty. */
bool file_open(struct file *file, const char *path);

/* Each checks its bounds, and gives false or null outside them. */
bool file_read(const struct file *file, uint64_t offset, void *to, size_t size);
const char *file_string(const struct file *file, uint64_t offset);

enum elf_kind {
  ELF_NONE,    /* not an ELF file */
  ELF_DAMAGED, /* or not a program or library */
  ELF_32_BIT,
  ELF_FOREIGN, /* for another kind of CPU */
  ELF_NATIVE,
};
enum elf_kind elf_kind(const struct file *file);

/* These take an ELF_NATIVE file, and give null for what it lacks. */
const char *elf_interpreter(const struct file *file);
const char *elf_dynamic_string(const struct file *file, int64_t tag, size_t occurrence);
bool elf_declares_shadow_stack(const struct file *file);
bool elf_has_note(const struct file *file, const char *owner, uint32_t type);

/* Whether it is a shared library that cannot be run as a program. */
bool elf_is_library(const struct file *file);

/* Whether the loader must find a symbol of this name in another object. */
bool elf_imports(const struct file *file, const char *name);

/* The first segment of a type, or an empty part. */
struct file elf_segment(const struct file *file, uint32_t type);

/* Advances `*index` past the next section whose name starts so, and gives as much of it as is in
 * the file. */
bool elf_next_section(const struct file *file, const char *prefix, unsigned *index,
                      struct file *content);

#endif

/* The one reader of ELF headers and notes in the runtime and shstk-run, which link no libelf. It
 * uses no heap, is async-signal-safe, and copes with any bytes at all. */
#ifndef RUNTIME_LIB_ELF_READER_H
#define RUNTIME_LIB_ELF_READER_H

#include <elf.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>

/* A position is an address in the first two, and an offset in the file in the others. */
enum elf_source {
  ELF_IN_MEMORY,        /* a module that cannot be unloaded meanwhile, so it is read directly */
  ELF_IN_UNSURE_MEMORY, /* a module that may not be mapped */
  ELF_IN_BUFFER,        /* a file's `bytes`, of which there are `size` */
  ELF_IN_FILE,          /* behind `descriptor` */
};

struct elf {
  enum elf_source source;
  int descriptor;
  const char *bytes;
  size_t size;
  uintptr_t bias;    /* in memory: from the file's addresses to the process's */
  uint64_t segments; /* the position of the program headers */
  unsigned segment_count;
};

/* A module that dl_iterate_phdr has found. It needs no opening. */
static inline struct elf elf_of_module(const struct dl_phdr_info *module) {
  return (struct elf){ELF_IN_MEMORY, .bias = module->dlpi_addr,
                      .segments = (uintptr_t)module->dlpi_phdr,
                      .segment_count = module->dlpi_phnum};
}

/* Returns false unless all of the bytes are there. */
bool shstk_elf_read(const struct elf *elf, uint64_t position, void *to, size_t size);

enum elf_header {
  ELF_HEADER_ABSENT,
  ELF_HEADER_TRUNCATED,
  ELF_HEADER_UNSUPPORTED, /* it has no 64-bit program headers */
  ELF_HEADER_READ,
};

/* Copies the ELF header at `position`, and finds the program headers through it. */
enum elf_header shstk_elf_open(struct elf *elf, uint64_t position, Elf64_Ehdr *header);

/* Advances `*index` past the next program header of a type and with these flags, and copies it. */
bool shstk_elf_next_segment(const struct elf *elf, unsigned *index, uint32_t type, uint32_t flags,
                            Elf64_Phdr *segment);

/* Whether an address of the process lies in one of a loaded module's segments. */
bool shstk_elf_holds(const struct elf *elf, uintptr_t address);

/* The content of a note. */
struct elf_note {
  uint64_t position;
  size_t size;
  size_t alignment;
};

/* Finds the first note of a type and an owner, whose name has at most seven bytes. */
bool shstk_elf_find_note(const struct elf *elf, const char *owner, uint32_t type,
                         struct elf_note *note);

#endif

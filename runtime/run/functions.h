/* A file's functions, as .eh_frame_hdr lists them. Stripping leaves that table. */
#ifndef SHSTK_RUN_FUNCTIONS_H
#define SHSTK_RUN_FUNCTIONS_H

#include "runtime/run/elf_file.h"

struct functions {
  const struct file *file;
  struct span table;
  size_t count; /* 0 if the file has no table that can be read */
};

struct functions functions_of(const struct file *file);

/* Finds the start of the function that holds an address. Code may have no unwind rules. */
bool functions_find(const struct functions *functions, uint64_t address, uint64_t *start);

#endif

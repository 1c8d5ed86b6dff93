/* A file's functions, as .eh_frame_hdr lists them. Stripping leaves that table. */
#ifndef SHSTK_RUN_FUNCTIONS_H
#define SHSTK_RUN_FUNCTIONS_H

#include "runtime/run/elf_file.h"

struct functions {
  struct span table;
  size_t count; /* 0 if the file has no table that can be read */
};

struct functions functions_of(const struct file *file);

uint64_t functions_start(const struct functions *functions, size_t index);

#endif

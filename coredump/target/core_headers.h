// A core's ELF header and program headers, read front to back so that a pipe will do.
#ifndef COREDUMP_TARGET_CORE_HEADERS_H
#define COREDUMP_TARGET_CORE_HEADERS_H

#include "coredump/input/input.h"

#include <elf.h>

struct core_headers {
  Elf64_Ehdr file;
  Elf64_Phdr *segments; // in the table's order; the caller frees them
  size_t count;
};

// Where the input is no core of a supported architecture, the error says what.
bool core_read_headers(struct input *input, struct core_headers *headers, struct error *error);

// What to tell of any core that ends too soon.
extern const char core_truncation_advice[];

// Fails, for a core of this operating system.
bool core_refuse_system(const char *system, struct error *error);

#endif

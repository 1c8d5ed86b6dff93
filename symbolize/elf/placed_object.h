// An ELF file that a JIT compiler has made, whose section headers give the addresses where the
// sections were placed. It is mostly an object file, and need not hold the code itself.
#ifndef SYMBOLIZE_ELF_PLACED_OBJECT_H
#define SYMBOLIZE_ELF_PLACED_OBJECT_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

// Whether this is the header of a 64-bit ELF file of that size, with section headers inside it.
bool placed_object_has_sections(const Elf64_Ehdr *header, size_t size);

// Rewrites the file as a linker would have, so that it can be read as any program is. False if it
// is corrupt.
bool placed_object_link(void *image, size_t size);

#endif

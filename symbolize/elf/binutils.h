// All that comes from libbfd. Built with WITH_BFD=0, both functions find nothing.
#ifndef SYMBOLIZE_ELF_BINUTILS_H
#define SYMBOLIZE_ELF_BINUTILS_H

#include "symbolize/elf/binary.h"

// A C++ or Rust name, from malloc; NULL if the name is not mangled, or not understood.
char *binutils_demangle(const char *name);

// The name is like "puts@plt", and lasts only for the call.
typedef void stub_visitor(void *context, const char *name, uint64_t address);

void binutils_visit_stubs(const struct binary *binary, stub_visitor *visit, void *context);

#endif

// Demangling, which is all that comes from libbfd. Built with WITH_BFD=0, it understands nothing.
#ifndef SYMBOLIZE_ELF_DEMANGLE_H
#define SYMBOLIZE_ELF_DEMANGLE_H

// A C++ or Rust name, from malloc; NULL if the name is not mangled, or not understood.
char *demangle(const char *name);

#endif

#include "symbolize/elf/demangle.h"

#include <string.h>

#if WITH_BFD

#define PACKAGE "shstk" // bfd.h insists
#include <bfd.h>

// The options are those of libiberty's demangle.h, which not every distribution installs.
enum {
  DEMANGLE_PARAMETERS = 1 << 0,
  DEMANGLE_QUALIFIERS = 1 << 1,
  DEMANGLE_LONG_NAMES = 1 << 18, // else it gives up past 1,024 bytes, which templates often reach
  MAX_MANGLED_LENGTH = 8192,     // the demangler's use of the stack grows with the name
};

// Given no file, bfd_demangle needs no bfd_init, and keeps no state.
char *demangle(const char *name) {
  if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') || strlen(name) > MAX_MANGLED_LENGTH)
    return NULL;
  return bfd_demangle(NULL, name, DEMANGLE_PARAMETERS | DEMANGLE_QUALIFIERS | DEMANGLE_LONG_NAMES);
}

#else

char *demangle(const char *name) {
  (void)name;
  return NULL;
}

#endif

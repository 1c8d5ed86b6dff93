/* Where shstk-cc's files are. */
#ifndef RUNTIME_CC_INSTALLATION_H
#define RUNTIME_CC_INSTALLATION_H

#include <stdbool.h>

struct installation {
  const char *libraries;
  const char *tools; /* our assembler and linker, and a copy of the headers */
};

/* Looks beside this program, and then where `make install` puts the files. Exits if both fail. */
struct installation installation_find(void);

/* The libraries of the runtime that a link gets. */
struct runtime {
  const char *folder;
  const char *shared_library;
  const char *wrap_flags; /* for a static link */
  bool is_for_musl;
  bool is_second; /* it is not for the system's own C library */
};

/* The runtime for a C library. Exits if there is none. */
struct runtime installation_runtime(const struct installation *installation, const char *libc);

#endif

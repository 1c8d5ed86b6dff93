// From an address in a process to a module and the calls in progress there.
#ifndef SYMBOLIZE_CLI_RESOLVER_H
#define SYMBOLIZE_CLI_RESOLVER_H

#include "symbolize/cli/address_space.h"

// Set the options, and zero the rest.
struct resolver {
  struct sym_options options;
  struct symbolizer *symbolizer;
  unsigned generation; // counts the symbolizers; a module's file is from the one that it names
};

struct place {
  const char *module; // or NULL
  bool has_offset;
  uint64_t offset;                      // as the module numbers it
  const struct sym_location *locations; // innermost first
  size_t count;                         // at least 1, though all of that one may be unknown
};

// The place lasts until the next call.
struct place resolver_locate(struct resolver *resolver, const struct address_space *space,
                             uint64_t address, bool exact);
// NULL if there is none of that build. It lasts until the next call, too.
struct sym_file *resolver_file(struct resolver *resolver, struct module *module);
void resolver_close(struct resolver *resolver);

// The place of an exact address within one file.
struct place place_in_file(struct sym_file *file, uint64_t address);

#endif

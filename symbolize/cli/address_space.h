// Where one process had its code, by a log's module table or by its saved maps.
#ifndef SYMBOLIZE_CLI_ADDRESS_SPACE_H
#define SYMBOLIZE_CLI_ADDRESS_SPACE_H

#include "symbolize/symbolize.h"

enum {
  MAX_MODULES = 16384 // and as many mappings of code
};

struct module {
  uint64_t number;
  char *path;
  struct build_id build_id;
  bool unusable;         // the file at that path is known to be the wrong one
  struct sym_file *file; // see resolver_locate
  unsigned generation;
};

struct mapping {
  uint64_t start;
  uint64_t end;
  uint64_t module_number;
  uint64_t position; // of the start: an address as the module numbers it, or an offset in its file
  bool by_file_offset;
  uint64_t load_address; // with an offset: where the start of the file is mapped; or 0
};

// Starts out zeroed.
struct address_space {
  struct module *modules;
  size_t module_count;
  struct mapping *mappings;
  size_t mapping_count;
};

// Takes over the path, which came from malloc. Replaces a module of the same number, and forgets
// where that was mapped. NULL past the limit, or if memory runs out.
struct module *address_space_add_module(struct address_space *space, uint64_t number, char *path);

// Forgets each mapping that overlaps the range.
void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end);

// False past the limit, or if memory runs out.
bool address_space_map(struct address_space *space, struct mapping mapping);
void address_space_clear(struct address_space *space);

// Each gives NULL if there is none.
const struct mapping *address_space_mapping(const struct address_space *space, uint64_t address);
struct module *address_space_module(const struct address_space *space, uint64_t number);

#endif

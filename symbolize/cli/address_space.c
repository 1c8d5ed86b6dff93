#include "symbolize/cli/address_space.h"

#include "common/array.h"

#include <stdlib.h>

static void remove_mapping(struct address_space *space, size_t index) {
  space->mappings[index] = space->mappings[--space->mapping_count];
}

struct module *address_space_add_module(struct address_space *space, uint64_t number, char *path) {
  for (size_t i = space->mapping_count; i-- > 0;)
    if (space->mappings[i].module_number == number)
      remove_mapping(space, i);
  struct module *module = path ? address_space_module(space, number) : NULL;
  if (path && !module && space->module_count < MAX_MODULES)
    module = ARRAY_APPEND(space->modules, space->module_count);
  if (!module) {
    free(path);
    return NULL;
  }
  free(module->path);
  *module = (struct module){.number = number, .path = path};
  return module;
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end) {
  for (size_t i = space->mapping_count; i-- > 0;)
    if (space->mappings[i].start < end && start < space->mappings[i].end)
      remove_mapping(space, i);
}

bool address_space_map(struct address_space *space, struct mapping mapping) {
  return space->mapping_count < MAX_MODULES &&
         ARRAY_PUSH(space->mappings, space->mapping_count, mapping);
}

void address_space_clear(struct address_space *space) {
  for (size_t i = 0; i < space->module_count; i++)
    free(space->modules[i].path);
  free(space->modules);
  free(space->mappings);
  *space = (struct address_space){0};
}

const struct mapping *address_space_mapping(const struct address_space *space, uint64_t address) {
  for (size_t i = 0; i < space->mapping_count; i++)
    if (address >= space->mappings[i].start && address < space->mappings[i].end)
      return &space->mappings[i];
  return NULL;
}

struct module *address_space_module(const struct address_space *space, uint64_t number) {
  for (size_t i = 0; i < space->module_count; i++)
    if (space->modules[i].number == number)
      return &space->modules[i];
  return NULL;
}

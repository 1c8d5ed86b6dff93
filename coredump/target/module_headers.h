// What a module's ELF headers and allocated notes say.
#ifndef COREDUMP_TARGET_MODULE_HEADERS_H
#define COREDUMP_TARGET_MODULE_HEADERS_H

#include "coredump/target/modules.h"

// Reads them at the module's start: from its file if that is open, else from memory. Leaves
// `segment_count` 0 where they are not there.
void module_read_headers(struct module *module, struct target *target);

// For a module whose `notes_need_file`, once that is open.
void module_read_file_notes(struct module *module, struct target *target);

// The loadable segment that holds the address, or NULL.
const Elf64_Phdr *module_segment_at(const struct module *module, uint64_t address);

bool module_has_executable_region(const struct module *module, const struct target *target);

// Whether the mapping puts the file's bytes where some segment wants them.
bool module_agrees_with(const struct module *module, const struct mapping *mapping);

// For a module with no known build ID: whether its open file fits the headers in memory.
bool module_matches_file(const struct module *module, struct target *target);

#endif

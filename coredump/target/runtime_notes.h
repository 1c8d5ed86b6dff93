// The runtime's ELF notes, which say where its registry and a module's hooks are.
#ifndef COREDUMP_TARGET_RUNTIME_NOTES_H
#define COREDUMP_TARGET_RUNTIME_NOTES_H

#include "coredump/target/modules.h"
#include "symbolize/elf/notes.h"

// Passes over other notes. `address` is the descriptor's. `moved` says that the note lies in a
// writable segment: patchelf puts it there, and leaves the distances in it as they were.
void runtime_note_read(struct module *module, const struct note *note, uint64_t address,
                       bool moved);

// Looks for the registry in the data of each module whose notes could not say. Opens no file.
void runtime_find_registries(struct modules *modules);

#endif

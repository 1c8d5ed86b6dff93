// What a 64-bit file asks of the dynamic loader, and what it offers, found as the loader finds it.
#ifndef SYMBOLIZE_ELF_LINKAGE_H
#define SYMBOLIZE_ELF_LINKAGE_H

#include <stdbool.h>
#include <stdint.h>

struct binary;

struct linked_name {
  const char *name;
  const char *version; // or NULL
};

enum export_kind {
  EXPORT_NONE,
  EXPORT_FUNCTION,
  EXPORT_UNKNOWN, // an IFUNC, a variable, one of several, or the file does not tell
};

// The symbol whose address the loader puts in this slot of the global offset table.
bool binary_slot_name(const struct binary *binary, uint64_t slot, struct linked_name *name);

// Sets `address` for a function.
enum export_kind binary_find_export(const struct binary *binary, const struct linked_name *name,
                                    uint64_t *address);

#endif

// One ELF file in memory.
#ifndef SYMBOLIZE_ELF_BINARY_H
#define SYMBOLIZE_ELF_BINARY_H

#include "common/error.h"
#include "common/span.h"
#include "symbolize/elf/build_id.h"
#include "symbolize/elf/range_map.h"

#include <gelf.h>
#include <sys/stat.h>

struct binary {
  char *path; // on this machine; for an image, just a name
  struct span contents;
  bool mapped;        // else the contents came from malloc
  struct stat status; // when it was mapped
  Elf *elf;
  GElf_Ehdr header;
  struct build_id build_id;
  struct range_map code; // the executable sections; without sections, segments
};

// Neither opens nor blocks on anything but a regular file. An error's message is a predicate for
// the path, such as "is not an ELF file".
struct binary *binary_open(const char *path, struct error *error);

// Takes over `contents`, which came from malloc, even on failure.
struct binary *binary_open_image(const char *name, void *contents, size_t size,
                                 struct error *error);
void binary_close(struct binary *binary);

// Whether its file has been written to since, as by cp, which changes what is mapped. Without a
// build ID to tell them apart, a new file at its path counts too. False for NULL.
bool binary_is_stale(const struct binary *binary);

struct binary_section {
  Elf_Scn *handle; // NULL before the first section
  GElf_Shdr header;
  const char *name;
  struct span contents; // as stored, so perhaps compressed; empty if the file lacks them
};

// Steps through the sections, from a zeroed `section`.
bool binary_next_section(const struct binary *binary, struct binary_section *section);

// The stored contents of the first section with this name; empty if there is none.
struct span binary_section(const struct binary *binary, const char *name);

// Steps through the program headers of one type, from an `index` of 0.
bool binary_next_segment(const struct binary *binary, unsigned type, size_t *index,
                         GElf_Phdr *segment);

// The contents of a read-only loadable segment from this address on; empty if none holds it.
struct span binary_constants_at(const struct binary *binary, uint64_t address);

bool binary_has_sections(const struct binary *binary);
bool binary_has_dwarf(const struct binary *binary);

// Whether this is debug information that was split from its program: it has headers but no code.
bool binary_lacks_code(const struct binary *binary);

// Linkers leave the debug information of discarded functions in place, at address 0 or -1, from
// where it can stretch over real code. So a range counts only if it starts in code.
bool binary_is_code(const struct binary *binary, uint64_t address);

#endif

// ELF headers that lie in a buffer: at the start of a stream, or in another program's memory.
// libelf opens only whole files, as binary.h does, so here it just translates the fields. A sound
// file has the byte order of every supported host, so its other headers need no translation.
#ifndef SYMBOLIZE_ELF_HEADERS_H
#define SYMBOLIZE_ELF_HEADERS_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

enum elf_header_state {
  ELF_HEADER_SOUND, // 64-bit and little-endian, with a table of segments
  ELF_HEADER_NOT_ELF,
  ELF_HEADER_FOREIGN, // 32-bit or big-endian
  ELF_HEADER_TRUNCATED,
  ELF_HEADER_CORRUPT,
};

enum {
  ELF_IDENTITY_BYTES = offsetof(Elf64_Ehdr, e_version) // laid out alike in every class of file
};

// Given at least ELF_IDENTITY_BYTES of any ELF file, it fills in e_type and e_machine. The other
// fields count only in a sound header.
enum elf_header_state elf_parse_header(const void *bytes, size_t size, Elf64_Ehdr *header);

#endif

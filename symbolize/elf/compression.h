// The compressed parts of ELF files. libelf can inflate sections too, but only with zlib, which
// is much slower than libdeflate, and before elfutils 0.189 it does not know zstd.
#ifndef SYMBOLIZE_ELF_COMPRESSION_H
#define SYMBOLIZE_ELF_COMPRESSION_H

#include "symbolize/elf/binary.h"

enum codec {
  CODEC_NONE,
  CODEC_ZLIB,
  CODEC_ZSTD,
};

// A section on its way into memory.
struct packed_section {
  struct span contents; // zeros until it is unpacked
  struct span stream;   // empty once it is unpacked
  enum codec codec;
  bool corrupt;
};

// Reserves room for the section's contents, which costs nothing until they are unpacked.
void packed_section_open(struct packed_section *packed, const struct binary *binary,
                         const struct binary_section *section);
void packed_section_close(struct packed_section *packed);

// Unpacks these sections, some on a second thread where that pays. The thread has ended on return.
// False if one of them is corrupt.
bool packed_sections_unpack(struct packed_section *sections, size_t count);

// MiniDebugInfo: the ELF file of symbols that .gnu_debugdata holds, in xz.
struct binary *binary_open_mini_debug(const struct binary *binary, struct span packed,
                                      struct error *error);

#endif

#include "symbolize/elf/headers.h"

#include <libelf.h>
#include <string.h>
#include <sys/param.h>

enum elf_header_state elf_parse_header(const void *bytes, size_t size, Elf64_Ehdr *header) {
  *header = (Elf64_Ehdr){0};
  memcpy(header, bytes, MIN(size, sizeof *header));
  if (memcmp(header->e_ident, ELFMAG, MIN(size, SELFMAG)) != 0)
    return ELF_HEADER_NOT_ELF;
  if (size < ELF_IDENTITY_BYTES)
    return ELF_HEADER_TRUNCATED;
  unsigned encoding = header->e_ident[EI_DATA] == ELFDATA2LSB ? ELFDATA2LSB : ELFDATA2MSB;
  Elf_Data data = {header, ELF_T_EHDR, EV_CURRENT, .d_size = sizeof *header};
  if (!elf64_xlatetom(&data, &data, encoding))
    return ELF_HEADER_CORRUPT;
  if (encoding != ELFDATA2LSB || header->e_ident[EI_CLASS] != ELFCLASS64)
    return ELF_HEADER_FOREIGN;
  if (size < sizeof *header)
    return ELF_HEADER_TRUNCATED;
  bool has_segments = header->e_phnum && header->e_phentsize == sizeof(Elf64_Phdr) &&
                      header->e_phoff >= sizeof *header;
  return has_segments ? ELF_HEADER_SOUND : ELF_HEADER_CORRUPT;
}

#include "runtime/lib/elf/reader.h"

#include <string.h>

#include "runtime/lib/sys/peek.h"

bool shstk_elf_read(const struct elf *elf, uint64_t position, void *to, size_t size) {
  switch (elf->source) {
  case ELF_IN_MEMORY:
    memcpy(to, (const void *)position, size);
    return true;
  case ELF_IN_UNSURE_MEMORY:
    return shstk_peek(to, position, size);
  case ELF_IN_BUFFER:
    if (position > elf->size || size > elf->size - position)
      return false;
    memcpy(to, elf->bytes + position, size);
    return true;
  default:
    memset(to, 0, size); /* Checkers cannot see a bare system call fill it. */
    return SYSCALL(SYS_pread64, elf->descriptor, to, size, position) == (long)size;
  }
}

/* Each logged trace reads headers, so for the usual source the copy is inlined. */
static inline bool read_part(const struct elf *elf, uint64_t position, void *to, size_t size) {
  if (elf->source != ELF_IN_MEMORY)
    return shstk_elf_read(elf, position, to, size);
  memcpy(to, (const void *)position, size);
  return true;
}

enum elf_header shstk_elf_open(struct elf *elf, uint64_t position, Elf64_Ehdr *header) {
  bool whole = read_part(elf, position, header, sizeof *header);
  if ((!whole && !shstk_elf_read(elf, position, header->e_ident, SELFMAG)) ||
      memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
    return ELF_HEADER_ABSENT;
  if (!whole)
    return ELF_HEADER_TRUNCATED;
  if (header->e_phentsize != sizeof(Elf64_Phdr))
    return ELF_HEADER_UNSUPPORTED;
  elf->segments = position + header->e_phoff;
  elf->segment_count = header->e_phnum;
  /* Tools that edit a file may move the headers out of its first page, even out of its mapping. */
  if (elf->source == ELF_IN_MEMORY &&
      header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > PAGE_BYTES)
    elf->source = ELF_IN_UNSURE_MEMORY;
  return ELF_HEADER_READ;
}

bool shstk_elf_next_segment(const struct elf *elf, unsigned *index, uint32_t type, uint32_t flags,
                            Elf64_Phdr *segment) {
  const uint64_t first = elf->segments;
  const unsigned count = elf->segment_count;
  for (unsigned at = *index; at < count; at++) {
    if (!read_part(elf, first + at * sizeof *segment, segment, sizeof *segment))
      return false;
    if (segment->p_type == type && (segment->p_flags & flags) == flags) {
      *index = at + 1;
      return true;
    }
  }
  return false;
}

bool shstk_elf_holds(const struct elf *elf, uintptr_t address) {
  Elf64_Phdr segment;
  for (unsigned index = 0; shstk_elf_next_segment(elf, &index, PT_LOAD, 0, &segment);)
    if (address - (elf->bias + segment.p_vaddr) < segment.p_memsz)
      return true;
  return false;
}

static bool find_note_in(const struct elf *elf, const Elf64_Phdr *segment, const char *owner,
                         uint32_t type, struct elf_note *note) {
  bool loaded = elf->source == ELF_IN_MEMORY || elf->source == ELF_IN_UNSURE_MEMORY;
  uint64_t start = loaded ? elf->bias + segment->p_vaddr : segment->p_offset;
  /* mold puts notes that are padded to 4 bytes in a segment that is aligned to 8. GNU's properties,
   * which ask for 8, read the same either way. */
  const size_t padding = 3;
  struct {
    Elf64_Nhdr header;
    char owner[8];
  } head;
  size_t owner_size = strlen(owner) + 1, head_size = sizeof head.header + owner_size;
  for (uint64_t at = 0;
       at + head_size <= segment->p_filesz && read_part(elf, start + at, &head, head_size);) {
    size_t size = head.header.n_descsz;
    uint64_t content = (at + sizeof head.header + head.header.n_namesz + padding) & ~padding;
    if (head.header.n_type == type && head.header.n_namesz == owner_size &&
        memcmp(head.owner, owner, owner_size) == 0 && content + size <= segment->p_filesz) {
      *note = (struct elf_note){start + content, size, segment->p_align};
      return true;
    }
    at = (content + size + padding) & ~padding;
  }
  return false;
}

bool shstk_elf_find_note(const struct elf *elf, const char *owner, uint32_t type,
                         struct elf_note *note) {
  Elf64_Phdr segment;
  for (unsigned index = 0; shstk_elf_next_segment(elf, &index, PT_NOTE, 0, &segment);)
    if (find_note_in(elf, &segment, owner, type, note))
      return true;
  return false;
}

#include "runtime/run/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int map(struct file *file, int descriptor) {
  struct stat status;
  if (fstat(descriptor, &status) != 0)
    return -errno;
  if (!S_ISREG(status.st_mode))
    return -EACCES;
  if (status.st_size == 0)
    return 0;
  void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (bytes == MAP_FAILED)
    return -errno;
  *file = (struct file){bytes, (size_t)status.st_size};
  return 0;
}

int file_open(struct file *file, const char *path) {
  *file = (struct file){"", 0};
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0)
    return -errno;
  int result = map(file, descriptor);
  close(descriptor);
  return result;
}

void file_close(struct file *file) {
  if (file->size)
    munmap((void *)file->bytes, file->size);
  *file = (struct file){"", 0};
}

bool file_read(const struct file *file, uint64_t offset, void *to, size_t size) {
  if (offset > file->size || size > file->size - offset)
    return false;
  memcpy(to, file->bytes + offset, size);
  return true;
}

const char *file_string(const struct file *file, uint64_t offset) {
  bool ends = offset < file->size && memchr(file->bytes + offset, '\0', file->size - offset);
  return ends ? file->bytes + offset : NULL;
}

enum elf_kind elf_kind(const struct file *file) {
  Elf64_Ehdr header;
  if (file->size < SELFMAG || memcmp(file->bytes, ELFMAG, SELFMAG) != 0)
    return ELF_NONE;
  if (!file_read(file, 0, &header, sizeof header))
    return ELF_DAMAGED;
  if (header.e_machine != EM_X86_64 && header.e_machine != EM_386)
    return ELF_FOREIGN;
  if (header.e_ident[EI_CLASS] == ELFCLASS32)
    return ELF_32_BIT;
  bool whole = header.e_phentsize == sizeof(Elf64_Phdr) && header.e_phoff <= file->size &&
               header.e_phnum * sizeof(Elf64_Phdr) <= file->size - header.e_phoff;
  return whole && (header.e_type == ET_EXEC || header.e_type == ET_DYN) ? ELF_NATIVE : ELF_DAMAGED;
}

/* Advances `*index` past the next segment of a type, and copies its header. */
static bool next_segment(const struct file *file, uint32_t type, size_t *index,
                         Elf64_Phdr *segment) {
  Elf64_Ehdr header;
  if (!file_read(file, 0, &header, sizeof header))
    return false;
  while (*index < header.e_phnum &&
         file_read(file, header.e_phoff + (*index)++ * sizeof *segment, segment, sizeof *segment))
    if (segment->p_type == type)
      return true;
  return false;
}

const char *elf_interpreter(const struct file *file) {
  Elf64_Phdr segment;
  return next_segment(file, PT_INTERP, &(size_t){0}, &segment) ? file_string(file, segment.p_offset)
                                                               : NULL;
}

static bool dynamic_value(const struct file *file, int64_t tag, size_t occurrence,
                          uint64_t *value) {
  Elf64_Phdr segment;
  if (!next_segment(file, PT_DYNAMIC, &(size_t){0}, &segment))
    return false;
  Elf64_Dyn entry;
  for (uint64_t at = 0; at < segment.p_filesz; at += sizeof entry) {
    if (!file_read(file, segment.p_offset + at, &entry, sizeof entry) || entry.d_tag == DT_NULL)
      break;
    if (entry.d_tag == tag && occurrence-- == 0) {
      *value = entry.d_un.d_val;
      return true;
    }
  }
  return false;
}

const char *elf_dynamic_string(const struct file *file, int64_t tag, size_t occurrence) {
  uint64_t table, position;
  if (!dynamic_value(file, tag, occurrence, &position) ||
      !dynamic_value(file, DT_STRTAB, 0, &table))
    return NULL;
  Elf64_Phdr segment;
  for (size_t index = 0; next_segment(file, PT_LOAD, &index, &segment);)
    if (table - segment.p_vaddr < segment.p_filesz)
      return file_string(file, table - segment.p_vaddr + segment.p_offset + position);
  return NULL;
}

static uint64_t padded(uint64_t size) {
  return (size + 7) & ~(uint64_t)7;
}

static bool properties_have_mark(const struct file *file, uint64_t at, uint64_t end) {
  struct {
    uint32_t type, size, value;
  } property;
  for (; at < end && file_read(file, at, &property, sizeof property);
       at += 2 * sizeof(uint32_t) + padded(property.size))
    if (property.type == GNU_PROPERTY_X86_FEATURE_1_AND)
      return property.value & GNU_PROPERTY_X86_FEATURE_1_SHSTK;
  return false;
}

bool elf_has_shstk_mark(const struct file *file) {
  Elf64_Phdr segment;
  for (size_t index = 0; next_segment(file, PT_NOTE, &index, &segment);) {
    Elf64_Nhdr note;
    uint64_t at = segment.p_offset;
    while (segment.p_align == 8 && at - segment.p_offset < segment.p_filesz &&
           file_read(file, at, &note, sizeof note)) {
      at += padded(sizeof note + note.n_namesz);
      if (note.n_type == NT_GNU_PROPERTY_TYPE_0)
        return properties_have_mark(file, at, at + note.n_descsz);
      at += padded(note.n_descsz);
    }
  }
  return false;
}

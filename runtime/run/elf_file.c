#include "runtime/run/elf_file.h"
#include "common/text.h"
#include "runtime/lib/arch/arch.h"
#include "runtime/lib/elf/reader.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_open(struct file *file, const char *path) {
  *file = (struct file){"", 0};
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0)
    return false;
  struct stat status;
  bool is_regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  size_t size = is_regular ? (size_t)status.st_size : 0;
  const char *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : "";
  close(descriptor);
  if (bytes != MAP_FAILED)
    *file = (struct file){bytes, size};
  return is_regular && bytes != MAP_FAILED;
}

static struct elf reader_of(const struct file *file) {
  return (struct elf){ELF_IN_BUFFER, .bytes = file->bytes, .size = file->size};
}

bool file_read(const struct file *file, uint64_t offset, void *to, size_t size) {
  struct elf reader = reader_of(file);
  return shstk_elf_read(&reader, offset, to, size);
}

const char *file_string(const struct file *file, uint64_t offset) {
  bool ends = offset < file->size && memchr(file->bytes + offset, '\0', file->size - offset);
  return ends ? file->bytes + offset : NULL;
}

enum elf_kind elf_kind(const struct file *file) {
  struct elf elf = reader_of(file);
  Elf64_Ehdr header;
  enum elf_header found = shstk_elf_open(&elf, 0, &header);
  if (found == ELF_HEADER_ABSENT)
    return ELF_NONE;
  if (found == ELF_HEADER_TRUNCATED)
    return ELF_DAMAGED;
  if (header.e_machine != arch_facts.elf_machine &&
      header.e_machine != arch_facts.elf_machine_32_bit)
    return ELF_FOREIGN;
  if (header.e_ident[EI_CLASS] == ELFCLASS32)
    return ELF_32_BIT;
  bool whole = found == ELF_HEADER_READ && elf.segments <= file->size &&
               elf.segment_count * sizeof(Elf64_Phdr) <= file->size - elf.segments;
  return whole && (header.e_type == ET_EXEC || header.e_type == ET_DYN) ? ELF_NATIVE : ELF_DAMAGED;
}

/* It has no segments if the file has no sound header. */
static struct elf opened(const struct file *file) {
  struct elf elf = reader_of(file);
  shstk_elf_open(&elf, 0, &(Elf64_Ehdr){0});
  return elf;
}

/* As much of `size` bytes from `offset` as the file has. */
static struct file part_of(const struct file *file, uint64_t offset, uint64_t size) {
  if (offset >= file->size)
    return (struct file){"", 0};
  size_t left = file->size - offset;
  return (struct file){file->bytes + offset, size < left ? size : left};
}

/* From an address to the end of its segment. It is empty if the file has nothing there. */
static struct file content_at(const struct file *file, uint64_t address) {
  struct elf elf = opened(file);
  Elf64_Phdr segment;
  for (unsigned index = 0; shstk_elf_next_segment(&elf, &index, PT_LOAD, 0, &segment);) {
    struct file content = part_of(file, segment.p_offset, segment.p_filesz);
    if (address - segment.p_vaddr < content.size)
      return part_of(&content, address - segment.p_vaddr, UINT64_MAX);
  }
  return (struct file){"", 0};
}

static bool read_section(const struct file *file, const Elf64_Ehdr *header, unsigned index,
                         Elf64_Shdr *section) {
  return index < header->e_shnum &&
         file_read(file, header->e_shoff + index * sizeof *section, section, sizeof *section);
}

bool elf_next_section(const struct file *file, const char *prefix, unsigned *index,
                      struct file *content) {
  Elf64_Ehdr header;
  Elf64_Shdr names, section;
  if (!file_read(file, 0, &header, sizeof header) ||
      !read_section(file, &header, header.e_shstrndx, &names))
    return false;
  while (read_section(file, &header, (*index)++, &section)) {
    if (starts_with(file_string(file, names.sh_offset + section.sh_name) ?: "", prefix)) {
      *content = part_of(file, section.sh_offset, section.sh_size);
      return true;
    }
  }
  return false;
}

bool elf_has_note(const struct file *file, const char *owner, uint32_t type) {
  struct elf elf = opened(file);
  return shstk_elf_find_note(&elf, owner, type, &(struct elf_note){0});
}

struct file elf_segment(const struct file *file, uint32_t type) {
  struct elf elf = opened(file);
  Elf64_Phdr segment;
  bool found = shstk_elf_next_segment(&elf, &(unsigned){0}, type, 0, &segment);
  return found ? part_of(file, segment.p_offset, segment.p_filesz) : (struct file){"", 0};
}

const char *elf_interpreter(const struct file *file) {
  struct file name = elf_segment(file, PT_INTERP);
  return file_string(&name, 0);
}

static bool dynamic_value(const struct file *file, int64_t tag, size_t occurrence,
                          uint64_t *value) {
  struct file table = elf_segment(file, PT_DYNAMIC);
  Elf64_Dyn entry;
  for (size_t at = 0; file_read(&table, at, &entry, sizeof entry) && entry.d_tag;
       at += sizeof entry) {
    if (entry.d_tag == tag && occurrence-- == 0) {
      *value = entry.d_un.d_val;
      return true;
    }
  }
  return false;
}

static struct file dynamic_content(const struct file *file, int64_t tag) {
  uint64_t address;
  return dynamic_value(file, tag, 0, &address) ? content_at(file, address) : (struct file){"", 0};
}

const char *elf_dynamic_string(const struct file *file, int64_t tag, size_t occurrence) {
  struct file strings = dynamic_content(file, DT_STRTAB);
  uint64_t position;
  return dynamic_value(file, tag, occurrence, &position) ? file_string(&strings, position) : NULL;
}

bool elf_is_library(const struct file *file) {
  uint64_t flags;
  bool is_pie = dynamic_value(file, DT_FLAGS_1, 0, &flags) && flags & DF_1_PIE;
  return !is_pie && !elf_interpreter(file) && dynamic_content(file, DT_STRTAB).size > 0;
}

/* The table that two tags of the dynamic section give, or an empty one. */
static struct file dynamic_table(const struct file *file, int64_t address_tag, int64_t size_tag) {
  struct file content = dynamic_content(file, address_tag);
  uint64_t size;
  return part_of(&content, 0, dynamic_value(file, size_tag, 0, &size) ? size : 0);
}

static bool relocations_import(const struct file *file, struct file table, const char *name) {
  struct file symbols = dynamic_content(file, DT_SYMTAB),
              strings = dynamic_content(file, DT_STRTAB);
  Elf64_Rela relocation;
  for (size_t at = 0; file_read(&table, at, &relocation, sizeof relocation);
       at += sizeof relocation) {
    Elf64_Sym symbol;
    if (file_read(&symbols, ELF64_R_SYM(relocation.r_info) * sizeof symbol, &symbol,
                  sizeof symbol) &&
        symbol.st_shndx == SHN_UNDEF &&
        strcmp(file_string(&strings, symbol.st_name) ?: "", name) == 0)
      return true;
  }
  return false;
}

/* The dynamic section gives no count of symbols, so they are reached by their uses. */
bool elf_imports(const struct file *file, const char *name) {
  return relocations_import(file, dynamic_table(file, DT_RELA, DT_RELASZ), name) ||
         relocations_import(file, dynamic_table(file, DT_JMPREL, DT_PLTRELSZ), name);
}

static bool properties_declare_shadow_stack(const struct file *file, uint64_t at, uint64_t end) {
  struct {
    uint32_t type, size, value;
  } property;
  for (; at < end && file_read(file, at, &property, sizeof property);
       at += 2 * sizeof(uint32_t) + roundup((uint64_t)property.size, 8))
    if (property.type == arch_facts.property_type)
      return property.value & arch_facts.property_bit;
  return false;
}

/* The loader passes over properties that are not aligned to 8 bytes. */
bool elf_declares_shadow_stack(const struct file *file) {
  struct elf elf = opened(file);
  struct elf_note note;
  return shstk_elf_find_note(&elf, ELF_NOTE_GNU, NT_GNU_PROPERTY_TYPE_0, &note) &&
         note.alignment == 8 &&
         properties_declare_shadow_stack(file, note.position, note.position + note.size);
}

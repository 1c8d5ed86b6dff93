#include "symbolize/elf/placed_object.h"

#include "symbolize/arch/machines.h"

#include <string.h>

struct object {
  unsigned char *bytes;
  size_t size;
  Elf64_Ehdr header;
  size_t work_left; // in bytes of tables, which a corrupt file may list many times
};

bool placed_object_has_sections(const Elf64_Ehdr *header, size_t size) {
  return size >= sizeof *header && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
         header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_shentsize == sizeof(Elf64_Shdr) &&
         header->e_shoff <= size &&
         header->e_shnum <= (size - header->e_shoff) / sizeof(Elf64_Shdr);
}

static unsigned char *header_of(const struct object *object, size_t index) {
  return object->bytes + object->header.e_shoff + index * sizeof(Elf64_Shdr);
}

// It is blank where there is no such section.
static Elf64_Shdr read_section(const struct object *object, size_t index) {
  Elf64_Shdr section = {0};
  if (index < object->header.e_shnum)
    memcpy(&section, header_of(object, index), sizeof section);
  return section;
}

// NULL unless all these bytes lie in the section, and that in the file.
static unsigned char *bytes_in(const struct object *object, const Elf64_Shdr *section,
                               uint64_t offset, size_t size) {
  bool fits = section->sh_offset <= object->size &&
              section->sh_size <= object->size - section->sh_offset && offset <= section->sh_size &&
              size <= section->sh_size - offset;
  return fits ? object->bytes + section->sh_offset + offset : NULL;
}

// Debug information refers to its own sections by offsets, wherever they were placed.
static void place_symbols(const struct object *object, const Elf64_Shdr *table) {
  Elf64_Sym symbol;
  unsigned char *at;
  for (size_t i = 0; (at = bytes_in(object, table, i * sizeof symbol, sizeof symbol)); i++) {
    memcpy(&symbol, at, sizeof symbol);
    Elf64_Shdr section = read_section(object, symbol.st_shndx);
    symbol.st_value += section.sh_flags & SHF_ALLOC ? section.sh_addr : 0;
    memcpy(at, &symbol, sizeof symbol);
  }
}

static bool relocate(const struct object *object, const Elf64_Shdr *table) {
  Elf64_Shdr symbols = read_section(object, table->sh_link);
  Elf64_Shdr section = read_section(object, table->sh_info);
  Elf64_Rela item;
  Elf64_Sym symbol;
  const unsigned char *at;
  if (section.sh_flags & (SHF_EXECINSTR | SHF_WRITE))
    return true; // only CFI and debug information are read
  for (size_t i = 0; (at = bytes_in(object, table, i * sizeof item, sizeof item)); i++) {
    memcpy(&item, at, sizeof item);
    const struct data_relocation *kind =
        machine_data_relocation(object->header.e_machine, (uint32_t)ELF64_R_TYPE(item.r_info));
    if (!kind)
      continue;
    at = bytes_in(object, &symbols, ELF64_R_SYM(item.r_info) * sizeof symbol, sizeof symbol);
    unsigned char *place = bytes_in(object, &section, item.r_offset, kind->size);
    if (!at || !place)
      return false;
    memcpy(&symbol, at, sizeof symbol);
    uint64_t value = symbol.st_value + (uint64_t)item.r_addend -
                     (kind->is_relative ? section.sh_addr + item.r_offset : 0);
    memcpy(place, &value, kind->size);
  }
  return true;
}

static bool link_tables(struct object *object, uint32_t type) {
  for (size_t i = 0; i < object->header.e_shnum; i++) {
    Elf64_Shdr table = read_section(object, i);
    if (table.sh_type != type)
      continue;
    if (table.sh_size > object->work_left)
      return false;
    object->work_left -= table.sh_size;
    if (type == SHT_SYMTAB)
      place_symbols(object, &table);
    else if (!relocate(object, &table))
      return false;
  }
  return true;
}

bool placed_object_link(void *image, size_t size) {
  struct object object = {image, size, .work_left = size};
  memcpy(&object.header, image, size < sizeof object.header ? 0 : sizeof object.header);
  if (!placed_object_has_sections(&object.header, size))
    return false;
  if (object.header.e_type == ET_REL &&
      !(link_tables(&object, SHT_SYMTAB) && link_tables(&object, SHT_RELA)))
    return false;
  // Code without contents would make it a debug file, whose .eh_frame does not count.
  for (size_t i = 0; i < object.header.e_shnum; i++) {
    Elf64_Shdr section = read_section(&object, i);
    if (section.sh_flags & SHF_EXECINSTR)
      section.sh_type = SHT_PROGBITS;
    memcpy(header_of(&object, i), &section, sizeof section);
  }
  object.header.e_type = ET_EXEC;
  memcpy(image, &object.header, sizeof object.header);
  return true;
}

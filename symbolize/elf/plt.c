#include "symbolize/elf/plt.h"

#include "common/array.h"
#include "symbolize/arch/machines.h"

struct plt_reader {
  const struct binary *binary;
  const struct machine_table *machine;
  struct plt_stub *stubs;
  size_t count;
  struct range_map slots; // from the address of a GOT slot to the stub that jumps through it
};

static bool is_plt(const struct binary_section *section) {
  static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".plt.bnd", ".iplt"};
  ARRAY_FOR_EACH (name, names, ARRAY_LENGTH(names))
    if (strcmp(section->name, *name) == 0)
      return true;
  return false;
}

void plt_index_sections(const struct binary *binary, struct range_map *map) {
  for (struct binary_section section = {0}; binary_next_section(binary, &section);) {
    const GElf_Shdr *header = &section.header;
    if (is_plt(&section))
      range_map_add(map, header->sh_addr, header->sh_addr + header->sh_size, 0);
  }
  range_map_sort(map);
}

static uint64_t got_address(const struct binary *binary) {
  uint64_t address = 0;
  for (struct binary_section section = {0}; binary_next_section(binary, &section);) {
    if (strcmp(section.name, ".got.plt") == 0)
      return section.header.sh_addr;
    if (strcmp(section.name, ".got") == 0)
      address = section.header.sh_addr;
  }
  return address;
}

static void find_stubs(struct plt_reader *reader, const struct binary_section *section,
                       uint64_t got) {
  for (size_t offset = 0, size; offset < section->contents.size;
       offset += size ?: reader->machine->stub_alignment) {
    uint64_t address = section->header.sh_addr + offset, slot;
    size = reader->machine->decode_stub(span_from(section->contents, offset), address, got, &slot);
    struct plt_stub *stub = size ? ARRAY_APPEND(reader->stubs, reader->count) : NULL;
    if (stub) {
      *stub = (struct plt_stub){.address = address, .size = size};
      range_map_add(&reader->slots, slot, slot + 1, reader->count - 1);
    }
  }
}

// Without addends, as in SHT_REL, each reads as 0.
static bool read_relocation(Elf_Data *data, int index, GElf_Rela *relocation) {
  if (data->d_type == ELF_T_RELA)
    return gelf_getrela(data, index, relocation) != NULL;
  GElf_Rel plain;
  if (!gelf_getrel(data, index, &plain))
    return false;
  *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
  return true;
}

static const char *symbol_name(const struct binary *binary, size_t table_index, uint64_t index) {
  Elf_Scn *table = elf_getscn(binary->elf, table_index);
  GElf_Shdr header;
  GElf_Sym symbol;
  if (!gelf_getshdr(table, &header) ||
      !gelf_getsym(elf_getdata(table, NULL), (int)index, &symbol) || !symbol.st_name)
    return NULL;
  return elf_strptr(binary->elf, header.sh_link, symbol.st_name);
}

static bool has_dynamic_relocations(const struct binary_section *section) {
  const GElf_Shdr *header = &section->header;
  return (header->sh_flags & SHF_ALLOC) &&
         (header->sh_type == SHT_RELA || header->sh_type == SHT_REL);
}

const char *plt_slot_symbol(const struct binary *binary, uint64_t slot) {
  const struct machine_table *machine = machine_for(binary->header.e_machine);
  for (struct binary_section section = {0}; binary_next_section(binary, &section);) {
    Elf_Data *data = has_dynamic_relocations(&section) ? elf_getdata(section.handle, NULL) : NULL;
    GElf_Rela relocation;
    for (int i = 0; data && read_relocation(data, i, &relocation); i++) {
      uint64_t type = GELF_R_TYPE(relocation.r_info);
      if (relocation.r_offset == slot && (type == machine->jump_slot || type == machine->glob_dat))
        return symbol_name(binary, section.header.sh_link, GELF_R_SYM(relocation.r_info));
    }
  }
  return NULL;
}

static void find_targets(struct plt_reader *reader, const struct binary_section *relocations) {
  const struct machine_table *machine = reader->machine;
  Elf_Data *data = elf_getdata(relocations->handle, NULL);
  GElf_Rela relocation;
  for (int i = 0; data && read_relocation(data, i, &relocation); i++) {
    uint64_t type = GELF_R_TYPE(relocation.r_info), slot = relocation.r_offset;
    if (type != machine->jump_slot && type != machine->glob_dat && type != machine->irelative)
      continue;
    const struct range_entry *user = range_map_find(&reader->slots, slot);
    if (!user)
      continue;
    struct plt_stub *stub = &reader->stubs[user->value];
    if (type == machine->irelative)
      stub->resolver = (uint64_t)relocation.r_addend;
    else
      stub->target =
          symbol_name(reader->binary, relocations->header.sh_link, GELF_R_SYM(relocation.r_info));
  }
}

size_t plt_read_stubs(const struct binary *binary, struct plt_stub **stubs) {
  struct plt_reader reader = {binary, .machine = machine_for(binary->header.e_machine)};
  uint64_t got = got_address(binary);
  for (struct binary_section section = {0}; binary_next_section(binary, &section);)
    if (reader.machine->decode_stub && is_plt(&section))
      find_stubs(&reader, &section, got);
  range_map_sort(&reader.slots);

  for (struct binary_section section = {0}; binary_next_section(binary, &section);)
    if (reader.count && has_dynamic_relocations(&section))
      find_targets(&reader, &section);
  range_map_free(&reader.slots);

  size_t known = 0;
  ARRAY_FOR_EACH (stub, reader.stubs, reader.count)
    if (stub->target || stub->resolver)
      reader.stubs[known++] = *stub;
  *stubs = reader.stubs;
  return known;
}

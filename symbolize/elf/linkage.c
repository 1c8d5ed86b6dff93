#include "symbolize/elf/linkage.h"

#include "common/text.h"
#include "symbolize/arch/machines.h"
#include "symbolize/elf/dynamic.h"

enum {
  VERSION_INDEX_MASK = 0x7fff, // the other bit hides a version that is not the default
  MAX_VERSIONS = 1 << 10,
};

static bool read_at(struct span table, uint64_t offset, void *item, size_t size) {
  struct span bytes = span_slice(table, offset, size);
  if (!bytes.overrun)
    memcpy(item, bytes.bytes, size);
  return !bytes.overrun;
}

#define READ_AT(table, offset, item) read_at(table, offset, item, sizeof *(item))

static const char *string_at(const struct binary *binary, uint64_t offset) {
  return span_string_at(binary_dynamic_table(binary, DT_STRTAB), offset);
}

static const char *defined_version(const struct binary *binary, unsigned index) {
  struct span table = binary_dynamic_table(binary, DT_VERDEF);
  Elf64_Verdef version;
  Elf64_Verdaux name;
  for (int i = 0; i < MAX_VERSIONS && READ_AT(table, 0, &version); i++) {
    if (version.vd_ndx == index && READ_AT(table, version.vd_aux, &name))
      return string_at(binary, name.vda_name);
    table = version.vd_next ? span_from(table, version.vd_next) : (struct span){0};
  }
  return NULL;
}

static const char *needed_version(const struct binary *binary, unsigned index) {
  struct span table = binary_dynamic_table(binary, DT_VERNEED);
  Elf64_Verneed library;
  Elf64_Vernaux version;
  for (int seen = 0; seen++ < MAX_VERSIONS && READ_AT(table, 0, &library);) {
    uint64_t at = library.vn_aux;
    for (int i = 0; i < library.vn_cnt && seen++ < MAX_VERSIONS && READ_AT(table, at, &version);
         i++, at += version.vna_next)
      if ((version.vna_other & VERSION_INDEX_MASK) == index)
        return string_at(binary, version.vna_name);
    table = library.vn_next ? span_from(table, library.vn_next) : (struct span){0};
  }
  return NULL;
}

// NULL for a symbol that has none.
static const char *version_of(const struct binary *binary, uint64_t symbol) {
  Elf64_Versym index = 0;
  READ_AT(binary_dynamic_table(binary, DT_VERSYM), symbol * sizeof index, &index);
  index &= VERSION_INDEX_MASK;
  if (index <= VER_NDX_GLOBAL)
    return NULL;
  return defined_version(binary, index) ?: needed_version(binary, index);
}

static bool read_symbol(const struct binary *binary, uint64_t index, Elf64_Sym *symbol) {
  return READ_AT(binary_dynamic_table(binary, DT_SYMTAB), index * sizeof *symbol, symbol);
}

// 0 if no relocation from `first` on fills the slot.
static uint64_t symbol_for_slot(const struct binary *binary, uint64_t table_tag, uint64_t size_tag,
                                uint64_t first, uint64_t slot) {
  const struct machine_table *machine = machine_for(binary->header.e_machine);
  struct span table = span_slice(binary_dynamic_table(binary, table_tag), 0,
                                 binary_dynamic_value(binary, size_tag));
  Elf64_Rela item;
  for (uint64_t at = first * sizeof item; READ_AT(table, at, &item); at += sizeof item) {
    uint64_t type = ELF64_R_TYPE(item.r_info);
    if (item.r_offset == slot && (type == machine->jump_slot || type == machine->glob_dat))
      return item.r_addend ? 0 : ELF64_R_SYM(item.r_info);
  }
  return 0;
}

bool binary_slot_name(const struct binary *binary, uint64_t slot, struct linked_name *name) {
  uint64_t relative_count = binary_dynamic_value(binary, DT_RELACOUNT); // those come first
  uint64_t index = symbol_for_slot(binary, DT_JMPREL, DT_PLTRELSZ, 0, slot)
                       ?: symbol_for_slot(binary, DT_RELA, DT_RELASZ, relative_count, slot);
  Elf64_Sym symbol;
  if (!index || !read_symbol(binary, index, &symbol))
    return false;
  *name = (struct linked_name){string_at(binary, symbol.st_name), version_of(binary, index)};
  return name->name != NULL;
}

struct export_search {
  const struct binary *binary;
  const struct linked_name *wanted;
  enum export_kind kind;
  uint64_t address;
};

static void consider(struct export_search *search, uint64_t index) {
  Elf64_Sym symbol;
  if (!read_symbol(search->binary, index, &symbol) || symbol.st_shndx == SHN_UNDEF ||
      ELF64_ST_BIND(symbol.st_info) == STB_LOCAL ||
      !strings_equal(string_at(search->binary, symbol.st_name), search->wanted->name))
    return;
  const char *version = version_of(search->binary, index);
  if (version && search->wanted->version && strcmp(version, search->wanted->version) != 0)
    return;
  bool is_only =
      !search->kind || (search->kind == EXPORT_FUNCTION && search->address == symbol.st_value);
  search->kind =
      is_only && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC ? EXPORT_FUNCTION : EXPORT_UNKNOWN;
  search->address = symbol.st_value;
}

// The table has a header, a Bloom filter, the buckets, and then a hash for each symbol, in which
// the lowest bit ends a bucket.
static void search_gnu_table(struct export_search *search, struct span table) {
  uint32_t hash = elf_gnu_hash(search->wanted->name), index = 0, link = 0;
  uint64_t bucket_count = span_integer(&table, 4), first = span_integer(&table, 4);
  uint64_t filter_words = span_integer(&table, 4);
  span_take(&table, 4 + filter_words * sizeof(uint64_t));
  struct span buckets = span_take(&table, bucket_count * sizeof index);
  if (bucket_count)
    READ_AT(buckets, hash % bucket_count * sizeof index, &index);
  for (; index && index >= first && !(link & 1) && READ_AT(table, (index - first) * 4, &link);
       index++)
    if ((link | 1) == (hash | 1))
      consider(search, index);
}

static void search_sysv_table(struct export_search *search, struct span table) {
  uint32_t index = 0;
  uint64_t bucket_count = span_integer(&table, 4), left = span_integer(&table, 4);
  struct span buckets = span_take(&table, bucket_count * sizeof index);
  table = span_slice(table, 0, left * sizeof index);
  if (bucket_count)
    READ_AT(buckets, elf_hash(search->wanted->name) % bucket_count * sizeof index, &index);
  while (index && left--) {
    consider(search, index);
    if (!READ_AT(table, index * sizeof index, &index))
      break;
  }
}

enum export_kind binary_find_export(const struct binary *binary, const struct linked_name *name,
                                    uint64_t *address) {
  struct export_search search = {.binary = binary, .wanted = name};
  struct span gnu = binary_dynamic_table(binary, DT_GNU_HASH);
  struct span sysv = binary_dynamic_table(binary, DT_HASH);
  if (gnu.size)
    search_gnu_table(&search, gnu);
  else if (sysv.size)
    search_sysv_table(&search, sysv);
  else if (binary_dynamic_value(binary, DT_SYMTAB))
    return EXPORT_UNKNOWN; // as where patchelf has moved the tables to a writable segment
  *address = search.address;
  bool has_tables =
      binary_dynamic_table(binary, DT_STRTAB).size && binary_dynamic_table(binary, DT_SYMTAB).size;
  return has_tables || !(gnu.size || sysv.size) ? search.kind : EXPORT_UNKNOWN;
}

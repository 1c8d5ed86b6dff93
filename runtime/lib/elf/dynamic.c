#include "runtime/lib/elf/dynamic.h"

/* Nothing gives the number of symbols, but the last is the one that ends the last chain. */
static size_t count_by_gnu_hash(const uint32_t *table) {
  uint32_t bucket_count = table[0], first_hashed = table[1], last = 0;
  const uint32_t *buckets = table + 4 + 2 * (size_t)table[2], *chains = buckets + bucket_count;
  for (uint32_t i = 0; i < bucket_count; i++)
    last = buckets[i] > last ? buckets[i] : last;
  if (last < first_hashed)
    return first_hashed;
  while (!(chains[last - first_hashed] & 1))
    last++;
  return last + 1;
}

struct dynamic shstk_elf_dynamic(const struct elf *elf) {
  struct dynamic dynamic = {.elf = *elf};
  Elf64_Phdr segment;
  if (!shstk_elf_next_segment(elf, &(unsigned){0}, PT_DYNAMIC, 0, &segment))
    return dynamic;
  for (const Elf64_Dyn *entry = (const void *)(elf->bias + segment.p_vaddr); entry->d_tag;
       entry++) {
    /* The loader has added the bias to some addresses, where the segment is writable. */
    uintptr_t value = entry->d_un.d_val;
    const void *address = (const void *)(value < elf->bias ? value + elf->bias : value);
    switch (entry->d_tag) {
    case DT_SYMTAB:
      dynamic.symbols = address;
      break;
    case DT_STRTAB:
      dynamic.names = address;
      break;
    case DT_VERSYM:
      dynamic.versions = address;
      break;
    case DT_HASH:
      dynamic.symbol_count = ((const uint32_t *)address)[1];
      break;
    case DT_GNU_HASH:
      dynamic.symbol_count = count_by_gnu_hash(address);
      break;
    case DT_RELA:
      dynamic.of_data.items = address;
      break;
    case DT_RELASZ:
      dynamic.of_data.count = value / sizeof(Elf64_Rela);
      break;
    case DT_JMPREL:
      dynamic.of_calls.items = address;
      break;
    case DT_PLTRELSZ:
      dynamic.of_calls.count = value / sizeof(Elf64_Rela);
      break;
    default:
      break;
    }
  }
  return dynamic;
}

#include "symbolize/elf/dynamic.h"

static size_t word_size(const struct binary *binary) {
  return gelf_fsize(binary->elf, ELF_T_ADDR, 1, EV_CURRENT);
}

uint64_t binary_dynamic_value(const struct binary *binary, uint64_t tag) {
  size_t index = 0, size = word_size(binary);
  GElf_Phdr segment;
  if (!binary_next_segment(binary, PT_DYNAMIC, &index, &segment))
    return 0;
  struct span entries = span_slice(binary->contents, segment.p_offset, segment.p_filesz);
  for (uint64_t found; (found = span_integer(&entries, size)) != DT_NULL;) {
    uint64_t value = span_integer(&entries, size);
    if (found == tag)
      return value;
  }
  return 0;
}

struct span binary_dynamic_table(const struct binary *binary, uint64_t tag) {
  uint64_t address = binary_dynamic_value(binary, tag);
  return address ? binary_constants_at(binary, address) : (struct span){0};
}

// Nothing records the count, but the chain of the last bucket ends with the last symbol.
static uint64_t count_by_gnu_hash(const struct binary *binary, struct span hash) {
  uint64_t bucket_count = span_integer(&hash, 4);
  uint64_t first_hashed = span_integer(&hash, 4);
  uint64_t filter_words = span_integer(&hash, 4);
  span_take(&hash, 4 + filter_words * word_size(binary));
  uint64_t last = 0;
  for (struct span buckets = span_take(&hash, 4 * bucket_count); buckets.size;) {
    uint64_t symbol = span_integer(&buckets, 4);
    last = symbol > last ? symbol : last;
  }
  if (last < first_hashed)
    return first_hashed;
  span_take(&hash, 4 * (last - first_hashed));
  while (hash.size && !(span_integer(&hash, 4) & 1))
    last++;
  return last + 1;
}

Elf_Data *binary_dynamic_symbols(const struct binary *binary, struct span *names) {
  struct span hash = span_from(binary_dynamic_table(binary, DT_HASH), 4);
  uint64_t count = hash.size ? span_integer(&hash, 4)
                             : count_by_gnu_hash(binary, binary_dynamic_table(binary, DT_GNU_HASH));
  struct span symbols = span_slice(binary_dynamic_table(binary, DT_SYMTAB), 0,
                                   gelf_fsize(binary->elf, ELF_T_SYM, count, EV_CURRENT));
  *names = binary_dynamic_table(binary, DT_STRTAB);
  if (!symbols.size)
    return NULL;
  return elf_getdata_rawchunk(binary->elf, symbols.bytes - binary->contents.bytes, symbols.size,
                              ELF_T_SYM);
}

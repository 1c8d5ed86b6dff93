#include "symbolize/elf/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

// A row is two 32-bit offsets from the section: to a function, and to its frame description entry
// (FDE) in .eh_frame.
enum {
  ROW_SIZE = 8
};

struct table {
  uint64_t base;
  struct span rows;
};

// Empty unless it has the one encoding that linkers write.
static struct table open_table(const struct binary *program) {
  static const unsigned char usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                        DW_EH_PE_datarel | DW_EH_PE_sdata4};
  size_t index = 0;
  GElf_Phdr segment;
  if (!binary_next_segment(program, PT_GNU_EH_FRAME, &index, &segment))
    return (struct table){0};
  struct span section = span_slice(program->contents, segment.p_offset, segment.p_filesz);
  struct span header = span_take(&section, sizeof usual + 4);
  if (!header.size || memcmp(header.bytes, usual, sizeof usual) != 0)
    return (struct table){0};
  uint64_t count = span_integer(&section, 4);
  return (struct table){segment.p_vaddr, span_take(&section, ROW_SIZE * count)};
}

static uint64_t take_offset(struct span *span, uint64_t base) {
  return base + (uint64_t)(int32_t)span_integer(span, 4);
}

// How many functions start at or before the address.
static size_t rows_up_to(const struct table *table, uint64_t address) {
  size_t low = 0;
  for (size_t high = table->rows.size / ROW_SIZE; low < high;) {
    size_t middle = low + (high - low) / 2;
    struct span row = span_from(table->rows, ROW_SIZE * middle);
    if (take_offset(&row, table->base) <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

// A value in one of the DW_EH_PE formats, before it is added to any base.
static uint64_t take_encoded(struct span *span, uint8_t encoding) {
  switch (encoding & 0x0f) {
  case DW_EH_PE_absptr:
  case DW_EH_PE_udata8:
  case DW_EH_PE_sdata8:
    return span_integer(span, 8);
  case DW_EH_PE_udata4:
    return span_integer(span, 4);
  case DW_EH_PE_sdata4:
    return take_offset(span, 0);
  default:
    *span = (struct span){.overrun = true};
    return 0;
  }
}

// How the FDEs of this common information entry (CIE) give their addresses. Each letter of the
// augmentation has its own data, in the same order.
static uint8_t address_encoding(const Dwarf_CIE *cie) {
  struct span data = {cie->augmentation_data, cie->augmentation_data_size, false};
  for (const char *letter = cie->augmentation; *letter && !data.overrun; letter++) {
    if (*letter == 'R')
      return data.size ? span_byte(&data) : DW_EH_PE_omit;
    if (*letter == 'L')
      span_byte(&data);
    else if (*letter == 'P')
      take_encoded(&data, span_byte(&data));
  }
  return data.overrun ? DW_EH_PE_omit : DW_EH_PE_absptr;
}

static void index_fde(struct eh_frame_functions *functions, const struct binary_section *section,
                      const Dwarf_FDE *fde, uint8_t encoding) {
  struct span fields = {fde->start, (size_t)(fde->end - fde->start), false};
  uint64_t start = take_encoded(&fields, encoding), size = take_encoded(&fields, encoding);
  if ((encoding & 0xf0) == DW_EH_PE_pcrel)
    start += section->header.sh_addr + (uint64_t)(fde->start - section->contents.bytes);
  else if (encoding & 0xf0)
    return;
  if (!fields.overrun && binary_is_code(functions->program, start))
    range_map_add(&functions->index, start, start + size, 0);
}

static void index_section(struct eh_frame_functions *functions,
                          const struct binary_section *section) {
  const unsigned char *identity = functions->program->header.e_ident;
  Elf_Data *data = elf_rawdata(section->handle, NULL);
  if (!data || data->d_buf != section->contents.bytes)
    return;
  Dwarf_CFI_Entry entry, common;
  for (Dwarf_Off at = 0, next = 0, ignored;
       dwarf_next_cfi(identity, data, true, at, &next, &entry) == 0 && next > at; at = next)
    if (!dwarf_cfi_cie_p(&entry) &&
        dwarf_next_cfi(identity, data, true, entry.fde.CIE_pointer, &ignored, &common) == 0 &&
        dwarf_cfi_cie_p(&common))
      index_fde(functions, section, &entry.fde, address_encoding(&common.cie));
}

static const struct range_map *index_of(struct eh_frame_functions *functions) {
  if (functions->is_indexed)
    return &functions->index;
  functions->is_indexed = true;
  for (struct binary_section section = {0}; binary_next_section(functions->program, &section);) {
    if (section.contents.size && strcmp(section.name, ".eh_frame") == 0) {
      index_section(functions, &section);
      break;
    }
  }
  range_map_sort(&functions->index);
  return &functions->index;
}

uint64_t eh_frame_next_function(struct eh_frame_functions *functions, uint64_t address) {
  struct table table = open_table(functions->program);
  if (!table.rows.size) {
    const struct range_entry *next = range_map_above(index_of(functions), address);
    return next ? next->start : UINT64_MAX;
  }
  struct span row = span_from(table.rows, ROW_SIZE * rows_up_to(&table, address));
  return row.size ? take_offset(&row, table.base) : UINT64_MAX;
}

bool eh_frame_function_range(struct eh_frame_functions *functions, uint64_t address,
                             struct range *range) {
  struct table table = open_table(functions->program);
  if (table.rows.size) {
    size_t count = rows_up_to(&table, address);
    if (!count)
      return false;
    struct span row = span_from(table.rows, ROW_SIZE * (count - 1));
    uint64_t start = take_offset(&row, table.base);
    uint64_t field = take_offset(&row, table.base) + 8; // past the FDE's length and CIE pointer
    struct span fde = binary_constants_at(functions->program, field);
    if (take_offset(&fde, field) == start) { // as in all but the large code model
      *range = (struct range){start, start + span_integer(&fde, 4)};
      return range_holds(*range, address);
    }
  }
  const struct range_entry *found = range_map_find(index_of(functions), address);
  if (found)
    *range = (struct range){found->start, found->end};
  return found != NULL;
}

#include "symbolize/elf/eh_frame_hdr.h"

#include <dwarf.h>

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

uint64_t eh_frame_next_function(const struct binary *program, uint64_t address) {
  struct table table = open_table(program);
  struct span row = span_from(table.rows, ROW_SIZE * rows_up_to(&table, address));
  return row.size ? take_offset(&row, table.base) : UINT64_MAX;
}

bool eh_frame_function_range(const struct binary *program, uint64_t address, struct range *range) {
  struct table table = open_table(program);
  size_t count = rows_up_to(&table, address);
  if (!count)
    return false;
  struct span row = span_from(table.rows, ROW_SIZE * (count - 1));
  uint64_t start = take_offset(&row, table.base);
  uint64_t field = take_offset(&row, table.base) + 8; // past the FDE's length and CIE pointer
  struct span fde = binary_constants_at(program, field);
  bool encoded_as_assumed = take_offset(&fde, field) == start;
  *range = (struct range){start, start + span_integer(&fde, 4)};
  return encoded_as_assumed && range_holds(*range, address);
}

#include "symbolize/dwarf/line_table.h"

#include "symbolize/base/array.h"

#include <dwarf.h>
#include <stdlib.h>

// The rows of one sequence.
struct line_stretch {
  size_t first_row;
  size_t row_count;
};

enum step {
  STEP_NOTHING,
  STEP_ROW,
  STEP_END_OF_SEQUENCE,
};

static enum step run_extended(struct span *program, struct line_row *state) {
  struct span operation = span_take(program, span_uleb128(program));
  uint8_t opcode = span_byte(&operation);
  if (opcode == DW_LNE_set_address)
    state->address = span_integer(&operation, operation.size);
  return opcode == DW_LNE_end_sequence ? STEP_END_OF_SEQUENCE : STEP_NOTHING;
}

static void advance(const struct line_header *header, struct line_row *state, uint64_t count) {
  state->address += count * header->instruction_size;
}

static enum step run_opcode(const struct line_header *header, struct span *program,
                            struct line_row *state) {
  uint8_t opcode = span_byte(program);
  if (opcode >= header->opcode_base) {
    uint8_t special = opcode - header->opcode_base;
    advance(header, state, special / header->line_range);
    state->line += (uint32_t)(header->line_base + special % header->line_range);
    return STEP_ROW;
  }
  switch (opcode) {
  case 0:
    return run_extended(program, state);
  case DW_LNS_copy:
    return STEP_ROW;
  case DW_LNS_advance_pc:
    advance(header, state, span_uleb128(program));
    break;
  case DW_LNS_advance_line:
    state->line += (uint32_t)span_leb128(program, true);
    break;
  case DW_LNS_set_file:
    state->file = (uint32_t)span_uleb128(program);
    break;
  case DW_LNS_const_add_pc:
    advance(header, state, (UINT8_MAX - header->opcode_base) / header->line_range);
    break;
  case DW_LNS_fixed_advance_pc:
    state->address += span_integer(program, 2);
    break;
  default:
    for (unsigned left = header->operand_counts.bytes[opcode - 1]; left > 0; left--)
      span_uleb128(program);
  }
  return STEP_NOTHING;
}

static bool add_sequence(struct line_table *table, size_t first_row, uint64_t end) {
  struct line_stretch *stretch = ARRAY_APPEND(table->stretches, table->stretch_count);
  if (!stretch)
    return false;
  *stretch = (struct line_stretch){first_row, table->row_count - first_row};
  return range_map_add(&table->ranges, table->rows[first_row].address, end,
                       table->stretch_count - 1);
}

static bool read_sequence(struct line_table *table, const struct line_header *header,
                          struct span *program, const struct binary *binary) {
  struct line_row state = {.file = 1, .line = 1};
  size_t first = table->row_count;
  bool ascending = true;
  for (enum step step; (step = run_opcode(header, program, &state)) != STEP_END_OF_SEQUENCE;) {
    if (program->overrun)
      return false;
    if (step != STEP_ROW)
      continue;
    struct line_row *row = table->row_count > first ? &table->rows[table->row_count - 1] : NULL;
    ascending &= !row || row->address <= state.address;
    if (!row || row->address != state.address)
      row = ARRAY_APPEND(table->rows, table->row_count);
    if (!row)
      return false;
    *row = state;
  }
  if (table->row_count > first && ascending && binary_is_code(binary, table->rows[first].address))
    return add_sequence(table, first, state.address);
  table->row_count = first;
  return true;
}

bool line_table_read(struct line_table *table, const struct line_header *header,
                     const struct binary *binary) {
  struct span program = header->program;
  bool sound = true;
  while (sound && program.size)
    sound = read_sequence(table, header, &program, binary);
  range_map_sort(&table->ranges);
  return sound;
}

void line_table_free(struct line_table *table) {
  free(table->rows);
  free(table->stretches);
  range_map_free(&table->ranges);
}

bool line_table_find(const struct line_table *table, uint64_t address, struct line_row *row) {
  const struct range *range = range_map_find(&table->ranges, address);
  if (!range)
    return false;
  const struct line_stretch *stretch = &table->stretches[range->value];
  const struct line_row *rows = table->rows + stretch->first_row;
  for (size_t count = stretch->row_count; count > 1;) {
    size_t half = count / 2;
    rows += rows[half].address <= address ? half : 0;
    count -= half;
  }
  *row = *rows;
  return true;
}

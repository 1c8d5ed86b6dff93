#include "symbolize/dwarf/line_table.h"

#include "common/array.h"

#include <dwarf.h>
#include <stdlib.h>

// Inlined, so that the state stays in registers.
#define HOT_LOOP static inline __attribute__((always_inline))

enum {
  ROWS_BETWEEN_CHECKPOINT = 16
};

struct line_checkpoint {
  struct line_row row;
  size_t next_opcode; // an offset in the program
};

struct line_sequence {
  size_t first_checkpoint;
  size_t checkpoint_count;
};

enum step {
  STEP_NOTHING,
  STEP_ROW,
  STEP_END_OF_SEQUENCE,
};

HOT_LOOP enum step run_extended(struct span *program, struct line_row *state) {
  struct span operation = span_take(program, span_uleb128(program));
  uint8_t opcode = span_byte(&operation);
  if (opcode == DW_LNE_set_address)
    state->address = span_integer(&operation, operation.size);
  return opcode == DW_LNE_end_sequence ? STEP_END_OF_SEQUENCE : STEP_NOTHING;
}

static void advance(const struct line_header *header, struct line_row *state, uint64_t count) {
  state->address += count * header->instruction_size;
}

HOT_LOOP enum step run_opcode(const struct line_header *header, struct span *program,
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
  case DW_LNS_set_column: // the default would do, but these two are very common
    span_uleb128(program);
    break;
  case DW_LNS_negate_stmt:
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

// Runs up to the next row. False at the end of the sequence, or of the program.
HOT_LOOP bool run_to_row(const struct line_header *header, struct span *program,
                         struct line_row *state) {
  enum step step;
  do
    step = run_opcode(header, program, state);
  while (step == STEP_NOTHING && !program->overrun);
  return step == STEP_ROW;
}

static bool add_sequence(struct line_table *table, size_t first_checkpoint, uint64_t end) {
  struct line_sequence sequence = {first_checkpoint, table->checkpoint_count - first_checkpoint};
  return ARRAY_PUSH(table->sequences, table->sequence_count, sequence) &&
         range_map_add(&table->ranges, table->checkpoints[first_checkpoint].row.address, end,
                       table->sequence_count - 1);
}

static bool read_sequence(struct line_table *table, struct span *program,
                          const struct binary *binary) {
  const struct line_header *header = table->header;
  struct line_row state = {.file = 1, .line = 1};
  size_t first = table->checkpoint_count;
  uint64_t previous = 0;
  bool ascending = true;
  for (size_t row = 0; run_to_row(header, program, &state); row++) {
    ascending &= previous <= state.address;
    previous = state.address;
    struct line_checkpoint checkpoint = {state, header->program.size - program->size};
    if (row % ROWS_BETWEEN_CHECKPOINT == 0 &&
        !ARRAY_PUSH(table->checkpoints, table->checkpoint_count, checkpoint))
      return false;
  }
  if (!program->overrun && ascending && table->checkpoint_count > first &&
      binary_is_code(binary, table->checkpoints[first].row.address))
    return add_sequence(table, first, state.address);
  table->checkpoint_count = first;
  return !program->overrun;
}

bool line_table_read(struct line_table *table, const struct line_header *header,
                     const struct binary *binary) {
  table->header = header;
  struct span program = header->program;
  bool sound = true;
  while (sound && program.size)
    sound = read_sequence(table, &program, binary);
  range_map_sort(&table->ranges);
  return sound;
}

void line_table_free(struct line_table *table) {
  free(table->checkpoints);
  free(table->sequences);
  range_map_free(&table->ranges);
}

bool line_table_find(const struct line_table *table, uint64_t address, struct line_row *row) {
  const struct range_entry *range = range_map_find(&table->ranges, address);
  if (!range)
    return false;
  const struct line_sequence *sequence = &table->sequences[range->value];
  const struct line_checkpoint *checkpoint = table->checkpoints + sequence->first_checkpoint;
  for (size_t count = sequence->checkpoint_count; count > 1; count -= count / 2)
    checkpoint += checkpoint[count / 2].row.address <= address ? count / 2 : 0;
  struct span program = span_from(table->header->program, checkpoint->next_opcode);
  struct line_row state = checkpoint->row;
  do
    *row = state;
  while (run_to_row(table->header, &program, &state) && state.address <= address);
  return true;
}

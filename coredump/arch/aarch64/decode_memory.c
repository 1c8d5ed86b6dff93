// Loads and stores.
#include "coredump/arch/aarch64/decode.h"

enum {
  QUADWORD_BYTES = 16,
  MAX_STRUCTURE_BYTES = 64, // of LD1 to LD4, and ST1 to ST4
};

static bool is_vector(uint32_t word) {
  return a64_field(word, 26, 1);
}

static unsigned data_register(uint32_t word, unsigned lowest) {
  return is_vector(word) ? A64_NONE : a64_register_or_zero(word, lowest);
}

static enum a64_operation direction(uint32_t word) {
  return a64_field(word, 22, 1) ? A64_LOAD : A64_STORE;
}

// Two bits, of which the other two values mean a plain offset.
static enum a64_writeback writeback(uint32_t mode) {
  return mode == 3 ? A64_PRE_INDEX : mode == 1 ? A64_POST_INDEX : A64_NO_WRITEBACK;
}

static void decode_literal(struct a64_instruction *out) {
  uint32_t opcode = out->word >> 30;
  out->operation = opcode == 3 ? A64_HINT : A64_LOAD;
  out->base = A64_ZERO;
  out->immediate = out->address + a64_signed_field(out->word, 5, 19) * A64_BYTES;
  out->size = 4U << (is_vector(out->word) ? opcode : opcode & 1);
}

static void decode_pair(struct a64_instruction *out) {
  uint32_t word = out->word, opcode = word >> 30;
  unsigned each = 4U << (is_vector(word) ? opcode : opcode >> 1);
  out->operation = direction(word);
  bool stores_tag = !is_vector(word) && opcode == 1 && out->operation == A64_STORE; // STGP
  out->second_data = data_register(word, 10);
  out->size = stores_tag ? QUADWORD_BYTES : 2 * each;
  out->immediate = a64_signed_field(word, 15, 7) * (stores_tag ? QUADWORD_BYTES : each);
  out->writeback = writeback(a64_field(word, 23, 2));
}

static void decode_single(struct a64_instruction *out) {
  uint32_t word = out->word, opcode = a64_field(word, 22, 2), mode = a64_field(word, 10, 2);
  unsigned scale = is_vector(word) && opcode >= 2 ? 4 : word >> 30;
  out->size = 1U << scale;
  out->operation = is_vector(word) ? direction(word) : opcode ? A64_LOAD : A64_STORE;
  if (!is_vector(word) && scale == 3 && opcode == 2) // PRFM
    out->operation = A64_HINT;

  if (a64_field(word, 24, 1)) {
    out->immediate = (uint64_t)a64_field(word, 10, 12) << scale;
  } else if (!a64_field(word, 21, 1)) {
    out->immediate = a64_signed_field(word, 12, 9);
    out->writeback = writeback(mode);
  } else if (mode == 2) {
    out->index = a64_register_or_zero(word, 16);
    out->extension = a64_field(word, 13, 3);
    out->shift = a64_field(word, 12, 1) ? scale : 0;
  } else if (mode == 0) { // LDAPR; else SWP, LDADD and the like
    out->operation = a64_field(word, 12, 4) == 0xc ? A64_LOAD : A64_ATOMIC;
    out->needs_alignment = true;
  } else { // LDRAA, LDRAB
    out->operation = A64_LOAD;
    out->size = 0;
    out->written = mode == 3 ? a64_bit(out->base) : 0;
  }
}

// LDXR and STXR, LDAR and STLR, and CAS, with their forms for pairs.
static void decode_exclusive(struct a64_instruction *out) {
  uint32_t word = out->word, scale = word >> 30;
  bool is_ordered = a64_field(word, 23, 1), has_two = a64_field(word, 21, 1);
  bool is_pair = has_two && !is_ordered, compares = has_two && (is_ordered || scale < 2);
  out->operation = compares ? A64_ATOMIC : direction(word);
  out->size = is_pair ? 8U << (scale & 1) : 1U << scale;
  out->needs_alignment = true;
  if (is_pair && !compares)
    out->second_data = data_register(word, 10);
  if (compares || (!is_ordered && out->operation == A64_STORE))
    out->written = a64_bit(a64_register_or_zero(word, 16));
  if (is_pair && compares)
    out->written |= out->written << 1 & ~a64_bit(A64_SP);
}

// CPY and SET, each in three stages.
static void decode_block(struct a64_instruction *out) {
  uint32_t word = out->word;
  out->operation = a64_field(word, 22, 2) == 3 ? A64_FILL : A64_COPY;
  out->data = a64_register_or_zero(word, 0);
  out->index = a64_register_or_zero(word, 5);
  out->base = a64_register_or_zero(word, 16);
  out->written = a64_bit(out->data) | a64_bit(out->index) |
                 (out->operation == A64_COPY ? a64_bit(out->base) : 0);
}

void a64_decode_memory(struct a64_instruction *out) {
  uint32_t word = out->word;
  out->data = data_register(word, 0);
  out->base = a64_field(word, 5, 5);
  if ((word & 0x3a000000) == 0x38000000) {
    decode_single(out);
  } else if ((word & 0x3a000000) == 0x28000000) {
    decode_pair(out);
  } else if ((word & 0x3b000000) == 0x18000000) {
    decode_literal(out);
  } else if ((word & 0x3f000000) == 0x08000000) {
    decode_exclusive(out);
  } else if ((word & 0xfb200c00) == 0x19000400) {
    decode_block(out);
  } else if ((word & 0xbe000000) == 0x0c000000) {
    out->operation = direction(word);
    out->size = MAX_STRUCTURE_BYTES;
    out->written = a64_field(word, 23, 1) ? a64_bit(out->base) : 0;
  } else if ((word & 0x3f200c00) == 0x19000000) { // LDAPUR, STLUR
    out->operation = a64_field(word, 22, 2) ? A64_LOAD : A64_STORE;
    out->size = 1U << (word >> 30);
    out->immediate = a64_signed_field(word, 12, 9);
    out->needs_alignment = true;
  } else { // such as those for memory tags
    out->written = a64_bit(out->data) | (a64_field(word, 10, 1) ? a64_bit(out->base) : 0);
  }
  if (out->operation == A64_LOAD || out->operation == A64_ATOMIC)
    out->written |= a64_bit(out->data) | a64_bit(out->second_data);
  if (out->writeback)
    out->written |= a64_bit(out->base);
}

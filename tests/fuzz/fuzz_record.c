// The input is the parts of a crash record, a stack, and stray writes to the record.
#include "coredump/source/record_parts.h"
#include "tests/fuzz/fake_process.h"

#include <stdlib.h>

enum {
  MAX_PARTS = 3,
  MAX_ITEMS = 16, // of a part's entries, and of its words
  RECORD_WORDS = 8 + MAX_PARTS * (16 + MAX_ITEMS * 5),
};

static uint64_t take_slot(struct fuzz_input *input) {
  return area_address(AREA_STACK, AREA_WORDS + 8 - take_byte(input));
}

// Returns the end of the part.
static uint64_t *add_part(uint64_t *start, const struct fake_process *process,
                          struct fuzz_input *input) {
  struct shstk_part part = {.tid = FAKE_TID, .signal = process->signal.number};
  uint64_t *at = start + sizeof part / sizeof *at;
  part.role = take_byte(input) % 3;
  part.kind = take_byte(input) % 3;
  part.flags = take_byte(input);
  part.entry_count = take_byte(input) % MAX_ITEMS;
  part.word_count = take_byte(input) % MAX_ITEMS;
  part.pointer = area_address(AREA_SHADOW, AREA_WORDS);
  part.end = part.pointer + (uint64_t)part.entry_count * WORD_BYTES;
  part.pc = process->thread.registers.value[REGISTER_PC];
  part.sp = process->thread.registers.value[REGISTER_SP];
  part.refused_slot = take_slot(input);
  for (size_t i = 0; i < part.entry_count; i++) {
    *at++ = take_word(input);
    if (part.kind == SHSTK_KIND_SOFTWARE) {
      *at++ = take_slot(input);
      *at++ = take_word(input);
    }
  }
  for (size_t i = 0; i < part.word_count; i++) {
    *at++ = take_slot(input);
    *at++ = take_word(input);
  }
  part.size = (uint32_t)((size_t)(at - start) * sizeof *at);
  memcpy(start, &part, sizeof part);
  return at;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct fuzz_input input = {bytes, size};
  struct fake_process *process = fake_process_reset();
  memset(process->memory[AREA_REGISTRY], 0, sizeof process->memory[AREA_REGISTRY]);
  process->signal.number = take_byte(&input) % 12;
  process->thread.registers.value[REGISTER_PC] = take_word(&input);
  process->thread.registers.value[REGISTER_SP] = take_words(&input, process, AREA_STACK);

  struct shstk_record_header header = {
      .header = {.magic = SHSTK_CRASH_RECORD_MAGIC, .version = SHSTK_CRASH_RECORD_VERSION}};
  uint64_t record[RECORD_WORDS], *end = record + sizeof header / sizeof *record;
  for (int count = take_byte(&input) % MAX_PARTS; count >= 0; count--)
    end = add_part(end, process, &input);
  size_t length = (size_t)(end - record) * sizeof *record;
  header.header.size = length;
  memcpy(record, &header, sizeof header);
  for (int count = take_byte(&input) % 4; count > 0; count--) {
    size_t place = take_byte(&input);
    ((uint8_t *)record)[(place << 8 | take_byte(&input)) % length] = take_byte(&input);
  }

  // The sanitizer sees a read past the end only if the block has an allocation to itself.
  length -= take_byte(&input) % sizeof header;
  uint8_t *block = malloc(length);
  process->extra_block = (struct extra_block){memcpy(block, record, length), length, 0};
  fake_process_analyse(process);
  free(block);
  return 0;
}

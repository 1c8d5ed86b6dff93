// Uses of addresses in a module's code.
//
// An address is taken in two halves: ADRP gives its page, and an ADD the rest. Any amount of code
// may lie between them, and the ADD may even come first in the file. So each ADD is paired with the
// last few pages that its register was given, reading forwards and then backwards.
#include "coredump/arch/aarch64/decode.h"

#include <string.h>

enum {
  PAGES_KEPT = 4,
  MAX_DISTANCE = 64 << 10, // between the halves
};

struct page {
  uint64_t address, taken_at;
};

struct finder {
  struct page pages[A64_SP][PAGES_KEPT]; // the latest first
  reference_visitor *visit;
  void *context;
};

static void remember(struct page pages[PAGES_KEPT], struct page page) {
  size_t dropped = 0;
  while (dropped + 1 < PAGES_KEPT && pages[dropped].address != page.address)
    dropped++;
  memmove(pages + 1, pages, dropped * sizeof *pages);
  pages[0] = page;
}

static void pair_halves(struct finder *finder, const struct a64_instruction *instruction) {
  uint64_t here = instruction->address;
  if (instruction->operation == A64_PAGE && instruction->data < A64_SP)
    remember(finder->pages[instruction->data], (struct page){instruction->immediate, here});
  if (instruction->operation != A64_ADD || instruction->base >= A64_SP ||
      instruction->index != A64_NONE || instruction->immediate % A64_BYTES)
    return;
  for (size_t i = 0; i < PAGES_KEPT; i++) {
    struct page page = finder->pages[instruction->base][i];
    if (page.taken_at && here - page.taken_at + MAX_DISTANCE <= 2 * (uint64_t)MAX_DISTANCE)
      finder->visit(finder->context, here, page.address + instruction->immediate,
                    REFERENCE_ADDRESS);
  }
}

static struct a64_instruction decode_at(struct span code, uint64_t address, size_t index) {
  uint32_t word;
  memcpy(&word, code.bytes + index * A64_BYTES, sizeof word);
  return a64_decode(word, address + index * A64_BYTES);
}

// Code that is not position-independent takes addresses in the same way, or keeps them in words.
void a64_find_references(struct span code, uint64_t address, bool is_fixed,
                         reference_visitor *visit, void *context) {
  (void)is_fixed;
  size_t count = code.size / A64_BYTES;
  struct finder forwards = {.visit = visit, .context = context}, backwards = forwards;
  for (size_t index = 0; index < count; index++) {
    struct a64_instruction instruction = decode_at(code, address, index);
    bool is_branch = a64_is_branch(&instruction);
    enum reference_kind kind = instruction.operation == A64_CALL ? REFERENCE_CALL : REFERENCE_JUMP;
    if (is_branch ? instruction.base == A64_NONE : instruction.operation == A64_CONSTANT)
      visit(context, instruction.address, instruction.immediate,
            is_branch ? kind : REFERENCE_ADDRESS);
    pair_halves(&forwards, &instruction);
    instruction = decode_at(code, address, count - 1 - index);
    pair_halves(&backwards, &instruction);
  }
}

// A made-up process for the fuzzers: a real program's code, and memory that the input fills.
#ifndef TESTS_FUZZ_FAKE_PROCESS_H
#define TESTS_FUZZ_FAKE_PROCESS_H

#include "coredump/library/driver.h"
#include "coredump/target/registry_layout.h"

enum area {
  AREA_HEADERS, // of a module with nothing but the runtime's notes
  AREA_REGISTRY,
  AREA_SOFTWARE,
  AREA_SHADOW,
  AREA_STACK,
  AREA_COUNT,
};

enum {
  AREA_WORDS = 2 * SMALLEST_PAGE / WORD_BYTES,
  FAKE_TID = 7,
};

struct fake_process {
  uint64_t memory[AREA_COUNT][AREA_WORDS];
  struct thread thread;
  struct crash_signal signal;
  struct extra_block extra_block; // which makes it a minidump; or empty
};

struct fuzz_input {
  const uint8_t *bytes;
  size_t size;
};

uint64_t area_address(enum area area, size_t word);

// Zeros once the input has run out.
uint8_t take_byte(struct fuzz_input *input);
// Mostly a word that means something: an address in code or in one of the areas, a magic number or
// a token. Sometimes eight bytes as they come.
uint64_t take_word(struct fuzz_input *input);
// Fills words from a place that the input chooses, and returns the address of the first.
uint64_t take_words(struct fuzz_input *input, struct fake_process *process, enum area area);

// An empty process, but for a sound registry with one thread's record.
struct fake_process *fake_process_reset(void);
// Gives that record a sound software stack, with entries from the input.
void fake_process_add_software(struct fake_process *process, struct fuzz_input *input);
// Runs the engine and writes both reports.
void fake_process_analyse(struct fake_process *process);

// The same for a target that has been filled in some other way.
struct analysis *fuzz_analysis_open(void);
void fuzz_analysis_run_and_close(struct analysis *analysis, bool target_is_ready);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#endif

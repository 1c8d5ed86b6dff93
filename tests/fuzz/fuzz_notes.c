// The input is a core's note segment.
#include "coredump/target/core_notes.h"
#include "tests/fuzz/fake_process.h"

#include <stdlib.h>

static size_t read_nothing(void *context, uint64_t address, void *buffer, size_t size) {
  (void)context, (void)address, (void)buffer, (void)size;
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct analysis *analysis = fuzz_analysis_open();
  struct target *target = analysis->engine.target;
  struct core_notes notes = {0};
  struct error error;
  target->memory.read = read_nothing;
  bool fine = size && core_notes_read(&notes, target, bytes, size, 0, &error);
  core_notes_finish(&notes, target);
  target_sort(target);
  fuzz_analysis_run_and_close(analysis, fine);
  free(notes.register_offsets);
  return 0;
}

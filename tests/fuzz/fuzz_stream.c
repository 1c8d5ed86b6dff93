// The input is a whole core, in any wrapping. It is read once as a file and once as a pipe.
#include "coredump/target/core.h"
#include "tests/fuzz/fake_process.h"

#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

static void read_core(const uint8_t *bytes, size_t size, bool as_pipe) {
  struct error error;
  int fd = memfd_create("core", 0);
  ssize_t written = write(fd, bytes, size);
  assert(written == (ssize_t)size);
  struct input *input = input_open(fd, NULL, NULL, &error);
  assert(input);
  if (as_pipe) {
    input->access = INPUT_ONCE;
    input->size = 0;
  }
  struct analysis *analysis = fuzz_analysis_open();
  fuzz_analysis_run_and_close(analysis, core_open(analysis->engine.target, input, &error));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  read_core(bytes, size, false);
  read_core(bytes, size, true);
  return 0;
}

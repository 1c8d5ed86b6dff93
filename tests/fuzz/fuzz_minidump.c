// The input is a whole minidump, in any wrapping. It is read, reported and repaired as a user's is.
#include "coredump/include/shstk/trace.h"
#include "tests/fuzz/fake_process.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void use(struct shstk_snapshot *snapshot) {
  struct shstk_report_options options = {.size = sizeof options, .check = true};
  free(shstk_snapshot_format(snapshot, &options, NULL));
  options.json = true;
  free(shstk_snapshot_format(snapshot, &options, NULL));
  int copy = memfd_create("copy", 0);
  shstk_snapshot_repair(snapshot, copy, &(struct shstk_repair){.size = sizeof(struct shstk_repair)},
                        NULL);
  close(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  enum {
    INPUTS_PER_READER = 256 // since a reader remembers each path that it is asked for
  };
  static struct shstk_reader *reader;
  static unsigned count;
  if (count++ % INPUTS_PER_READER == 0) {
    shstk_reader_close(reader);
    // The paths in the input can lead only into the seeds' folder.
    struct shstk_reader_options options = {.size = sizeof options,
                                           .sysroot = getenv("SHSTK_FUZZ_ROOT")};
    reader = shstk_reader_open(&options, NULL);
  }
  int fd = memfd_create("minidump", 0);
  ssize_t written = write(fd, bytes, size);
  assert(reader && written == (ssize_t)size);
  struct shstk_snapshot *snapshot = shstk_snapshot_open_stream(reader, fd, NULL, NULL);
  if (snapshot)
    use(snapshot);
  shstk_snapshot_close(snapshot);
  close(fd);
  return 0;
}

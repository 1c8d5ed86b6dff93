#include "coredump/target/run/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  CHUNK_BYTES = 64 << 10,
  MAX_RECORD_BYTES = 1 << 30,
};

bool replay_open(struct replay *replay, const char *path, bool may_repeat, struct error *error) {
  *replay = (struct replay){.kind = path ? REPLAY_FILE : REPLAY_SHARED, .path = path, .record = -1};
  struct stat status;
  if (path || !may_repeat || isatty(STDIN_FILENO) || fstat(STDIN_FILENO, &status) != 0)
    return true;
  replay->start = lseek(STDIN_FILENO, 0, SEEK_CUR);
  replay->kind = replay->start >= 0 ? REPLAY_REWOUND : REPLAY_RECORDED;
  if (replay->kind == REPLAY_RECORDED && (replay->record = memfd_create("input", MFD_CLOEXEC)) < 0)
    return error_set(error, ERROR_SYSTEM, "cannot record its input: %m; give it a file");
  return true;
}

void replay_close(struct replay *replay) {
  if (replay->record >= 0)
    close(replay->record);
}

// A record that is full stays a true beginning of the input. Returns 0 at the end.
static ssize_t take_chunk(struct replay *replay, char *chunk, off_t offset) {
  if (replay->runs > 1)
    return pread(replay->record, chunk, CHUNK_BYTES, offset);
  ssize_t count;
  do
    count = helper_thread_wait(&replay->feeder, STDIN_FILENO, POLLIN, -1)
                ? read(STDIN_FILENO, chunk, CHUNK_BYTES)
                : 0;
  while (count < 0 && errno == EAGAIN);
  if (count > 0 && offset < MAX_RECORD_BYTES &&
      pwrite(replay->record, chunk, (size_t)count, offset) != count)
    return -1;
  return count;
}

static bool give_chunk(struct replay *replay, const char *chunk, size_t size) {
  while (size && helper_thread_wait(&replay->feeder, replay->feed, POLLOUT, -1)) {
    ssize_t count = write(replay->feed, chunk, size);
    if (count < 0 && errno != EAGAIN)
      return false;
    chunk += count > 0 ? count : 0;
    size -= count > 0 ? (size_t)count : 0;
  }
  return !size;
}

static void *feed(void *argument) {
  struct replay *replay = argument;
  char chunk[CHUNK_BYTES];
  off_t offset = 0;
  for (ssize_t count; (count = take_chunk(replay, chunk, offset)) > 0; offset += count)
    if (!give_chunk(replay, chunk, (size_t)count))
      break;
  close(replay->feed);
  return NULL;
}

static bool start_feeding(struct replay *replay, struct error *error) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return error_set(error, ERROR_SYSTEM, "cannot make a pipe for its input: %m");
  replay->descriptor = ends[0];
  replay->feed = ends[1];
  fcntl(replay->feed, F_SETFL, O_NONBLOCK);
  if (helper_thread_start(&replay->feeder, feed, replay, error))
    return true;
  close(ends[0]);
  close(ends[1]);
  return false;
}

bool replay_begin(struct replay *replay, struct error *error) {
  bool is_first = !replay->runs++;
  replay->descriptor = -1;
  if (replay->kind == REPLAY_RECORDED)
    return start_feeding(replay, error);
  if (replay->kind == REPLAY_REWOUND)
    lseek(STDIN_FILENO, replay->start, SEEK_SET);
  if (replay->kind == REPLAY_REWOUND || (replay->kind == REPLAY_SHARED && is_first))
    return true;
  const char *path = replay->path ?: "/dev/null";
  replay->descriptor = open(path, O_RDONLY | O_CLOEXEC);
  return replay->descriptor >= 0 || error_set(error, ERROR_SYSTEM, "cannot open %s: %m", path);
}

void replay_end(struct replay *replay) {
  helper_thread_stop(&replay->feeder);
  if (replay->descriptor >= 0)
    close(replay->descriptor);
}

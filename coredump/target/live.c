#include "coredump/target/live.h"

#include "coredump/target/attach_error.h"
#include "coredump/target/extents.h"
#include "coredump/target/hold.h"
#include "coredump/target/proc.h"
#include "coredump/target/proc_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
  OTHER_STACK_WINDOW = 1 << 20, // such a stack may lie anywhere in a large heap
  TAIL_STEP = 64 << 10,
  MAX_STACKS_PER_THREAD = 4,
  STACK_ALIGNMENT = 16,
};

struct live {
  struct target *target;
  int memory_fd;
  bool held;
  struct extents snapshot;
  uint64_t window; // the most that is copied of a thread's own stack
  bool (*collect)(void *context, struct error *);
  void *context;
};

static size_t read_now(void *context, uint64_t address, void *buffer, size_t size) {
  const struct live *live = context;
  ssize_t count = address <= INT64_MAX ? pread(live->memory_fd, buffer, size, (off_t)address) : 0;
  return count > 0 ? (size_t)count : 0;
}

// Adds to the snapshot as much of the range as can be read, and returns that copy.
static struct extent copy_range(struct live *live, struct range range) {
  uint8_t *bytes = malloc(range_size(range));
  if (!bytes)
    return (struct extent){0};
  range.end = range.start + read_now(live, range.start, bytes, range_size(range));
  return extents_add(&live->snapshot, range, bytes) ? (struct extent){range, bytes}
                                                    : (struct extent){0};
}

static size_t live_read(void *context, uint64_t address, void *buffer, size_t size) {
  struct live *live = context;
  const struct region *region = target_region(live->target, address);
  if (!region)
    return 0;
  if (live->held) {
    struct extent copy = copy_range(live, (struct range){address, address + size});
    if (copy.bytes)
      memcpy(buffer, copy.bytes, range_size(copy.range));
    return range_size(copy.range);
  }
  size_t count = extents_read(&live->snapshot, address, buffer, size);
  bool cannot_have_changed = !region->writable || region->executable;
  return count || !cannot_have_changed ? count : read_now(live, address, buffer, size);
}

static void live_close(void *context) {
  struct live *live = context;
  if (live->memory_fd >= 0)
    close(live->memory_fd);
  extents_free(&live->snapshot);
  free(live);
}

// The stack pointer that a signal frame in this copy saved, if it leads to another stack; else 0.
static uint64_t find_interrupted_stack(const struct arch *arch, struct extent copy) {
  struct signal_context context;
  for (uint64_t at = copy.range.start; at + arch->signal_frame_size <= copy.range.end;
       at += STACK_ALIGNMENT)
    if (arch->parse_signal_frame(copy.bytes + (at - copy.range.start), at, &context) &&
        !range_holds(copy.range, context.registers.value[REGISTER_SP]))
      return context.registers.value[REGISTER_SP];
  return 0;
}

// For a stack whose pointer is unknown: back from its end, to where it was never used.
static void copy_tail(struct live *live, struct range stack) {
  for (uint64_t end = stack.end; end > stack.start && stack.end - end < live->window;) {
    uint64_t start = end - stack.start > TAIL_STEP ? end - TAIL_STEP : stack.start;
    struct extent copy = copy_range(live, (struct range){start, end});
    if (bytes_are_zero(copy.bytes, range_size(copy.range)))
      return;
    end = start;
  }
}

static void copy_stacks(struct live *live, const struct thread *thread) {
  const struct arch *arch = live->target->arch;
  struct range home = target_stack_range(live->target, thread);
  uint64_t pointer = thread->registers.value[REGISTER_SP];
  bool home_copied = false;
  for (int stacks = 0; stacks < MAX_STACKS_PER_THREAD; stacks++) {
    const struct region *region = target_region(live->target, pointer);
    if (!region)
      break;
    bool at_home = range_holds(home, pointer);
    struct range stack = at_home ? home : region->range;
    // A read stops at a guard, and one may lie just below, inside the mapping.
    uint64_t start = align_down(MAX(pointer - MIN(pointer, arch->red_zone), stack.start),
                                live->target->page_size);
    uint64_t window = at_home ? live->window : OTHER_STACK_WINDOW;
    home_copied |= at_home;
    pointer = find_interrupted_stack(arch, copy_range(live, range_up_to(start, window, stack.end)));
  }
  if (!home_copied)
    copy_tail(live, home);
  // The stack protector's value. Only the first thread's is not at the top of its stack.
  uint64_t canary = thread_canary_address(arch, thread);
  if (arch->canary_offset && !range_holds(home, canary))
    copy_range(live, (struct range){canary, canary + WORD_BYTES});
}

bool live_read_layout(struct live *live, pid_t tid, struct error *error) {
  struct target *target = live->target;
  if (live->memory_fd >= 0)
    close(live->memory_fd); // it shows nothing after an exec
  live->memory_fd = open(proc_path(tid, "mem").text, O_RDONLY | O_CLOEXEC);
  if (live->memory_fd < 0)
    return attach_explain_error(tid, errno, error);
  target_forget_mappings(target);
  target->region_count = 0;
  if (!proc_read_maps(tid, target, error))
    return false;
  proc_read_identity(tid, target);
  return proc_find_deleted_files(tid, target, error);
}

void live_copy_stacks(struct live *live) {
  struct target *target = live->target;
  live->held = true;
  extents_free(&live->snapshot);
  memset(target->cache.filled, 0, sizeof target->cache.filled);
  for (size_t i = 0; i < target->thread_count; i++)
    if (target->threads[i].registers.known)
      copy_stacks(live, &target->threads[i]);
}

void live_end_copying(struct live *live) {
  live->held = false;
  extents_sort(&live->snapshot);
}

struct live *live_start(struct target *target, uint64_t window, struct error *error) {
  if (!target_set_machine(target, arch_host_machine(), error))
    return NULL;
  struct live *live = allocate_zeroed(sizeof *live, error);
  if (!live)
    return NULL;
  *live = (struct live){.target = target, .memory_fd = -1, .window = window};
  target->memory = (struct target_memory){live_read, live_close, live, read_now};
  return live;
}

static bool take_snapshot(void *context, struct error *error) {
  struct live *live = context;
  // The process's own ID shows nothing once its first thread has ended.
  if (!live_read_layout(live, live->target->threads[0].tid, error))
    return false;
  live_copy_stacks(live);
  return live->collect(live->context, error);
}

bool live_open(struct target *target, pid_t pid, bool (*collect)(void *context, struct error *),
               void *context, struct error *error) {
  struct live *live = live_start(target, HOME_STACK_WINDOW, error);
  if (!live)
    return false;
  live->collect = collect;
  live->context = context;
  bool succeeded = hold_process(pid, target, take_snapshot, live, error);
  live_end_copying(live);
  return succeeded;
}

/* Recording a thread that the signal did not strike.
 *
 * To stop it would take a signal, which the program could notice. So the kernel reads its memory,
 * which the thread may be unmapping, and the copy counts only if the thread's CPU clock has stood
 * still meanwhile. The entries and their slots are then of one moment. */
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <time.h>

#include "runtime/lib/record/part.h"

/* No thread may crowd out the rest. */
#define MOST_ENTRIES ((size_t)256)

static long subject; /* the ID of the thread that is being read */

static bool read_by_kernel(void *to, uintptr_t from, size_t size) {
  memset(to, 0, size); /* Checkers cannot see a bare system call fill it. */
  struct iovec local = {to, size}, remote = {(void *)from, size};
  return SYSCALL(SYS_process_vm_readv, subject, &local, 1, &remote, 1, 0) == (long)size;
}

/* The kernel's MAKE_THREAD_CPUCLOCK(tid, CPUCLOCK_SCHED), as pthread_getcpuclockid gives it. */
static bool read_cpu_clock(int32_t tid, struct timespec *time) {
  return SYSCALL(SYS_clock_gettime, (clockid_t)(~(unsigned)tid << 3 | 6), time) == 0;
}

/* Returns clear nothing, so this takes every word from the end down to one that was never used. */
static bool add_hardware(struct shstk_part *part, size_t room, const struct shstk_thread *record) {
  uint64_t *entries = (uint64_t *)(part + 1);
  size_t most = MIN(MIN(room, record->size) / sizeof *entries, MOST_ENTRIES), unused = most;
  part->end = (uintptr_t)record->address + record->size;
  if (!read_by_kernel(entries, part->end - most * sizeof *entries, most * sizeof *entries))
    return false;
  while (unused && entries[unused - 1])
    unused--;
  memmove(entries, entries + unused, (most - unused) * sizeof *entries);
  part->kind = SHSTK_KIND_HARDWARE;
  part->entry_count = (uint32_t)(most - unused);
  part->pointer = part->end - part->entry_count * sizeof *entries;
  part->flags = unused ? 0 : SHSTK_PART_TRUNCATED;
  return true;
}

static bool add_entries(struct shstk_part *part, size_t room, const struct shstk_thread *record) {
  if (record->kind == SHSTK_KIND_HARDWARE)
    return add_hardware(part, room, record);
  part->switched_off = record->switched_off;
  if (!record->software)
    return true;
  room = MIN(room, MOST_ENTRIES * sizeof(struct shstk_part_entry));
  if (!shstk_part_add_software(part, room, (uintptr_t)record->software, read_by_kernel,
                               &(struct soft_stack){0}))
    return false;
  shstk_part_read_slots(part, read_by_kernel);
  return true;
}

uint32_t shstk_part_add_bystander(struct shstk_part *part, size_t room,
                                  const struct shstk_thread *record) {
  struct timespec before = {0}, after = {0};
  subject = part->tid;
  if (!read_cpu_clock(part->tid, &before))
    return 0;
  struct shstk_thread copy = *record;
  if (copy.tid != part->tid || !add_entries(part, room - sizeof *part, &copy) ||
      !read_cpu_clock(part->tid, &after) || before.tv_sec != after.tv_sec ||
      before.tv_nsec != after.tv_nsec)
    return 0;
  return (uint32_t)part_used_bytes(part);
}

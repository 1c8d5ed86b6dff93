// The small files of /proc, and a thread's status among them.
#ifndef COREDUMP_TARGET_PROC_FILES_H
#define COREDUMP_TARGET_PROC_FILES_H

#include "coredump/target/thread.h"

#include <sys/types.h>

struct proc_path {
  char text[64];
};

struct proc_path proc_path(pid_t tid, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// Reads the start of a file, and ends it with a zero byte. Returns how many bytes it had.
size_t proc_read_start(const char *path, char *buffer, size_t capacity);

// Each set has a signal_bit for each of its signals.
struct signal_sets {
  uint64_t pending, blocked, caught, ignored;
  long room; // for how many more real-time signals the thread's user has
};

static inline uint64_t signal_bit(int number) {
  return UINT64_C(1) << (number - 1);
}

// glibc keeps these two for itself. A program can neither block nor catch them through it.
#define SIGNALS_OF_LIBC (signal_bit(32) | signal_bit(33))

struct proc_status {
  char state; // as ps shows it
  pid_t process, own_tid, tracer;
  uid_t owner;
  struct thread_name name;
  struct signal_sets signals;
  bool shadow_stack; // false only where the kernel says that the thread has none
};

// False where there is no such thread.
bool proc_read_status(pid_t tid, struct proc_status *status);

// Only the state, which is much cheaper. 0 where there is no such thread.
char proc_read_state(pid_t tid);

// When the process was forked, in seconds since 1970. 0 where there is no such process.
int64_t proc_read_start_time(pid_t pid);

static inline bool proc_has_ended(const struct proc_status *status) {
  return status->state == 'Z' || status->state == 'X';
}

#endif

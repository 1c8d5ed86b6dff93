// Following one word of a traced program's stack, to learn what wrote each of its last values.
//
// Innocent calls use the same word before the one that is smashed, and only the crash tells which
// write mattered. So each change is recorded, with the registers and the stack of the thread that
// made it, and the last few are kept. A watchpoint shows a thread's own stores. The kernel's fire
// none, so the word is also compared at each system call. A change that neither explains is
// recorded as such, and so nothing is missed in silence.
#ifndef COREDUMP_TARGET_RUN_WATCH_H
#define COREDUMP_TARGET_RUN_WATCH_H

#include "coredump/target/extents.h"
#include "coredump/target/thread.h"

#include <sys/types.h>

enum {
  KEPT_CHANGES = 64,
};

// Where an earlier run had the word. Stacks move from run to run, but their contents keep their
// distances from the auxiliary vector's random bytes, or from the thread pointer.
struct watch_plan {
  dev_t device; // of the executable, which tells the program from a wrapper
  ino_t inode;
  uint64_t address;
  uint64_t main_stack; // as in struct landmarks
  bool is_on_main_stack;
  uint64_t thread_pointer; // of the other thread whose stack held it; or 0
  uint64_t function;       // the start of the one whose frame held it; or 0 to watch at all times
};

enum change_author {
  CHANGE_UNEXPLAINED,
  CHANGE_BY_STORE,
  CHANGE_BY_SYSTEM_CALL,
};

struct change {
  uint64_t before;
  enum change_author author;
  struct thread thread; // its registers are those of the watchpoint's trap, or of the call's end
  struct extent stack;
};

struct watched_word {
  pid_t process;
  int memory;
  uint64_t address, value;
  size_t change_count;
  struct change changes[KEPT_CHANGES]; // a ring
};

// One thread's part. It starts out zeroed.
struct thread_watch {
  struct watched_word *words[TRAP_WORDS]; // each may be NULL
  uint64_t function;
  struct traps traps; // as they are set now
  unsigned hits;      // since it last entered the function
  bool is_stepping;   // over a store, where a watchpoint fires before that
  struct thread at_trap;
  size_t trapped_word;
  uint64_t call_number, call_arguments[6];
};

// Set the first two fields, and zero the others.
struct watch {
  const struct arch *arch;
  struct watch_plan plan;
  struct watched_word **words;
  size_t word_count;
  bool has_fired;
  int refusal; // the errno with which the kernel refused a watchpoint, or 0
};

void watch_close(struct watch *watch);

// The rest are for the tracer, while the thread is stopped.

// For a new thread, and after an exec.
void watch_start_thread(struct watch *watch, struct thread_watch *own, pid_t process, pid_t tid);
// After the process's end or its exec. None of its threads' parts may be used again.
void watch_forget_process(struct watch *watch, pid_t process);

// Takes note of any stop, from its wait status. True if the watch caused it, so that its signal is
// not the program's.
bool watch_on_stop(struct watch *watch, struct thread_watch *own, pid_t tid, int status);
// The ptrace request with which the thread is to go on.
int watch_resumption(const struct thread_watch *own);

// NULL if that word was not watched.
const struct watched_word *watch_find_word(const struct watch *watch, pid_t process,
                                           uint64_t address);

// Age 0 is the last change. NULL past the oldest that is kept.
const struct change *watched_word_change(const struct watched_word *word, size_t age);

#endif

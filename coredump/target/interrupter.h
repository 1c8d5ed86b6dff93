// Stopping a process's running threads for a moment, again and again. All of it is for one thread
// to call, which has SIGCHLD blocked. That thread's end lets go of the process.
#ifndef COREDUMP_TARGET_INTERRUPTER_H
#define COREDUMP_TARGET_INTERRUPTER_H

#include "coredump/target/proc_files.h"
#include "symbolize/base/error.h"

// A thread that has been asked to stop.
struct interruption {
  pid_t tid;
  struct proc_status status;
  bool is_stopped;
  int wait_status; // what it has stopped with, as waitid gives it
};

// Set the first two fields, and zero the rest.
struct interrupter {
  pid_t pid;
  const struct arch *arch;
  struct interruption *asked;
  size_t asked_count;
  uint64_t lost; // threads that ended after they had been asked
  bool took_sigchld;
};

// Asks the thread to stop if it is running, or ready to. False if it may not be traced.
bool interrupter_ask(struct interrupter *interrupter, pid_t tid, struct error *error);

// Lets threads with a signal go on, until all that were asked have stopped or the time is up. With
// none asked, it takes all the time. Returns how many are stopped.
size_t interrupter_wait(struct interrupter *interrupter, int64_t deadline);

// Lets those go on. The others stay asked.
void interrupter_release(struct interrupter *interrupter);

void interrupter_close(struct interrupter *interrupter);

// The clock of the deadlines.
int64_t monotonic_microseconds(void);

#endif

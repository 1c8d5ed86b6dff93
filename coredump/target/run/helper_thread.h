// A thread that works beside a tracer, which is itself blocked in wait, until it is told to stop.
#ifndef COREDUMP_TARGET_RUN_HELPER_THREAD_H
#define COREDUMP_TARGET_RUN_HELPER_THREAD_H

#include "common/error.h"

#include <pthread.h>

// Starts out zeroed.
struct helper_thread {
  bool is_running;
  pthread_t thread;
  int stop_event;
};

// The thread takes no signal.
bool helper_thread_start(struct helper_thread *helper, void *(*run)(void *), void *argument,
                         struct error *error);
// Waits for the thread's end. It does nothing if there is none.
void helper_thread_stop(struct helper_thread *helper);

// For the thread itself: waits as poll does, for one descriptor or for -1. False once it must stop.
bool helper_thread_wait(const struct helper_thread *helper, int descriptor, short events,
                        int milliseconds);

#endif

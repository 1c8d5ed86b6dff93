#include "coredump/target/run/helper_thread.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

bool helper_thread_start(struct helper_thread *helper, void *(*run)(void *), void *argument,
                         struct error *error) {
  helper->stop_event = eventfd(0, EFD_CLOEXEC);
  if (helper->stop_event < 0)
    return error_set(error, ERROR_SYSTEM, "cannot start a thread: %m");
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  int failure = pthread_create(&helper->thread, NULL, run, argument);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  helper->is_running = !failure;
  if (failure)
    close(helper->stop_event);
  return !failure || error_set(error, ERROR_SYSTEM, "cannot start a thread: %s", strerror(failure));
}

void helper_thread_stop(struct helper_thread *helper) {
  if (!helper->is_running)
    return;
  eventfd_write(helper->stop_event, 1);
  pthread_join(helper->thread, NULL);
  close(helper->stop_event);
  helper->is_running = false;
}

bool helper_thread_wait(const struct helper_thread *helper, int descriptor, short events,
                        int milliseconds) {
  struct pollfd awaited[] = {{helper->stop_event, POLLIN, 0}, {descriptor, events, 0}};
  while (poll(awaited, 2, milliseconds) < 0)
    if (errno != EINTR)
      return false;
  return !awaited[0].revents;
}

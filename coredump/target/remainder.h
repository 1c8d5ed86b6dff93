// Finishing a blocking transfer that a ptrace stop has cut short, while its thread stays stopped.
#ifndef COREDUMP_TARGET_REMAINDER_H
#define COREDUMP_TARGET_REMAINDER_H

#include "coredump/target/system_call.h"

#include <sys/uio.h>

// The part of a transfer that is left to do.
struct remainder {
  struct iovec *buffers; // in the thread's memory; NULL if nothing is being finished
  size_t buffer_count;
  uint64_t done, total; // in bytes
  int descriptor;       // our own, for the thread's pipe, terminal or socket
  bool is_socket, receives;
};

// False if the call did all that it was asked to, or would not have waited for the rest, or cannot
// be finished from outside.
bool remainder_open(struct remainder *rest, pid_t process, const struct call_return *returning);
void remainder_close(struct remainder *rest);

// Moves as many bytes as it can without waiting, and adds them to the call's result. Returns false
// once the call would have returned.
bool remainder_advance(struct remainder *rest, struct call_return *returning);

#endif

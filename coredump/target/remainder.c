// The kernel cannot resume a call that has moved some bytes, so the tracer moves the rest. If the
// thread made a second call instead, and the tracer were killed meanwhile, the program would get
// only that call's count. Here the count is brought up to date after each piece, so only a kill
// between those two steps leaves it wrong.
#include "coredump/target/remainder.h"

#include "coredump/target/proc_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
  PIECE_BYTES = 1 << 16,
  UNFINISHABLE_FLAGS = MSG_DONTWAIT | MSG_OOB | MSG_PEEK | MSG_TRUNC | MSG_ZEROCOPY,
};

static bool read_memory(pid_t tid, uint64_t address, void *to, size_t size) {
  struct iovec local = {to, size}, remote = {(void *)address, size};
  return process_vm_readv(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static bool read_buffers(struct remainder *rest, pid_t tid, const struct system_call *call) {
  const uint64_t *arguments = call->arguments;
  struct msghdr message = {.msg_iov = (void *)arguments[1], .msg_iovlen = arguments[2]};
  bool has_message = call->number == SYS_sendmsg || call->number == SYS_recvmsg;
  bool has_list = has_message || call->number == SYS_writev;
  bool has_flags = call->number == SYS_sendto || call->number == SYS_recvfrom;
  uint64_t flags = has_message ? arguments[2] : has_flags ? arguments[3] : 0;
  rest->receives = call->number == SYS_recvfrom || call->number == SYS_recvmsg;
  if (!(has_list || has_flags || call->number == SYS_write) || flags & UNFINISHABLE_FLAGS ||
      (has_message && !read_memory(tid, arguments[1], &message, sizeof message)) ||
      (rest->receives && (!(flags & MSG_WAITALL) || message.msg_control)))
    return false;
  size_t count = rest->buffer_count = has_list ? message.msg_iovlen : 1;
  if (count == 0 || count > IOV_MAX || !(rest->buffers = calloc(count, sizeof *rest->buffers)))
    return false;
  rest->buffers[0] = (struct iovec){(void *)arguments[1], arguments[2]};
  if (has_list &&
      !read_memory(tid, (uintptr_t)message.msg_iov, rest->buffers, count * sizeof *rest->buffers))
    return false;
  for (size_t i = 0; i < count; i++)
    rest->total = MIN(rest->total + rest->buffers[i].iov_len, LONGEST_TRANSFER);
  return true;
}

// O_DIRECT makes a pipe keep the bounds of each write.
static bool is_blocking_stream(pid_t tid, int descriptor) {
  char name[32], text[128];
  snprintf(name, sizeof name, "fdinfo/%d", descriptor);
  proc_read_start(proc_path(tid, name).text, text, sizeof text);
  const char *flags = strstr(text, "flags:");
  return flags && !(strtol(flags + strlen("flags:"), NULL, 8) & (O_NONBLOCK | O_DIRECT));
}

static bool waits_for_all(int socket, bool receives) {
  int type = 0;
  struct timeval limit = {0};
  getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
  getsockopt(socket, SOL_SOCKET, receives ? SO_RCVTIMEO : SO_SNDTIMEO, &limit,
             &(socklen_t){sizeof limit});
  return type == SOCK_STREAM && !limit.tv_sec && !limit.tv_usec;
}

// A pipe or a terminal is opened anew, so that O_NONBLOCK is ours alone. A socket cannot be.
static bool open_file(struct remainder *rest, pid_t process, pid_t tid, int theirs) {
  struct stat file, copy;
  if (!is_blocking_stream(tid, theirs) || stat(proc_descriptor_path(tid, theirs).text, &file) != 0)
    return false;
  rest->is_socket = S_ISSOCK(file.st_mode);
  if (rest->is_socket) {
    int handle = (int)syscall(SYS_pidfd_open, process, 0);
    rest->descriptor = (int)syscall(SYS_pidfd_getfd, handle, theirs, 0);
    close(handle);
  } else if (S_ISFIFO(file.st_mode) ||
             (S_ISCHR(file.st_mode) && major(file.st_rdev) == UNIX98_PTY_SLAVE_MAJOR)) {
    rest->descriptor =
        open(proc_descriptor_path(tid, theirs).text, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  }
  return fstat(rest->descriptor, &copy) == 0 && copy.st_ino == file.st_ino &&
         (!rest->is_socket || waits_for_all(rest->descriptor, rest->receives));
}

static void skip(struct remainder *rest, uint64_t bytes) {
  rest->done += bytes;
  for (struct iovec *each = rest->buffers; each < rest->buffers + rest->buffer_count; each++) {
    size_t taken = MIN(bytes, each->iov_len);
    *each = (struct iovec){(char *)each->iov_base + taken, each->iov_len - taken};
    bytes -= taken;
  }
}

bool remainder_open(struct remainder *rest, pid_t process, const struct call_return *returning) {
  *rest = (struct remainder){.descriptor = -1};
  bool is_open = returning->result > 0 && read_buffers(rest, returning->tid, &returning->call) &&
                 (uint64_t)returning->result < rest->total &&
                 open_file(rest, process, returning->tid, (int)returning->call.arguments[0]);
  if (is_open)
    skip(rest, (uint64_t)returning->result);
  else
    remainder_close(rest);
  return is_open;
}

void remainder_close(struct remainder *rest) {
  if (rest->buffers)
    close(rest->descriptor);
  free(rest->buffers);
  rest->buffers = NULL;
}

// The tracer blocks SIGPIPE, so a reader that has gone only ends the transfer.
static ssize_t move_piece(const struct remainder *rest, pid_t tid) {
  char bytes[PIECE_BYTES];
  struct iovec piece = {bytes, MIN(sizeof bytes, rest->total - rest->done)};
  ssize_t size = rest->receives
                     ? recv(rest->descriptor, bytes, piece.iov_len, MSG_DONTWAIT)
                     : process_vm_readv(tid, &piece, 1, rest->buffers, rest->buffer_count, 0);
  if (size <= 0)
    return size;
  piece.iov_len = (size_t)size;
  if (rest->receives)
    return process_vm_writev(tid, &piece, 1, rest->buffers, rest->buffer_count, 0);
  return rest->is_socket ? send(rest->descriptor, bytes, piece.iov_len, MSG_DONTWAIT)
                         : write(rest->descriptor, bytes, piece.iov_len);
}

bool remainder_advance(struct remainder *rest, struct call_return *returning) {
  while (rest->done < rest->total) {
    ssize_t moved = move_piece(rest, returning->tid);
    if (moved <= 0)
      return moved < 0 && errno == EAGAIN && !system_call_is_signalled(returning);
    skip(rest, (uint64_t)moved);
    system_call_set_result(returning, (int64_t)rest->done);
  }
  return false;
}

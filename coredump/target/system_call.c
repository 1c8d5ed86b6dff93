// To a system call, a ptrace stop looks like a signal. The kernel starts most calls again when it
// finds that no handler is to run, but those that signal(7) lists return EINTR regardless.
//
// A transfer that has moved some bytes returns their count, as it does after SIGSTOP. The tracer
// must not move the rest: it cannot move bytes and count them in one step, so if it were killed
// between the two, the program would send them twice or never receive them.
#include "coredump/target/system_call.h"

#include "common/array.h"
#include "coredump/target/proc_files.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <linux/major.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

enum {
  RESTART_IF_UNHANDLED = 514,    // the kernel's ERESTARTNOHAND
  EPOLL_PWAIT2 = 441,            // on every architecture; older headers lack it
  LONGEST_TRANSFER = 0x7ffff000, // in bytes: the kernel's MAX_RW_COUNT
};

bool system_call_read(pid_t tid, struct system_call *call) {
  char text[256], *next = text;
  uint64_t fields[sizeof *call / sizeof(uint64_t)];
  *call = (struct system_call){0};
  proc_read_start(proc_path(tid, "syscall").text, text, sizeof text);
  if (*text < '0' || *text > '9') // it says "running", or -1 for a sleep in a page fault
    return false;
  ARRAY_FOR_EACH (field, fields, ARRAY_LENGTH(fields))
    *field = strtoull(next, &next, 0);
  memcpy(call, fields, sizeof *call);
  return call->pc != 0;
}

static bool may_be_cut_short(const struct system_call *call) {
  const uint64_t *arguments = call->arguments;
  switch (call->number) {
  case SYS_write:
  case SYS_sendto:
    return arguments[2] > PIPE_BUF;
  case SYS_recvfrom:
    return arguments[3] & MSG_WAITALL;
  case SYS_recvmsg:
    return arguments[2] & MSG_WAITALL;
  case SYS_recvmmsg:
    return arguments[2] > 1 && !(arguments[3] & MSG_WAITFORONE);
  case SYS_io_getevents:
  case SYS_io_pgetevents:
    return arguments[1] > 1;
  case SYS_io_uring_enter:
    return arguments[1] > 0 || arguments[2] > 1;
  case SYS_writev:
  case SYS_pwritev2:
  case SYS_sendmsg:
  case SYS_sendmmsg:
  case SYS_sendfile:
  case SYS_splice:
    return true;
  default:
    return false;
  }
}

// These have done nothing when they fail with EINTR. That is not so of close, or of every ioctl. A
// second connect waits for the first, as when the kernel starts one again.
static bool may_be_repeated(uint64_t number) {
  static const uint16_t numbers[] = {
      SYS_read,        SYS_readv,    SYS_preadv2,      SYS_write,          SYS_writev,
      SYS_pwritev2,    SYS_sendfile, SYS_splice,       SYS_accept,         SYS_accept4,
      SYS_connect,     SYS_sendto,   SYS_sendmsg,      SYS_sendmmsg,       SYS_recvfrom,
      SYS_recvmsg,     SYS_recvmmsg, SYS_semop,        SYS_semtimedop,     SYS_rt_sigtimedwait,
      SYS_epoll_pwait, EPOLL_PWAIT2, SYS_io_getevents, SYS_io_uring_enter,
#ifdef SYS_epoll_wait
      SYS_epoll_wait,
#endif
  };
  ARRAY_FOR_EACH (each, numbers, ARRAY_LENGTH(numbers))
    if (*each == number)
      return true;
  return false;
}

bool system_call_is_fragile(const struct arch *arch, const struct system_call *call) {
  return may_be_cut_short(call) ||
         (arch->system_call.loses_argument && may_be_repeated(call->number));
}

bool stop_request(struct stop *stop) {
  if (stop->arch->system_call.loses_argument)
    system_call_read(stop->tid, &stop->asleep);
  return ptrace(PTRACE_INTERRUPT, stop->tid, NULL, NULL) == 0;
}

void stop_note(struct stop *stop, int status) {
  bool is_ptrace_event = status >> 8;
  stop->signal = is_ptrace_event ? 0 : status;
  stop->is_group_stop = is_ptrace_event && (status & 0xff) != SIGTRAP;
}

static bool transfer(int request, const struct stop *stop, uint64_t *registers) {
  struct iovec vector = {registers, stop->arch->regset_size};
  return ptrace(request, stop->tid, (uintptr_t)NT_PRSTATUS, &vector) == 0 &&
         vector.iov_len == stop->arch->regset_size;
}

static size_t index_of(const struct stop *stop, int number) {
  return stop->arch->regset_offsets[number] / WORD_BYTES;
}

// AArch64 forgets that a thread is in a call before it stops it, so /proc shows no arguments. The
// kernel keeps its copy of the first, though, and reports it for a stop whose siginfo is that of a
// seccomp event. Setting the call's number instead would make newer kernels overwrite the copy.
//
// A thread that is leaving sigreturn looks just the same, but the copy is then sigreturn's own. So
// the thread must have been seen asleep in this very call after it was seized, since when no
// handler can have started, and the copy must be the argument that was seen then.
static bool read_forgotten_call(const struct stop *stop, const uint64_t *registers,
                                struct system_call *call) {
  *call = stop->asleep;
  siginfo_t real;
  if (call->pc != registers[index_of(stop, REGISTER_PC)] ||
      call->stack_pointer != registers[index_of(stop, REGISTER_SP)] ||
      call->number != registers[stop->arch->system_call.number] ||
      ptrace(PTRACE_GETSIGINFO, stop->tid, NULL, &real) != 0)
    return false;
  siginfo_t event = real;
  event.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
  struct __ptrace_syscall_info info = {0};
  ptrace(PTRACE_SETSIGINFO, stop->tid, NULL, &event);
  ptrace(PTRACE_GET_SYSCALL_INFO, stop->tid, sizeof info, &info);
  ptrace(PTRACE_SETSIGINFO, stop->tid, NULL, &real);
  return info.op == PTRACE_SYSCALL_INFO_SECCOMP &&
         memcmp(info.seccomp.args, call->arguments, sizeof call->arguments) == 0;
}

// Whether a signal is on its way that would have ended the call even with no tracer.
static bool is_signalled(const struct stop *stop) {
  struct proc_status status;
  if (!proc_read_status(stop->tid, &status) || status.state != 't')
    return true;
  const struct signal_sets *signals = &status.signals;
  uint64_t coming =
      (signals->pending & ~signals->blocked) | (stop->signal ? signal_bit(stop->signal) : 0);
  uint64_t ignored_by_default =
      signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) | signal_bit(SIGWINCH);
  return coming & ~signals->ignored & (signals->caught | ~ignored_by_default);
}

// getrandom, /dev/zero and /dev/urandom look for a signal after each page. Reading them again
// loses nothing.
static bool is_short_read_of_endless_source(pid_t tid, const struct system_call *call,
                                            uint64_t result) {
  enum {
    ZERO = 5,
    RANDOM = 8,
    URANDOM = 9
  }; // minor numbers
  if (call->number == SYS_getrandom)
    return result < MIN(call->arguments[1], LONGEST_TRANSFER);
  struct stat file;
  return call->number == SYS_read && result < MIN(call->arguments[2], LONGEST_TRANSFER) &&
         stat(proc_path(tid, "fd/%d", (int)call->arguments[0]).text, &file) == 0 &&
         S_ISCHR(file.st_mode) &&
         (file.st_rdev == makedev(MEM_MAJOR, ZERO) || file.st_rdev == makedev(MEM_MAJOR, RANDOM) ||
          file.st_rdev == makedev(MEM_MAJOR, URANDOM));
}

// One write of the registers does it, so a tracer that is killed leaves nothing half done.
static void restart(const struct stop *stop, const struct system_call *call, uint64_t *registers) {
  const struct system_call_abi *abi = &stop->arch->system_call;
  registers[abi->result] = (uint64_t)-RESTART_IF_UNHANDLED;
  if (abi->loses_argument) {
    if (is_signalled(stop))
      return;
    // This ends the mask of a call like epoll_pwait, so a signal that comes now waits for the call.
    uint64_t mask;
    if (ptrace(PTRACE_GETSIGMASK, stop->tid, sizeof mask, &mask) == 0)
      ptrace(PTRACE_SETSIGMASK, stop->tid, sizeof mask, &mask);
    registers[index_of(stop, REGISTER_PC)] -= abi->instruction_bytes;
    registers[abi->result] = call->arguments[0];
  }
  transfer(PTRACE_SETREGSET, stop, registers);
}

bool stop_mend_call(const struct stop *stop) {
  const struct system_call_abi *abi = &stop->arch->system_call;
  uint64_t registers[MAX_REGSET_BYTES / WORD_BYTES];
  if (stop->is_group_stop || !transfer(PTRACE_GETREGSET, stop, registers))
    return true;
  uint64_t number = registers[abi->number], result = registers[abi->result];
  bool has_count = (int64_t)result > 0;
  struct system_call call;
  if ((!has_count && (int64_t)result != -EINTR) ||
      (!may_be_repeated(number) && number != SYS_getrandom) ||
      !(abi->loses_argument ? read_forgotten_call(stop, registers, &call)
                            : system_call_read(stop->tid, &call)))
    return true;
  if (!has_count ||
      (is_short_read_of_endless_source(stop->tid, &call, result) && !is_signalled(stop)))
    restart(stop, &call, registers);
  return !has_count || !may_be_cut_short(&call);
}

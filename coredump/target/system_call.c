// To a system call, a ptrace stop looks like a signal. The kernel starts most calls again when it
// finds that no handler is to run, but those that signal(7) lists return EINTR regardless.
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
  RESTART_IF_UNHANDLED = 514, // the kernel's ERESTARTNOHAND
  EPOLL_PWAIT2 = 441,         // on every architecture; older headers lack it
  SIGNAL_FRAME_REACH = 16384, // how far below the stack pointer a signal saves the registers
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

static bool transfer(enum __ptrace_request request, struct call_return *returning) {
  size_t size = returning->arch->regset_size;
  struct iovec vector = {returning->registers, size};
  return ptrace(request, returning->tid, (uintptr_t)NT_PRSTATUS, &vector) == 0 &&
         vector.iov_len == size;
}

static uint64_t *register_of(struct call_return *returning, int number) {
  return &returning->registers[returning->arch->regset_offsets[number] / WORD_BYTES];
}

// A thread that is leaving sigreturn has the registers of the call that the signal interrupted,
// but the kernel's copy of the first argument is no longer that call's. The signal's frame then
// lies below the stack pointer, with that pointer and the PC side by side.
static bool may_be_leaving_handler(struct call_return *returning) {
  uint64_t saved[] = {*register_of(returning, REGISTER_SP), *register_of(returning, REGISTER_PC)};
  char below[1024];
  struct iovec local = {below, sizeof below}, remote = local;
  for (uint64_t depth = sizeof below; depth <= SIGNAL_FRAME_REACH; depth += sizeof below / 2) {
    remote.iov_base = (void *)(saved[0] - depth);
    if (process_vm_readv(returning->tid, &local, 1, &remote, 1, 0) == sizeof below &&
        memmem(below, sizeof below, saved, sizeof saved))
      return true;
  }
  return false;
}

// AArch64 forgets that a thread is in a call before it stops it, so /proc shows no arguments. The
// kernel keeps its copy of the first, though, and reports it for a stop whose siginfo is that of a
// seccomp event. Setting the call's number instead would make newer kernels overwrite the copy.
static bool read_forgotten_call(struct call_return *returning, uint64_t number) {
  const struct system_call_abi *abi = &returning->arch->system_call;
  pid_t tid = returning->tid;
  uint64_t address = *register_of(returning, REGISTER_PC) - sizeof abi->instruction;
  siginfo_t stop;
  if ((uint32_t)ptrace(PTRACE_PEEKTEXT, tid, address, NULL) != abi->instruction ||
      (!returning->was_asleep && may_be_leaving_handler(returning)) ||
      ptrace(PTRACE_GETSIGINFO, tid, NULL, &stop) != 0)
    return false;
  siginfo_t event = stop;
  event.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
  struct __ptrace_syscall_info info = {0};
  ptrace(PTRACE_SETSIGINFO, tid, NULL, &event);
  ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
  ptrace(PTRACE_SETSIGINFO, tid, NULL, &stop);
  returning->call = (struct system_call){.number = number};
  memcpy(returning->call.arguments, info.seccomp.args, sizeof info.seccomp.args);
  return info.op == PTRACE_SYSCALL_INFO_SECCOMP &&
         info.seccomp.args[0] != (uint64_t)returning->result;
}

bool system_call_read_return(struct call_return *returning) {
  const struct system_call_abi *abi = &returning->arch->system_call;
  if (!transfer(PTRACE_GETREGSET, returning))
    return false;
  uint64_t number = returning->registers[abi->number];
  returning->result = (int64_t)returning->registers[abi->result];
  if ((returning->result <= 0 && returning->result != -EINTR) ||
      !(may_be_repeated(number) || number == SYS_getrandom))
    return false;
  return abi->loses_argument ? read_forgotten_call(returning, number)
                             : system_call_read(returning->tid, &returning->call);
}

void system_call_set_result(struct call_return *returning, int64_t result) {
  returning->result = result;
  returning->registers[returning->arch->system_call.result] = (uint64_t)result;
  transfer(PTRACE_SETREGSET, returning);
}

bool system_call_is_signalled(const struct call_return *returning) {
  struct proc_status status;
  if (!proc_read_status(returning->tid, &status) || status.state != 't')
    return true;
  const struct signal_sets *signals = &status.signals;
  uint64_t coming = (signals->pending & ~signals->blocked) |
                    (returning->signal ? signal_bit(returning->signal) : 0);
  uint64_t ignored_by_default =
      signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) | signal_bit(SIGWINCH);
  return coming & ~signals->ignored & (signals->caught | ~ignored_by_default);
}

// getrandom, /dev/zero and /dev/urandom look for a signal after each page. Reading them again
// loses nothing.
static bool is_short_read_of_endless_source(const struct call_return *returning) {
  enum {
    ZERO = 5,
    RANDOM = 8,
    URANDOM = 9
  }; // minor numbers
  const struct system_call *call = &returning->call;
  uint64_t result = (uint64_t)returning->result;
  if (call->number == SYS_getrandom)
    return result < MIN(call->arguments[1], LONGEST_TRANSFER);
  struct stat file;
  return call->number == SYS_read && result < MIN(call->arguments[2], LONGEST_TRANSFER) &&
         stat(proc_descriptor_path(returning->tid, (int)call->arguments[0]).text, &file) == 0 &&
         S_ISCHR(file.st_mode) &&
         (file.st_rdev == makedev(MEM_MAJOR, ZERO) || file.st_rdev == makedev(MEM_MAJOR, RANDOM) ||
          file.st_rdev == makedev(MEM_MAJOR, URANDOM));
}

bool system_call_restart(struct call_return *returning) {
  const struct system_call_abi *abi = &returning->arch->system_call;
  if (returning->result != -EINTR &&
      (!is_short_read_of_endless_source(returning) || system_call_is_signalled(returning)))
    return false;
  if (!abi->loses_argument) {
    system_call_set_result(returning, -RESTART_IF_UNHANDLED);
  } else if (!system_call_is_signalled(returning)) {
    // This ends the mask of a call like epoll_pwait, so a signal that comes now waits for the call.
    uint64_t mask;
    if (ptrace(PTRACE_GETSIGMASK, returning->tid, sizeof mask, &mask) == 0)
      ptrace(PTRACE_SETSIGMASK, returning->tid, sizeof mask, &mask);
    *register_of(returning, REGISTER_PC) -= sizeof abi->instruction;
    system_call_set_result(returning, (int64_t)returning->call.arguments[0]);
  }
  return true;
}

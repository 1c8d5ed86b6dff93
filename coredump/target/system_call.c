// To a system call, a ptrace stop looks like a signal. The kernel starts most calls again when it
// finds that no handler is to run, but those that signal(7) lists return EINTR regardless.
#include "coredump/target/system_call.h"

#include "common/array.h"
#include "coredump/target/proc_files.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
  RESTART_IF_UNHANDLED = 514, // the kernel's ERESTARTNOHAND
  EPOLL_PWAIT2 = 441,         // on every architecture; older headers lack it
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

struct sleep system_call_prepare(const struct arch *arch, pid_t tid) {
  struct sleep sleep = {0};
  struct proc_status status;
  if (arch->system_call.loses_argument && proc_read_status(tid, &status) &&
      system_call_read(tid, &sleep.call))
    sleep.count = status.sleeps;
  return sleep;
}

static bool transfer(enum __ptrace_request request, pid_t tid, void *data, size_t size) {
  struct iovec vector = {data, size};
  return ptrace(request, tid, (uintptr_t)NT_PRSTATUS, &vector) == 0 && vector.iov_len == size;
}

// The stop itself counts as one sleep.
static bool is_same_call(const struct arch *arch, const uint64_t *registers,
                         const struct proc_status *status, const struct sleep *before) {
  const struct system_call_abi *abi = &arch->system_call;
  const struct system_call *call = &before->call;
  return registers[arch->regset_offsets[REGISTER_PC] / WORD_BYTES] == call->pc &&
         registers[arch->regset_offsets[REGISTER_SP] / WORD_BYTES] == call->stack_pointer &&
         registers[abi->number] == call->number && status->sleeps <= before->count + 1 &&
         memcmp(registers + abi->result + 1, call->arguments + 1,
                sizeof call->arguments - WORD_BYTES) == 0;
}

// Changes the registers to what they were before the call.
static bool rewind_call(const struct arch *arch, pid_t tid, uint64_t *registers,
                        const struct sleep *before, int signal) {
  struct proc_status status;
  if (!proc_read_status(tid, &status) || !is_same_call(arch, registers, &status, before))
    return false;
  const struct signal_sets *signals = &status.signals;
  uint64_t coming = (signals->pending & ~signals->blocked) | (signal ? signal_bit(signal) : 0);
  if (coming & signals->caught)
    return false;
  registers[arch->system_call.result] = before->call.arguments[0];
  registers[arch->regset_offsets[REGISTER_PC] / WORD_BYTES] -= arch->system_call.instruction_bytes;
  // This ends the mask of a call like epoll_pwait, so a signal that comes now waits for the call.
  uint64_t mask;
  if (ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) == 0)
    ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
  return true;
}

void system_call_restart(const struct arch *arch, pid_t tid, const struct sleep *before,
                         int signal) {
  const struct system_call_abi *abi = &arch->system_call;
  uint64_t registers[MAX_REGSET_BYTES / WORD_BYTES];
  if (!transfer(PTRACE_GETREGSET, tid, registers, arch->regset_size) ||
      registers[abi->result] != (uint64_t)-EINTR || !may_be_repeated(registers[abi->number]))
    return;
  if (!abi->loses_argument)
    registers[abi->result] = (uint64_t)-RESTART_IF_UNHANDLED;
  else if (!rewind_call(arch, tid, registers, before, signal))
    return;
  transfer(PTRACE_SETREGSET, tid, registers, arch->regset_size);
}

#include "coredump/target/tracee.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
  TRACER_STACK_BYTES = 8 << 20, // it may run the whole analysis, whatever `ulimit -s` says
};

static bool read_regset(const struct arch *arch, struct thread *thread, uint32_t type) {
  uint64_t words[MAX_REGSET_BYTES / WORD_BYTES];
  struct iovec vector = {words, arch_regset_size(arch, type)};
  return ptrace(PTRACE_GETREGSET, thread->tid, (uintptr_t)type, &vector) == 0 &&
         thread_read_regset(arch, thread, type, words, vector.iov_len);
}

bool tracee_read_registers(const struct arch *arch, struct thread *thread) {
  return read_regset(arch, thread, NT_PRSTATUS);
}

void tracee_read_thread_pointer(const struct arch *arch, struct thread *thread) {
  if (arch->thread_pointer.regset != NT_PRSTATUS)
    read_regset(arch, thread, arch->thread_pointer.regset);
}

// Asking a thread that has none makes some kernels log a warning, hence the look at its status.
static void read_shadow_pointer(const struct arch *arch, struct thread *thread,
                                const struct proc_status *status) {
  thread->pointer_state = status->shadow_stack ? POINTER_UNKNOWN : POINTER_OFF;
  if (status->shadow_stack && !read_regset(arch, thread, arch->shadow_pointer.regset) &&
      !arch->status_key && errno == EINVAL)
    thread->pointer_state = POINTER_OFF; // the kernel or the processor has none
  thread->own_tid = status->own_tid;
}

void tracee_read_shadow_pointer(struct thread *thread) {
  const struct arch *arch = arch_for_machine(arch_host_machine());
  struct proc_status status;
  if (arch && proc_read_status(thread->tid, &status))
    read_shadow_pointer(arch, thread, &status);
}

bool tracee_add_thread(struct target *target, pid_t tid, const struct proc_status *status,
                       bool is_stopped, struct error *error) {
  const struct arch *arch = target->arch;
  struct thread thread = {.tid = tid, .own_tid = tid, .name = status->name};
  if (is_stopped) {
    errno = 0;
    if (!tracee_read_registers(arch, &thread))
      return errno == ESRCH ||
             error_set(error, ERROR_UNSUPPORTED,
                       "it is a 32-bit process, and only %s are supported", arch_supported_names);
    tracee_read_thread_pointer(arch, &thread);
    if (arch->signature_mask.name)
      read_regset(arch, &thread, arch->signature_mask.regset);
    if (arch->vector_length.name)
      read_regset(arch, &thread, arch->vector_length.regset);
    read_shadow_pointer(arch, &thread, status);
  }
  struct thread *added = target_add_thread(target, tid, error);
  if (added)
    *added = thread;
  return added != NULL;
}

struct tracer {
  void *(*run)(void *);
  void *argument;
  pid_t tid;
};

static void *run_tracer(void *argument) {
  struct tracer *tracer = argument;
  tracer->tid = gettid();
  return tracer->run(tracer->argument);
}

// The program's signal handlers must not run on a thread that it knows nothing of, unless it
// faults.
static int start_tracer(pthread_t *thread, struct tracer *tracer) {
  sigset_t blocked, before;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, TRACER_STACK_BYTES);
  int failure = pthread_create(thread, &attributes, run_tracer, tracer);
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return failure;
}

bool tracer_run(void *(*run)(void *), void *argument, struct error *error) {
  pthread_t thread;
  struct tracer tracer = {.run = run, .argument = argument};
  int failure = start_tracer(&thread, &tracer);
  if (failure)
    return error_set(error, ERROR_SYSTEM, "cannot start a thread: %s", strerror(failure));
  int cancel_state; // the tracer uses the caller's frame, so that must stay
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  pthread_join(thread, NULL);
  // The kernel lets go of the tracees a little later. If this program is itself being traced, the
  // thread stays as a zombie after that.
  for (char state; (state = proc_read_state(tracer.tid)) && state != 'Z' && state != 'X';)
    sched_yield();
  pthread_setcancelstate(cancel_state, NULL);
  return true;
}

// PTRACE_INTERRUPT reaches a thread wherever it is. Inside a system call it acts as a signal does:
// a large write to a pipe returns with part of its data written, and nothing can undo that. A look
// beforehand does not help, since the thread may enter the call a moment later.
//
// A perf event, though, can be told to fire in user mode only, and to send a signal when it does.
// The thread takes that before its next instruction, and stops for its tracer, which drops it.
//
// That alone would charge the time in system calls to the code around them. So a second event, the
// probe, records where the thread is just before. If that is in the kernel, the sample is taken at
// a hardware breakpoint instead, on the instruction that the thread returns to.
//
// Nothing here needs undoing. The events go with their descriptors, and the signal is harmless.
#include "coredump/target/trigger.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
  SHORTEST_BEAT = 20 * 1000,
  CALLS_IN_A_BEAT = 64, // trivial system calls
  TIMINGS = 4,
  // glibc never lets a program block this one or wait for it, and its handler ignores any that
  // another process sent.
  SIGNAL_SETXID = 33,
  // Where a real-time signal cannot be queued, the kernel sends SIGIO in its place, which kills.
  SPARE_QUEUE_PLACES = 64,
};

uint64_t monotonic_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t trigger_measure_beat(void) {
  uint64_t least = UINT64_MAX;
  for (int timing = 0; timing < TIMINGS; timing++) {
    uint64_t start = monotonic_nanoseconds();
    for (int i = 0; i < CALLS_IN_A_BEAT; i++)
      getppid();
    uint64_t taken = monotonic_nanoseconds() - start;
    least = MIN(least, taken);
  }
  return MAX(least, SHORTEST_BEAT);
}

int trigger_choose_signal(const struct proc_status *status) {
  const struct signal_sets *signals = &status->signals;
  uint64_t open = ~signals->blocked & ~signals->pending;
  if (open & signals->caught & signal_bit(SIGNAL_SETXID) && signals->room >= SPARE_QUEUE_PLACES)
    return SIGNAL_SETXID;
  // These two are ignored by default, and a handler for the second must put up with a needless one.
  if (open & ~signals->caught & signal_bit(SIGURG))
    return SIGURG;
  return open & signal_bit(SIGWINCH) ? SIGWINCH : 0;
}

// The first page describes the ring buffer, and the second is that.
static size_t ring_bytes(void) {
  return 2 * (size_t)getpagesize();
}

static void close_probe(struct trigger *trigger) {
  if (trigger->ring) {
    munmap(trigger->ring, ring_bytes());
    close(trigger->probe);
  }
  trigger->ring = NULL;
}

void trigger_close(struct trigger *trigger) {
  close_probe(trigger);
  if (trigger->stage != TRIGGER_NONE)
    close(trigger->clock);
  if (trigger->stage == TRIGGER_BREAKPOINT)
    close(trigger->breakpoint);
  *trigger =
      (struct trigger){.tid = trigger->tid, .signal = trigger->signal, .beat = trigger->beat};
}

void trigger_arm(const struct trigger *trigger) {
  if (trigger->ring)
    ioctl(trigger->probe, PERF_EVENT_IOC_REFRESH, 1);
  if (trigger->stage == TRIGGER_BREAKPOINT)
    ioctl(trigger->breakpoint, PERF_EVENT_IOC_REFRESH, 1);
  ioctl(trigger->clock, PERF_EVENT_IOC_REFRESH, 1);
}

void trigger_disarm(const struct trigger *trigger) {
  if (trigger->stage != TRIGGER_NONE)
    ioctl(trigger->clock, PERF_EVENT_IOC_DISABLE, 0);
  if (trigger->stage == TRIGGER_BREAKPOINT)
    ioctl(trigger->breakpoint, PERF_EVENT_IOC_DISABLE, 0);
}

// Returns a descriptor, or -1.
static int open_event(struct perf_event_attr *attributes, pid_t tid, pid_t recipient, int signal) {
  attributes->size = sizeof *attributes;
  attributes->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
  attributes->disabled = attributes->exclude_hv = true;
  int event = (int)syscall(SYS_perf_event_open, attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
  struct f_owner_ex owner = {F_OWNER_TID, recipient};
  if (event < 0 || (fcntl(event, F_SETOWN_EX, &owner) == 0 && fcntl(event, F_SETSIG, signal) == 0 &&
                    fcntl(event, F_SETFL, O_ASYNC) == 0))
    return event;
  close(event);
  return -1;
}

static struct perf_event_attr task_clock(uint64_t period) {
  return (struct perf_event_attr){
      .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK, .sample_period = period};
}

static bool replace_by_clock(struct trigger *trigger, uint64_t period) {
  struct perf_event_attr attributes = task_clock(period);
  attributes.exclude_kernel = true;
  int clock = open_event(&attributes, trigger->tid, trigger->tid, trigger->signal);
  if (clock < 0)
    return false;
  trigger_close(trigger);
  trigger->stage = TRIGGER_CLOCK;
  trigger->clock = clock;
  trigger->period = period;
  return true;
}

// The period is two to five beats. It varies, so that it does not always end at one point of a
// short burst of work.
bool trigger_by_clock(struct trigger *trigger) {
  return replace_by_clock(trigger,
                          2 * trigger->beat + monotonic_nanoseconds() * 7919 % (3 * trigger->beat));
}

bool trigger_at_return(struct trigger *trigger, const struct arch *arch,
                       struct kernel_entry entry) {
  struct perf_event_attr attributes = {.type = PERF_TYPE_BREAKPOINT,
                                       .sample_period = 1,
                                       .exclude_kernel = true,
                                       .bp_type = HW_BREAKPOINT_X,
                                       .bp_addr = entry.pc,
                                       .bp_len = arch->breakpoint_length};
  int breakpoint = open_event(&attributes, trigger->tid, trigger->tid, trigger->signal);
  if (breakpoint < 0)
    return false;
  if (!replace_by_clock(trigger, TRIGGER_PATIENCE * trigger->beat)) {
    close(breakpoint);
    return false;
  }
  trigger->stage = TRIGGER_BREAKPOINT;
  trigger->breakpoint = breakpoint;
  trigger->entry = entry;
  return true;
}

// It is a beat ahead, so that it does not find the kernel at work on the clock.
bool trigger_add_probe(struct trigger *trigger, const struct arch *arch) {
  struct perf_event_attr attributes = task_clock(trigger->period - trigger->beat);
  attributes.sample_type = PERF_SAMPLE_REGS_USER;
  attributes.sample_regs_user = arch->perf_stack_pointer_and_pc;
  if ((trigger->probe = open_event(&attributes, trigger->tid, gettid(), SIGCHLD)) < 0)
    return false;
  void *ring = mmap(NULL, ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, trigger->probe, 0);
  if (ring == MAP_FAILED)
    close(trigger->probe);
  else
    trigger->ring = ring;
  return trigger->ring != NULL;
}

bool trigger_read_probe(struct trigger *trigger, struct kernel_entry *entry) {
  const struct perf_event_mmap_page *description = trigger->ring;
  struct {
    struct perf_event_header header;
    uint64_t abi, stack_pointer, pc;
  } sample;
  if (!description || !__atomic_load_n(&description->data_head, __ATOMIC_ACQUIRE))
    return false;
  memcpy(&sample, (const char *)trigger->ring + description->data_offset, sizeof sample);
  *entry = (struct kernel_entry){sample.pc, sample.stack_pointer};
  bool is_new = !trigger->has_read_probe;
  trigger->has_read_probe = true;
  return is_new && sample.header.type == PERF_RECORD_SAMPLE &&
         sample.abi == PERF_SAMPLE_REGS_ABI_64 &&
         (sample.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

uint64_t trigger_time_run(const struct trigger *trigger) {
  struct {
    uint64_t count, time_enabled;
  } value;
  return read(trigger->clock, &value, sizeof value) == sizeof value ? value.time_enabled : 0;
}

bool trigger_has_sent(const struct trigger *trigger, const siginfo_t *info) {
  return trigger->stage != TRIGGER_NONE && info->si_signo == trigger->signal &&
         (info->si_code == POLL_IN || info->si_code == POLL_HUP);
}

#include "runtime/lib/report/report.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/close_range.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/abi/shstk.h"
#include "runtime/lib/log/table.h"
#include "runtime/lib/stacks/signal_stack.h"
#include "runtime/lib/trace/hardware.h"
#include "runtime/lib/trace/trace.h"

#define MOST_FRAMES 256
#define WRITE_TIMEOUT_MILLISECONDS 2000
#define SPARE_DESCRIPTORS 8

/* Absolute, so that the program may change its directory. Empty for standard error. */
static char report_path[PATH_MAX];

int shstk_report_prepare(const char *path) {
  char whole[PATH_MAX] = "";
  if (path && *path) {
    size_t length = *path != '/' && getcwd(whole, sizeof whole - 1) ? strlen(whole) : 0;
    if (length)
      whole[length++] = '/';
    if (strlen(path) >= sizeof whole - length)
      return -ENAMETOOLONG;
    memcpy(whole + length, path, strlen(path) + 1);
  }
  memcpy(report_path, whole, sizeof whole);
  shstk_symbolizer_locate();
  return 0;
}

/* Running out of descriptors is a common way to a crash. The report needs a few, so this thread
 * takes a table of its own and closes the last ones in it. */
static void free_descriptors(void) {
  struct rlimit limit = {0};
  SYSCALL(SYS_getrlimit, RLIMIT_NOFILE, &limit);
  long last = (long)limit.rlim_cur - 1, first = last - SPARE_DESCRIPTORS + 1;
  if (first > STDERR_FILENO && SYSCALL(SYS_fcntl, first, F_GETFD) >= 0)
    SYSCALL(SYS_close_range, first, last, CLOSE_RANGE_UNSHARE);
}

static int open_report(void) {
  char path[PATH_MAX];
  struct message pid = {0};
  shstk_message_format(&pid, "%ld", SYSCALL(SYS_getpid));
  size_t length = 0;
  for (const char *at = report_path; *at && length + pid.length < sizeof path; at++) {
    if (at[0] == '%' && at[1] == 'p') {
      memcpy(path + length, pid.text, pid.length);
      length += pid.length;
      at++;
    } else {
      path[length++] = *at;
    }
  }
  path[length] = '\0';
  if (!length)
    return STDERR_FILENO;
  /* A FIFO that nobody reads must not keep the process from dying. */
  const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  long descriptor = SYSCALL(SYS_openat, AT_FDCWD, path, flags, 0600);
  if (descriptor >= 0)
    return (int)descriptor;
  shstk_write_text(STDERR_FILENO, "shstk: cannot open the report's file, so the report follows; "
                                  "check that its folder exists and is writable\n");
  return STDERR_FILENO;
}

/* A pipe that nobody reads must not keep the process from dying. */
static bool has_room(int descriptor) {
  return shstk_await_writable(descriptor, WRITE_TIMEOUT_MILLISECONDS) != NOT_WRITABLE;
}

/* One frame more than is written, to show that there were more. */
struct trace {
  size_t count;
  void *frames[MOST_FRAMES + 1];
};

static void write_markup(int descriptor, const struct trace *trace, bool transient) {
  /* If the module table cannot be had, the trace brings the modules that it needs. */
  bool has_table = shstk_table_write(descriptor, transient) == 0;
  struct shstk_log_options options = {.size = sizeof options,
                                      .flags =
                                          SHSTK_LOG_FIRST_PC | (has_table ? SHSTK_LOG_BARE : 0),
                                      .frames = trace->frames,
                                      .frame_count = trace->count,
                                      .max_frames = MOST_FRAMES};
  shstk_log_trace(descriptor, &options);
}

static void add_names(int descriptor, const struct trace *trace) {
  long markup = shstk_symbolizer_found() ? SYSCALL(SYS_memfd_create, "shstk", MFD_CLOEXEC) : -1;
  if (markup >= 0) {
    write_markup((int)markup, trace, true);
    SYSCALL(SYS_lseek, markup, 0, SEEK_SET);
    shstk_write_text(descriptor, "shstk: the same trace, with names\n");
    bool named = shstk_symbolizer_run((int)markup, descriptor);
    SYSCALL(SYS_close, markup);
    if (named)
      return;
  }
  if (has_room(descriptor))
    shstk_write_text(descriptor, "shstk: for names, pass this report through shstk-symbolize\n");
}

/* One thread reports, and its signal then ends the others. A vfork child shares this variable but
 * ends only itself, so the variable holds a process ID and not a flag. */
static void wait_unless_first(void) {
  static long reporter;
  long pid = SYSCALL(SYS_getpid);
  if (__atomic_exchange_n(&reporter, pid, __ATOMIC_ACQ_REL) != pid || pid == 1)
    return;
  for (;;)
    arch_pause();
}

struct crash {
  const siginfo_t *info;
  const ucontext_t *context;
};

static void record_crash(const struct crash *crash, enum shstk_cause cause) {
  struct arch_frame frame = arch_frame_of(crash->context);
  struct entries entries;
  bool hardware = shstk_entries_interrupted(&entries);
  shstk_self.record->crash = (struct shstk_crash){
      .code = crash->info->si_code,
      .cause = cause,
      .fault_address = crash->info->si_addr,
      .pc = (void *)frame.pc,
      .sp = (void *)frame.sp,
      .pointer = hardware ? (void *)entries.next : NULL,
      .context = (void *)crash->context,
  };
  __atomic_store_n(&shstk_self.record->crash.signal, crash->info->si_signo, __ATOMIC_RELEASE);
}

/* At a refused return the function's frame is already gone, so the walk starts at its caller. */
static void gather(const struct crash *crash, const struct return_fault *fault,
                   struct trace *trace) {
  struct frames list = {trace->frames, MOST_FRAMES + 1, .shows_gaps = true};
  if (fault->cause && fault->expected) {
    struct arch_frame frame = arch_frame_of(crash->context);
    struct walk walk = {fault->expected, fault->sp_after, frame.fp, .base = frame.base};
    frames_add(&list, fault->pc);
    frames_add(&list, fault->expected);
    shstk_hardware_trace(fault->callers, &walk, true, &list);
  } else {
    shstk_trace_interrupted(crash->context, &list);
  }
  trace->count = frames_stored(&list);
}

static void report(void *argument) {
  const struct crash *crash = argument;
  free_descriptors();
  struct return_fault fault;
  shstk_fault_diagnose(crash->info, crash->context, &fault);
  bool recorded = shstk_self.record && !shstk_self.in_vfork;
  if (recorded)
    record_crash(crash, fault.cause);
  wait_unless_first();
  int descriptor = open_report();
  if (has_room(descriptor)) {
    shstk_report_describe(descriptor, crash->info, &fault);
    struct trace trace;
    gather(crash, &fault, &trace);
    write_markup(descriptor, &trace, false);
    add_names(descriptor, &trace);
  }
  if (recorded)
    shstk_self.record->crash.context = NULL;
}

void shstk_report_write(const siginfo_t *info, const ucontext_t *context) {
  if (!shstk_self.record || !shstk_self.signal_stack)
    shstk_thread_register();
  /* The program's own alternate stack may be too small. */
  shstk_signal_stack_call(report, &(struct crash){info, context});
}

void shstk_report_return_fault(const struct return_fault *fault) {
  int descriptor = open_report();
  if (has_room(descriptor)) {
    shstk_report_explain(descriptor, fault, false);
    shstk_write_text(descriptor, "shstk: the program's own handler for SIGSEGV runs next\n");
  }
  if (descriptor != STDERR_FILENO)
    SYSCALL(SYS_close, descriptor);
}

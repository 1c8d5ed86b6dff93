// single_stepper PROGRAM [ARG...]: from the program's first SIGTRAP on, runs the trace engine
// at every instruction. Prints each trace that is wrong, and then the counts.
// If the program starts a thread instead, it does so at the first instructions of that.
#include "coredump/library/driver.h"
#include "coredump/report/report.h"
#include "coredump/target/proc.h"
#include "coredump/target/tracee.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  CLONE_BYTES = 64,  // from its system call to where the thread exits
  BIRTH_STEPS = 150, // Arm's exclusive stores, which come later, never succeed when stepped
};

struct counts {
  long verdicts[3], incomplete, gaps, rootless;
};

static int memory_fd;
static uint64_t birthplace; // of the thread, unless it is the main one

static size_t read_memory(void *context, uint64_t address, void *buffer, size_t size) {
  (void)context;
  ssize_t count = pread(memory_fd, buffer, size, (off_t)address);
  return count > 0 ? (size_t)count : 0;
}

static struct analysis *open_analysis(pid_t pid) {
  static struct warnings warnings;
  struct error error;
  char path[32];
  snprintf(path, sizeof path, "/proc/%d/mem", pid);
  memory_fd = open(path, O_RDONLY);
  struct symbolizer *symbolizer =
      symbolizer_open(&(struct sym_options){.warnings = &warnings}, &error);
  struct analysis *analysis =
      analysis_open((struct analysis_options){0}, symbolizer, &warnings, &error);
  struct target *target = analysis->engine.target;
  if (!target_set_machine(target, arch_host_machine(), &error) ||
      !target_add_thread(target, pid, &error) || !proc_read_maps(pid, target, &error))
    errx(1, "%s", error.message);
  proc_read_identity(pid, target);
  tracee_read_shadow_pointer(target->threads);
  target->memory.read = read_memory;
  return analysis;
}

static void read_regset(const struct arch *arch, struct thread *thread, uint32_t type) {
  uint64_t words[MAX_REGSET_BYTES / WORD_BYTES];
  struct iovec vector = {words, arch_regset_size(arch, type)};
  if (ptrace(PTRACE_GETREGSET, thread->tid, (uintptr_t)type, &vector) != 0 ||
      !thread_read_regset(arch, thread, type, words, vector.iov_len))
    err(1, "cannot read regset %#x", type);
}

// What is known of the code carries over from step to step, or the emulator would take too long.
static void analyse_again(struct analysis *analysis) {
  struct error error;
  struct target *target = analysis->engine.target;
  struct thread *thread = target->threads;
  read_regset(target->arch, thread, NT_PRSTATUS);
  if (thread->pointer_state == POINTER_KNOWN)
    read_regset(target->arch, thread, target->arch->shadow_pointer.regset);
  memset(target->cache.filled, false, sizeof target->cache.filled);
  if (analysis->count)
    trace_free(analysis->traces);
  free(analysis->traces);
  analysis->count = 0;
  if (!analysis_collect(analysis, &error) || !analysis_finish(analysis, &error))
    errx(1, "%s", error.message);
}

static bool is_root(struct site *site) {
  return birthplace ? site->pc - birthplace < CLONE_BYTES
                    : strcmp(site_function(site) ?: "", "main") == 0;
}

static void count(struct analysis *analysis, struct counts *counts) {
  const struct trace *trace = analysis->traces;
  bool has_root = false, has_gap = false;
  for (size_t i = 0; i < trace->frames.count; i++) {
    has_root = (has_root && !birthplace) || is_root(trace->frames.items[i].site);
    has_gap |= trace->frames.items[i].gap_before;
  }
  counts->verdicts[trace->verdict]++;
  bool is_cut_short = trace->incomplete.code && trace->incomplete.code != REASON_FRAMES_MISSING;
  counts->incomplete += is_cut_short;
  counts->gaps += has_gap;
  counts->rootless += !has_root && !has_gap;
  if (trace->verdict == SHSTK_VERDICT_DAMAGED || is_cut_short || !(has_root || has_gap))
    report_text(stderr, analysis, NULL, &(struct shstk_report_options){.check = true});
}

int main(int argc, char **argv) {
  if (argc < 2)
    errx(2, "usage: single_stepper PROGRAM [ARG...]");
  pid_t pid = fork();
  if (!pid) {
    ptrace(PTRACE_TRACEME, 0, NULL, NULL);
    execv(argv[1], argv + 1);
    err(1, "%s", argv[1]);
  }
  int status;
  waitpid(pid, &status, 0);
  ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
  ptrace(PTRACE_CONT, pid, NULL, NULL);
  waitpid(pid, &status, 0);
  bool is_new_thread = status >> 16 == PTRACE_EVENT_CLONE;
  if (is_new_thread) {
    unsigned long tid;
    ptrace(PTRACE_GETEVENTMSG, pid, NULL, &tid);
    ptrace(PTRACE_CONT, pid, NULL, NULL);
    pid = waitpid((pid_t)tid, &status, __WALL);
  }
  struct analysis *analysis = NULL;
  struct counts counts = {0};
  long steps = 0;
  for (; WIFSTOPPED(status); steps++) {
    analysis = analysis ?: open_analysis(pid);
    analyse_again(analysis);
    struct site *site = analysis->traces->frames.items->site;
    if (is_new_thread && !steps)
      birthplace = site->pc;
    count(analysis, &counts);
    long signal = WSTOPSIG(status) == SIGTRAP || WSTOPSIG(status) == SIGSTOP ? 0 : WSTOPSIG(status);
    ptrace(is_new_thread && steps >= BIRTH_STEPS ? PTRACE_CONT : PTRACE_SINGLESTEP, pid, NULL,
           signal);
    if (waitpid(pid, &status, __WALL) != pid)
      err(1, "lost the program");
  }
  printf("{\"steps\": %ld, \"finished\": %d, \"intact\": %ld, \"unknown\": %ld, \"damaged\": %ld, "
         "\"incomplete\": %ld, \"gaps\": %ld, \"rootless\": %ld}\n",
         steps, status == 0, counts.verdicts[SHSTK_VERDICT_INTACT],
         counts.verdicts[SHSTK_VERDICT_UNKNOWN], counts.verdicts[SHSTK_VERDICT_DAMAGED],
         counts.incomplete, counts.gaps, counts.rootless);
  fflush(stdout);
  _exit(0);
}

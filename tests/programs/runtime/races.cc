// races KIND SIGNALS: two threads repeat one kind of control flow, or "all", while a third sends
// them signals. Each checks its own trace in every round and in every handler. The program ends
// once each has taken SIGNALS, or if that is 0, prints "ready" and ends with its input.
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <shstk.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <iterator>

#define REAL extern "C" __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")
#define REQUIRE(condition) ((condition) ? (void)0 : fail("failed: " #condition "\n"))

enum {
  DEPTH = 6,
  MAX_FRAMES = 128
};

struct trace {
  void *frames[MAX_FRAMES];
  size_t count;
};

struct worker {
  pthread_t thread;
  std::atomic<long> rounds, signals;
  trace root; // The callers of work().
  sigjmp_buf landing;
  volatile sig_atomic_t may_escape, off_own_stack;
  ucontext_t home, away;
  alignas(16) char away_stack[1 << 17];
};

static worker workers[2];
static thread_local worker *self;
static const char *chosen_kind;
static std::atomic<bool> finished;

static void fail(const char *message) {
  _exit(write(STDERR_FILENO, message, strlen(message)) < 0 ? 2 : 1);
}

// The trace without this function's own frame, and `skip` more.
REAL void take(trace *into, size_t skip) {
  void *frames[MAX_FRAMES];
  size_t count = shstk_capture(frames, MAX_FRAMES);
  REQUIRE(count > skip && count < MAX_FRAMES);
  into->count = std::copy(frames + 1 + skip, frames + count, into->frames) - into->frames;
}

static bool ends_with(const trace &whole, const trace &end) {
  return whole.count >= end.count &&
         std::equal(end.frames, end.frames + end.count, whole.frames + whole.count - end.count);
}

REAL void on_signal(int) {
  trace here;
  take(&here, 0);
  REQUIRE(self->off_own_stack || ends_with(here, self->root));
  self->signals++;
  if (self->may_escape) {
    self->may_escape = false;
    siglongjmp(self->landing, 1);
  }
}

REAL void descend(int depth, void (*action)()) {
  if (depth > 0)
    descend(depth - 1, action);
  else
    action();
  NO_TAIL_CALL();
}

// The calls of descend() are all there, once each.
REAL void at_the_bottom() {
  trace here;
  take(&here, 2);
  REQUIRE(std::count(here.frames, here.frames + here.count, here.frames[0]) == DEPTH);
}

REAL void kind_calls() {
  descend(DEPTH, at_the_bottom);
}

REAL void at_jump() {
  siglongjmp(self->landing, 1);
}

REAL void kind_jumps() {
  if (!sigsetjmp(self->landing, 0))
    descend(DEPTH, at_jump);
}

// A handler jumps out, from whichever instruction it interrupts.
REAL void kind_escapes() {
  if (sigsetjmp(self->landing, 1))
    return;
  self->may_escape = true;
  for (int i = 0; i < 20; i++)
    descend(DEPTH, at_the_bottom);
  self->may_escape = false;
}

REAL void at_throw() {
  throw 1;
}

REAL void kind_exceptions() {
  try {
    descend(DEPTH, at_throw);
  } catch (int) {
  }
}

REAL void at_switch() {
  swapcontext(&self->away, &self->home);
}

REAL void coroutine() {
  for (;;) {
    descend(DEPTH, at_switch);
    descend(DEPTH, at_the_bottom);
  }
}

REAL void kind_contexts() {
  if (!self->away.uc_stack.ss_sp) {
    getcontext(&self->away);
    self->away.uc_stack = {self->away_stack, 0, sizeof self->away_stack};
    makecontext(&self->away, coroutine, 0);
  }
  self->off_own_stack = true;
  swapcontext(&self->home, &self->away);
  self->off_own_stack = false;
}

REAL void *brief(void *unused) {
  descend(DEPTH, at_the_bottom);
  return unused;
}

REAL void kind_threads() {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, nullptr, brief, nullptr) == 0);
  pthread_join(thread, nullptr);
}

static void reap(pid_t child) {
  int status;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

// The child gets the runtime's state in the middle of whatever the other worker does.
REAL void kind_forks() {
  pid_t child = fork();
  if (child == 0) {
    kind_threads();
    _exit(0);
  }
  reap(child);
}

REAL void kind_vforks() {
  pid_t child = vfork();
  if (child == 0)
    _exit(0);
  reap(child);
}

#define KIND(name)                                                                                 \
  { #name, kind_##name }
static const struct {
  const char *name;
  void (*perform)();
} kinds[] = {KIND(calls),    KIND(jumps),   KIND(escapes), KIND(exceptions),
             KIND(contexts), KIND(threads), KIND(forks),   KIND(vforks)};

REAL void *work(void *argument) {
  self = static_cast<worker *>(argument);
  take(&self->root, 1);
  for (size_t turn = 0; !finished; turn++) {
    const auto &kind = kinds[turn % std::size(kinds)];
    if (strcmp(chosen_kind, kind.name) != 0 && strcmp(chosen_kind, "all") != 0)
      continue;
    kind.perform();
    trace here;
    take(&here, 1);
    REQUIRE(here.count == self->root.count && ends_with(here, self->root));
    self->rounds++;
  }
  return nullptr;
}

// A worker gets a signal only once it has ended another round, so that it does get on. Yielding
// in place of the naps would cost a time slice each where CPUs are few.
static void pester(worker *target) {
  long rounds = target->rounds, signals = target->signals;
  while (target->rounds == rounds)
    usleep(1);
  pthread_kill(target->thread, SIGUSR1);
  while (target->signals == signals)
    usleep(1);
}

static bool input_has_ended() {
  pollfd input = {STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, 0) > 0;
}

int main(int, char **argv) {
  chosen_kind = argv[1];
  long wanted = strtol(argv[2], nullptr, 10);
#ifdef HARDWARE
  REQUIRE(shstk_enable() == 0);
#endif
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  signal(SIGUSR1, on_signal);
  for (worker &each : workers)
    REQUIRE(pthread_create(&each.thread, nullptr, work, &each) == 0);
  for (long sent = 0; wanted ? sent < wanted : !input_has_ended(); sent++) {
    for (worker &each : workers)
      pester(&each);
    if (!wanted && sent == 0)
      dprintf(STDOUT_FILENO, "ready\n");
  }
  finished = true;
  for (worker &each : workers)
    pthread_join(each.thread, nullptr);
  puts("passed");
}

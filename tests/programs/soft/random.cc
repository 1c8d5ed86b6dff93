// random SEED STEPS: makes a random sequence of calls, returns, callbacks, jumps, throws, signals
// and context switches. Every capture must equal backtrace(3)'s. Each function also adds its own
// return address to a model, which a software stack's entries must match.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <execinfo.h>
#include <ucontext.h>

#include "../entries.h"

#define FRAME __attribute__((noinline))
#define UNINSTRUMENTED SHSTK_UNINSTRUMENTED

namespace {

constexpr int most_depth = 120;
constexpr size_t stack_bytes = 2 << 20;

// The truth about one context.
struct Model {
  void *chain[most_depth + 8];
  int depth;
  sigjmp_buf *targets[most_depth + 8];
  int target_count;
  int catchers; // since the newest handler
  int handlers; // that asked for the alternate stack
  ucontext_t context;
};

Model models[3];
Model *model = models;
int pair[2];
unsigned long long state;
long steps_left, captures, jumps, throws, signals, switches;

UNINSTRUMENTED unsigned pick(unsigned range) {
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;
  return static_cast<unsigned>(state >> 33) % range;
}

UNINSTRUMENTED void require(bool condition, const char *what) {
  if (!condition) {
    printf("%s, with %ld steps left\n", what, steps_left);
    exit(1);
  }
}

UNINSTRUMENTED void verify_entries(const struct shstk_soft_stack *stack) {
  require(end_of_entries(stack) - stack->first == model->depth, "the depth is wrong");
  for (int i = 0; i < model->depth; i++)
    require(stack->first[i].return_address == reinterpret_cast<uintptr_t>(model->chain[i]),
            "an entry is wrong");
}

// Captures come at odd moments and have odd limits, for each builds on the one before.
UNINSTRUMENTED void verify() {
  constexpr int most = 8 * most_depth;
  static void *frames[most], *truth[most];
  if (shstk_soft_stack)
    verify_entries(shstk_soft_stack);
  if (pick(3))
    return;
  int max = pick(4) ? most : 1 + static_cast<int>(pick(20));
  int count = static_cast<int>(shstk_capture(frames, max));
  require(count == backtrace(truth, max), "a capture has the wrong length");
  require(!memcmp(frames + 1, truth + 1, (count - 1) * sizeof *frames), "a frame is wrong");
  captures++;
}

#define ENTER() (model->chain[model->depth++] = __builtin_return_address(0))
#define LEAVE() (model->depth--)

void act();

UNINSTRUMENTED void through_a_hole() {
  volatile char padding[300];
  padding[0] = 0;
  act();
  padding[1] = padding[0];
}

FRAME int compare(const void *, const void *) {
  ENTER();
  int catchers = model->catchers;
  model->catchers = 0; // C++ declares that qsort does not throw.
  act();
  model->catchers = catchers;
  LEAVE();
  return 0;
}

FRAME void with_large_frame() {
  ENTER();
  auto *padding = static_cast<volatile char *>(__builtin_alloca(1 + pick(3000)));
  padding[0] = 0;
  act();
  LEAVE();
}

// Unwinding and jumping pass by LEAVE, so those who stop them put the model back.
FRAME void with_target() {
  ENTER();
  sigjmp_buf target;
  Model before = *model;
  model->targets[model->target_count++] = &target;
  if (!sigsetjmp(target, 1))
    act();
  model->depth = before.depth;
  model->target_count = before.target_count;
  model->catchers = before.catchers;
  model->handlers = before.handlers;
  verify();
  LEAVE();
}

FRAME void with_catch() {
  ENTER();
  int depth = model->depth, target_count = model->target_count, catchers = model->catchers++;
  try {
    act();
  } catch (int) {
    model->depth = depth;
    verify();
  }
  model->target_count = target_count;
  model->catchers = catchers;
  LEAVE();
}

FRAME void handler(int number) {
  ENTER();
  int catchers = model->catchers;
  model->catchers = 0;
  model->handlers += number == SIGUSR2;
  act();
  model->handlers -= number == SIGUSR2;
  model->catchers = catchers;
  LEAVE();
}

UNINSTRUMENTED void switch_context() {
  Model *from = model;
  model = &models[pick(3)];
  switches++;
  if (model != from)
    swapcontext(&from->context, &model->context);
}

FRAME void act() {
  ENTER();
  while (steps_left-- > 0) {
    verify();
    unsigned choice = pick(model->depth < most_depth ? 100 : 53);
    if (choice < 46) {
      break;
    } else if (choice < 48 && model->target_count) {
      jumps++;
      siglongjmp(*model->targets[pick(model->target_count)], 1);
    } else if (choice < 50 && model->catchers) {
      throws++;
      throw 1;
    } else if (choice < 53) {
      // There is one alternate stack for all the contexts.
      if (!model->handlers)
        switch_context();
    } else if (choice < 58) {
      signals++;
      raise(pick(4) ? SIGUSR1 : SIGUSR2);
    } else if (choice < 68) {
      with_target();
    } else if (choice < 78) {
      with_catch();
    } else if (choice < 82) {
      qsort(pair, 2, sizeof *pair, compare);
    } else if (choice < 86) {
      through_a_hole();
    } else if (choice < 90) {
      with_large_frame();
    } else {
      act();
    }
  }
  LEAVE();
}

UNINSTRUMENTED void run_context() {
  while (steps_left > 0)
    act();
  printf("%ld captures, %ld jumps, %ld throws, %ld signals, %ld switches\n", captures, jumps,
         throws, signals, switches);
  exit(0);
}

} // namespace

UNINSTRUMENTED int main(int, char **argv) {
  state = strtoull(argv[1], nullptr, 0);
  steps_left = strtol(argv[2], nullptr, 0);
  // The alternate stack lies above all the others, or among the contexts'.
  char higher[stack_bytes];
  stack_t alternate = {state % 2 ? higher : malloc(stack_bytes), 0, stack_bytes};
  sigaltstack(&alternate, nullptr);
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_NODEFER;
  sigaction(SIGUSR1, &action, nullptr);
  action.sa_flags |= SA_ONSTACK;
  sigaction(SIGUSR2, &action, nullptr);
  for (Model *other = models + 1; other < models + 3; other++) {
    getcontext(&other->context);
    other->context.uc_stack = {malloc(stack_bytes), 0, stack_bytes};
    makecontext(&other->context, run_context, 0);
  }
  run_context();
}

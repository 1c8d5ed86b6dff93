// random SEED STEPS: makes a random sequence of calls, returns, jumps, throws, signals and context
// switches. Each function adds its own return address to a model, which every capture must match.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <shstk.h>
#include <ucontext.h>

#define FRAME __attribute__((noinline))
#define UNINSTRUMENTED SHSTK_UNINSTRUMENTED
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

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
unsigned long long state;
long steps_left, captures, jumps, throws, signals, switches;

UNINSTRUMENTED unsigned pick(unsigned range) {
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;
  return static_cast<unsigned>(state >> 33) % range;
}

// From a large uninstrumented frame, where abandoned entries cannot be told by their depth.
UNINSTRUMENTED void verify() {
  void *frames[4 * most_depth];
  int count = static_cast<int>(shstk_capture(frames, 4 * most_depth));
  bool same = count == model->depth + 1;
  for (int i = 1; same && i < count; i++)
    same = frames[i] == model->chain[model->depth - i];
  captures++;
  if (!same) {
    printf("%d frames, not %d, or wrong ones, with %ld steps left\n", count - 1, model->depth,
           steps_left);
    exit(1);
  }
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

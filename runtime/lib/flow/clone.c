/* clone. A child that shares the memory, and brings no thread-local storage, shares the runtime's
 * state of the thread too. */
#include <sched.h>
#include <stdarg.h>

#include "runtime/lib/flow/flow.h"
#include "runtime/lib/stacks/sharers.h"
#include "runtime/lib/stacks/soft.h"

REAL(clone);

struct arguments {
  int (*function)(void *);
  void *stack;
  int flags;
  void *argument, *parent_tid, *tls, *child_tid;
};

static int call_clone(const struct arguments *a) {
  return __real_clone(a->function, a->stack, a->flags, a->argument, a->parent_tid, a->tls,
                      a->child_tid);
}

/* The parent waits, so the child can have a context of its own meanwhile. */
static int clone_and_wait(const struct arguments *arguments) {
  struct context *parent = shstk_self.context, child = {0};
  region_t region = shstk_self.region;
  uint64_t mask = shstk_signals_block();
  shstk_self.context = &child;
  shstk_soft_switch(NULL);
  shstk_signals_restore(mask);

  int state = shstk_vfork_begin();
  int result = call_clone(arguments);

  mask = shstk_signals_block();
  shstk_self.context = parent;
  shstk_self.region = region;
  shstk_soft_switch(current_context()->soft);
  shstk_vfork_end(0, state, (uintptr_t)__builtin_frame_address(0));
  shstk_thread_publish();
  shstk_soft_stack_close(child.soft);
  shstk_signals_restore(mask);
  return result;
}

FLOW_WRAPPER(int, clone, (int (*function)(void *), void *stack, int flags, void *argument, ...)) {
  struct arguments arguments = {function, stack, flags, .argument = argument};
  va_list rest;
  va_start(rest, argument);
  arguments.parent_tid = va_arg(rest, void *);
  arguments.tls = va_arg(rest, void *);
  arguments.child_tid = va_arg(rest, void *);
  va_end(rest);
  if ((flags & (CLONE_VM | CLONE_SETTLS)) != CLONE_VM)
    return call_clone(&arguments);
  if (flags & CLONE_VFORK && !shstk_self.sharers.exist)
    return clone_and_wait(&arguments);
  shstk_context_reshuffled();
  shstk_sharers_expect(flags);
  int child = call_clone(&arguments);
  shstk_sharers_add(child);
  return child;
}

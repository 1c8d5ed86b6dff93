/* Giving a context its software stack, and moving that as it fills. This may run on a coroutine's
 * tiny stack, so it keeps to small frames. */
#include "runtime/lib/hooks/hooks.h"
#include "runtime/lib/stacks/home.h"
#include "runtime/lib/sys/pool.h"
#include "runtime/lib/unwind/hooks.h"
#include "runtime/lib/unwind/walk.h"

_Static_assert(sizeof(struct arch_vector_state) <= PAGE_BYTES, "they are saved in a pooled page");

/* Enough for 1 GiB of the smallest frames. */
#define LARGEST_BYTES ((size_t)1 << 30)

static void make_current(struct shstk_soft_stack *stack) {
  signal_fence();
  current_context()->soft = stack;
  signal_fence();
  shstk_soft_current = stack;
  shstk_thread_publish();
}

static void set_busy(bool busy) {
  signal_fence();
  shstk_self.busy = busy;
  signal_fence();
}

static bool learn_of_thread(void *unused) {
  (void)unused;
  shstk_home_find();
  if (!shstk_self.record && arch_shadow_sp())
    shstk_region_current();
  if (!shstk_self.record)
    shstk_thread_register();
  return true;
}

/* The first thread may enter a sandbox by means that we do not see, so it starts with room. */
static struct shstk_soft_stack *lay_out_first(const struct context *context, void *page) {
  bool is_own = context == &shstk_self.own;
  void *roomy = is_own && shstk_self.is_first ? shstk_pool_take(SOFT_ROOMY_BYTES) : NULL;
  if (roomy)
    shstk_pool_give(page, PAGE_BYTES);
  struct shstk_soft_stack *stack =
      roomy ? shstk_soft_lay_out(roomy, SOFT_ROOMY_BYTES) : shstk_soft_lay_out(page, PAGE_BYTES);
  stack->home_low = is_own ? shstk_self.home_low : context->low;
  stack->home_high = is_own ? shstk_self.home_high : context->high;
  return stack;
}

void shstk_soft_attach(void) {
  /* From here to the end, a handler's hooks record nothing. One may have come just before. */
  shstk_soft_current = &shstk_soft_idle;
  signal_fence();
  struct context *context = current_context();
  if (context->soft)
    return make_current(context->soft);
  void *page = shstk_pool_take(PAGE_BYTES);
  if (page && (!shstk_self.record || !shstk_self.home_high))
    shstk_arch_call_saving_vectors(learn_of_thread, NULL, page);
  context->soft_refused = !page;
  make_current(page ? lay_out_first(context, page) : NULL);
}

static void copy_entries(const struct shstk_soft_stack *from, struct shstk_soft_stack *to) {
  to->top -= from->base - from->top;
  for (ptrdiff_t i = 0; i < to->base - to->top; i++) {
    ((volatile uint64_t *)to->top)[i] = from->top[i];
    to->top[i + (ptrdiff_t)(to->slot_offset / sizeof(uint64_t))] =
        soft_slot(&from->top[i], from->slot_offset) - SHSTK_SOFT_SLOT_BIAS;
  }
  to->limit = to->top;
  to->home_low = from->home_low;
  to->home_high = from->home_high;
  to->internal[SOFT_READY] = (uintptr_t)to->top;
  to->internal[SOFT_UNORDERED] = from->internal[SOFT_UNORDERED];
  to->internal[SOFT_RESHUFFLED] = from->internal[SOFT_RESHUFFLED];
  to->internal[SOFT_INCOMPLETE] = from->internal[SOFT_INCOMPLETE];
}

/* Whether this is a handler whose signal struck in a hook, in what a hook had called, or in inline
 * code that does the same work. */
static bool a_hook_is_interrupted(void *unused) {
  (void)unused;
  struct walk walk = walk_from_here();
  bool past_signal = false;
  for (int i = 0; i < 2 * SOFT_HEADROOM; i++) {
    enum step step = shstk_walk_step(&walk);
    past_signal |= step == STEP_SIGNAL;
    if (!step_moved(step) || (past_signal && shstk_soft_in_hook(walk.pc)) ||
        (step == STEP_SIGNAL && shstk_arch_may_be_in_gate(walk.pc)))
      return step_moved(step);
  }
  return false;
}

static bool can_move(void) {
  void *room = shstk_pool_take(PAGE_BYTES);
  bool interrupted = room && shstk_arch_call_saving_vectors(a_hook_is_interrupted, NULL, room);
  if (room)
    shstk_pool_give(room, PAGE_BYTES);
  return !interrupted;
}

/* An interrupted hook will finish on the old stack, so the move waits while it can. Where it
 * cannot, the old stack is still there, and the worst is one entry too few or too many, as after a
 * jump. */
static void move(struct shstk_soft_stack *old, size_t size, bool can_wait) {
  uint64_t mask = shstk_self.busy ? MASK_UNCHANGED : shstk_signals_block();
  if (mask == MASK_UNCHANGED)
    return;
  set_busy(true);
  bool now = old == shstk_soft_current && (!can_wait || can_move());
  struct shstk_soft_stack *larger = now ? shstk_pool_take(size) : NULL;
  if (larger) {
    copy_entries(old, shstk_soft_lay_out(larger, size));
    larger->internal[SOFT_OLDER] = (uintptr_t)old;
    make_current(larger);
    shstk_soft_retire(old);
  }
  set_busy(false);
  shstk_signals_restore(mask);
}

struct shstk_soft_stack *shstk_soft_grow(struct shstk_soft_stack *old, bool can_wait) {
  if (old->header.size < LARGEST_BYTES)
    move(old, old->header.size * POOL_SIZE_STEP, can_wait);
  return shstk_soft_current;
}

void shstk_soft_make_roomy(void) {
  struct shstk_soft_stack *stack = shstk_soft_current;
  if (stack && stack != &shstk_soft_idle && stack->header.size < SOFT_ROOMY_BYTES)
    move(stack, SOFT_ROOMY_BYTES, true);
}

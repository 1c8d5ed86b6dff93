/* Giving a context its software stack, and moving that as it fills. This may run on a coroutine's
 * tiny stack, so it keeps to small frames. */
#include "runtime/hooks/hooks.h"
#include "runtime/sys/pool.h"
#include "runtime/unwind/hooks.h"
#include "runtime/unwind/walk.h"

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

static bool register_thread(void *unused) {
  (void)unused;
  if (arch_shadow_sp())
    shstk_region_current();
  shstk_thread_register();
  return true;
}

void shstk_soft_attach(void) {
  /* From here to the end, a handler's hooks record nothing. One may have come just before. */
  shstk_soft_current = &shstk_soft_idle;
  signal_fence();
  struct context *context = current_context();
  if (context->soft)
    return make_current(context->soft);
  void *memory = shstk_pool_take(PAGE_BYTES);
  if (memory && !shstk_self.record)
    shstk_arch_call_saving_vectors(register_thread, NULL, memory);
  context->soft_refused = !memory;
  make_current(memory ? shstk_soft_lay_out(memory, PAGE_BYTES) : NULL);
}

static void copy_entries(const struct shstk_soft_stack *from, struct shstk_soft_stack *to) {
  to->top -= from->base - from->top;
  for (ptrdiff_t i = 0; i < to->base - to->top; i++) {
    ((volatile uint64_t *)to->top)[i] = from->top[i];
    to->top[i + (ptrdiff_t)(to->slot_offset / sizeof(uint64_t))] =
        soft_slot(&from->top[i], from->slot_offset) - SHSTK_SOFT_SLOT_BIAS;
  }
  to->limit = to->top;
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
struct shstk_soft_stack *shstk_soft_grow(struct shstk_soft_stack *old, bool can_wait) {
  if (old->header.size >= LARGEST_BYTES || shstk_self.busy)
    return old;
  uint64_t mask = shstk_signals_block();
  set_busy(true);
  size_t size = old->header.size * POOL_SIZE_STEP;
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
  return shstk_soft_current;
}

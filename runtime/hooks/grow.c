/* Making software stacks, and moving them as they fill.
 *
 * This runs in a hook, maybe on a coroutine's tiny stack, so it keeps to small frames. As
 * entries.c does, it calls libc only through shstk_call_saving_vectors. */
#include "runtime/arch/x86_64/offsets.h"
#include "runtime/stacks/soft.h"
#include "runtime/sys/pool.h"
#include "runtime/trace/software.h"

_Static_assert(offsetof(struct shstk_soft_stack, top) == SOFT_TOP &&
                   offsetof(struct shstk_soft_stack, limit) == SOFT_LIMIT &&
                   offsetof(struct shstk_soft_stack, slot_offset) == SOFT_SLOT_OFFSET,
               "offsets.h");
_Static_assert(sizeof(struct vector_state) <= PAGE_BYTES, "a new stack lends its room");

/* Enough for 1 GiB of the smallest frames. */
#define LARGEST_BYTES ((size_t)1 << 30)

typedef uint64_t __attribute__((may_alias, aligned(1))) eight_bytes_t;

static uint64_t no_entry;
struct shstk_soft_stack shstk_soft_idle = {.top = &no_entry, .limit = &no_entry, .base = &no_entry};

static volatile uint64_t *words_of(struct shstk_soft_stack *stack) {
  return (volatile uint64_t *)stack;
}

/* The arrays are not a whole number of pages apart, for a processor that compares only the low bits
 * of addresses would take a load from one to depend on a store to the other. */
static struct shstk_soft_stack *lay_out(struct shstk_soft_stack *stack, size_t size) {
  for (size_t i = 0; i < sizeof *stack / sizeof(uint64_t); i++)
    words_of(stack)[i] = 0;
  stack->slot_offset = (size - sizeof *stack) / 2;
  stack->floor = (uint64_t *)(stack + 1);
  stack->top = stack->limit = stack->base =
      stack->floor + stack->slot_offset / sizeof(uint64_t) - 1;
  stack->internal[SOFT_READY] = (uintptr_t)stack->base;
  /* Beyond the oldest entry lies one whose slot is above any other. */
  stack->base[0] = 0;
  stack->base[stack->slot_offset / sizeof(uint64_t)] = UINT64_MAX - SHSTK_SOFT_SLOT_BIAS;
  stack->header.version = SHSTK_REGISTRY_VERSION;
  stack->header.self = stack;
  stack->header.size = size;
  words_of(stack)[0] = *(const eight_bytes_t *)SHSTK_SOFT_STACK_MAGIC;
  return stack;
}

void shstk_soft_stack_close(struct shstk_soft_stack *stack) {
  while (stack) {
    struct shstk_soft_stack *older = (struct shstk_soft_stack *)stack->internal[SOFT_OLDER];
    shstk_pool_give(stack, stack->header.size);
    stack = older;
  }
}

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
  if (read_ssp())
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
    shstk_call_saving_vectors(register_thread, NULL, memory);
  context->soft_refused = !memory;
  make_current(memory ? lay_out(memory, PAGE_BYTES) : NULL);
}

static void copy_entries(const struct shstk_soft_stack *from, struct shstk_soft_stack *to) {
  to->top -= from->base - from->top;
  for (ptrdiff_t i = 0; i < to->base - to->top; i++) {
    ((volatile uint64_t *)to->top)[i] = from->top[i];
    to->top[i + (ptrdiff_t)(to->slot_offset / sizeof(uint64_t))] =
        soft_slot(from, &from->top[i]) - SHSTK_SOFT_SLOT_BIAS;
  }
  to->limit = to->top;
  to->internal[SOFT_READY] = (uintptr_t)to->top;
  to->internal[SOFT_CROSSED] = from->internal[SOFT_CROSSED];
  to->internal[SOFT_RESHUFFLED] = from->internal[SOFT_RESHUFFLED];
  to->internal[SOFT_LOSSY] = from->internal[SOFT_LOSSY];
}

/* Whether this is a handler whose signal struck in a hook, or in what a hook had called. */
static bool a_hook_is_interrupted(void *unused) {
  (void)unused;
  struct walk walk;
  shstk_walk_from_here(&walk);
  bool past_signal = false;
  for (int i = 0; i < 2 * SOFT_HEADROOM; i++) {
    enum step step = shstk_walk_step(&walk);
    past_signal |= step == STEP_SIGNAL;
    if (!step_moved(step) || (past_signal && shstk_soft_in_hook(walk.pc)))
      return step_moved(step);
  }
  return false;
}

static bool can_move(void) {
  void *room = shstk_pool_take(PAGE_BYTES);
  bool interrupted = room && shstk_call_saving_vectors(a_hook_is_interrupted, NULL, room);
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
    copy_entries(old, lay_out(larger, size));
    larger->internal[SOFT_OLDER] = (uintptr_t)old;
    make_current(larger);
    words_of(old)[0] = 0;
  }
  set_busy(false);
  shstk_signals_restore(mask);
  return shstk_soft_current;
}

/* Making and freeing software stacks. The hooks call this, with the vector registers live: see
 * hooks/hooks.h. */
#include "runtime/lib/stacks/soft.h"
#include "runtime/lib/sys/pool.h"

_Static_assert(offsetof(struct shstk_soft_stack, home_low) == SOFT_HOME_LOW &&
                   offsetof(struct shstk_soft_stack, home_high) == SOFT_HOME_HIGH,
               "the hooks know these");

typedef uint64_t __attribute__((may_alias, aligned(1))) eight_bytes_t;

static uint64_t no_entry;
struct shstk_soft_stack shstk_soft_idle = {.top = &no_entry, .limit = &no_entry, .base = &no_entry};

static volatile uint64_t *words_of(struct shstk_soft_stack *stack) {
  return (volatile uint64_t *)stack;
}

/* The arrays are not a whole number of pages apart, for a processor that compares only the low bits
 * of addresses would take a load from one to depend on a store to the other. */
struct shstk_soft_stack *shstk_soft_lay_out(void *memory, size_t size) {
  struct shstk_soft_stack *stack = memory;
  for (size_t i = 0; i < sizeof *stack / sizeof(uint64_t); i++)
    words_of(stack)[i] = 0;
  stack->slot_offset = (size - sizeof *stack) / 2;
  stack->floor = (uint64_t *)(stack + 1);
  stack->top = stack->limit = stack->base =
      stack->floor + stack->slot_offset / sizeof(uint64_t) - 1;
  stack->internal[SOFT_READY] = (uintptr_t)stack->base;
  /* Beyond the oldest entry lies one whose slot is above any other, signed or unsigned. */
  stack->base[0] = 0;
  stack->base[stack->slot_offset / sizeof(uint64_t)] = INT64_MAX - SHSTK_SOFT_SLOT_BIAS;
  stack->header.version = SHSTK_REGISTRY_VERSION;
  stack->header.self = stack;
  stack->header.size = size;
  words_of(stack)[0] = *(const eight_bytes_t *)SHSTK_SOFT_STACK_MAGIC;
  return stack;
}

void shstk_soft_detach(struct context *context) {
  struct shstk_soft_stack *stack = context->soft;
  context->soft = NULL;
  signal_fence();
  if (shstk_soft_current == stack)
    shstk_soft_current = NULL;
  shstk_thread_publish();
  shstk_soft_stack_close(stack);
}

void shstk_soft_retire(struct shstk_soft_stack *stack) {
  words_of(stack)[0] = 0;
}

void shstk_soft_stack_close(struct shstk_soft_stack *stack) {
  while (stack) {
    struct shstk_soft_stack *older = (struct shstk_soft_stack *)stack->internal[SOFT_OLDER];
    shstk_pool_give(stack, stack->header.size);
    stack = older;
  }
}

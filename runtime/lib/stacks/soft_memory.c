/* Making, changing and freeing software stacks. The hooks call this, with the vector registers
 * live: see hooks/hooks.h. */
#include "runtime/lib/stacks/soft.h"
#include "runtime/lib/sys/pool.h"

_Static_assert(offsetof(struct soft_stack, home_low) == SOFT_HOME_LOW &&
                   offsetof(struct soft_stack, home_high) == SOFT_HOME_HIGH &&
                   offsetof(struct soft_stack, parked_top) == SOFT_PARKED_TOP,
               "assembly knows these");
_Static_assert(SOFT_PAGE_BYTES == PAGE_BYTES, "a stack must end where gates stop");

/* The memo takes half of a stack, up to this much. That serves a depth of 2,048. */
#define MOST_BYTES_BEFORE_ENTRIES ((size_t)32 << 10)

typedef uint64_t __attribute__((may_alias, aligned(1))) eight_bytes_t;

/* A plain loop might become a call of memset. */
static void clear(void *start, const void *end) {
  for (volatile eight_bytes_t *word = start; word < (const eight_bytes_t *)end; word++)
    *word = 0;
}

bool shstk_soft_extend(struct soft_stack *stack) {
  soft_entry *limit = stack->shared.limit;
  soft_entry *further = (soft_entry *)page_up((uintptr_t)(limit + 1));
  if ((char *)further > (char *)stack + stack->shared.header.size)
    return false;
  clear(limit, further);
  signal_fence();
  stack->shared.limit = further;
  return true;
}

struct soft_stack *shstk_soft_lay_out(void *memory, size_t size) {
  struct soft_stack *stack = memory;
  clear(stack, stack + 1);
  size_t before = size / 2 < MOST_BYTES_BEFORE_ENTRIES ? size / 2 : MOST_BYTES_BEFORE_ENTRIES;
  soft_entry *sentinel = (soft_entry *)((char *)memory + before);
  sentinel->return_address = SOFT_NO_ADDRESS;
  sentinel->slot = SOFT_HIGHEST_SLOT;
  stack->parked_top = stack->shared.first = stack->shared.limit = sentinel + 1;
  stack->shared.header.version = SHSTK_REGISTRY_VERSION;
  stack->shared.header.self = stack;
  stack->shared.header.size = size;
  shstk_soft_extend(stack);
  *(volatile eight_bytes_t *)stack = *(const eight_bytes_t *)SHSTK_SOFT_STACK_MAGIC;
  return stack;
}

/* While the idle stack stands in, no hook changes the top. */
void shstk_soft_switch(struct soft_stack *stack) {
  struct soft_stack *left = soft_current();
  shstk_soft_stack = &shstk_soft_idle;
  signal_fence();
  if (left)
    shstk_soft_keep_unwritten(left, left->parked_top = soft_top(left));
  signal_fence();
  shstk_soft_top = stack ? stack->parked_top : SOFT_NO_TOP;
  signal_fence();
  shstk_soft_stack = stack;
  signal_fence();
}

void shstk_soft_detach(struct context *context) {
  struct soft_stack *stack = context->soft;
  context->soft = NULL;
  signal_fence();
  if (shstk_soft_stack == stack)
    shstk_soft_switch(NULL);
  shstk_thread_publish();
  shstk_soft_stack_close(stack);
}

void shstk_soft_stack_close(struct soft_stack *stack) {
  while (stack) {
    struct soft_stack *older = stack->older;
    shstk_pool_give(stack, stack->shared.header.size);
    stack = older;
  }
}

/* Mapping and sizing software stacks. */
#include <pthread.h>
#include <sys/resource.h>

#include "runtime/offsets.h"
#include "runtime/soft/soft.h"

_Static_assert(offsetof(struct shstk_soft_stack, top) == SOFT_TOP &&
                   offsetof(struct shstk_soft_stack, limit) == SOFT_LIMIT &&
                   offsetof(struct shstk_soft_stack, slot_offset) == SOFT_SLOT_OFFSET,
               "offsets.h");

#define SMALLEST_FRAME_BYTES 16
#define USUAL_STACK_BYTES ((size_t)8 << 20)
#define LARGEST_STACK_BYTES ((size_t)512 << 20)

/* Extra room, for handlers on an alternate stack. */
#define HANDLER_STACK_BYTES ((size_t)16 << 10)

/* The arrays are not a whole number of pages apart, for a processor that compares only the low bits
 * of addresses would take a load from one to depend on a store to the other. */
#define ARRAY_SKEW_BYTES 2048

static uint64_t no_entry;
struct shstk_soft_stack shstk_soft_idle = {.top = &no_entry, .limit = &no_entry, .base = &no_entry};

/* Each stack takes two of the process's mappings, of which there are 65,530 by default. Contexts
 * beyond this many go without, so that the program does not run short. */
#define MOST_STACKS 16384
static size_t open_stacks;

static struct shstk_soft_stack *stack_open(size_t bytes) {
  size_t array_size = page_up(bytes / SMALLEST_FRAME_BYTES * sizeof(uint64_t));
  size_t size = 2 * array_size + PAGE_BYTES;
  struct shstk_soft_stack *stack = shstk_map_guarded(size);
  if (!stack)
    return NULL;
  __atomic_fetch_add(&open_stacks, 1, __ATOMIC_RELAXED);
  stack->floor = (uint64_t *)(stack + 1);
  stack->slot_offset = array_size + ARRAY_SKEW_BYTES;
  stack->top = stack->limit = stack->base = stack->floor + array_size / sizeof(uint64_t);
  stack->internal[SOFT_READY] = (uintptr_t)stack->base;
  /* Beyond the oldest entry lies one whose slot is above any other. */
  stack->base[stack->slot_offset / sizeof(uint64_t)] = UINT64_MAX - SHSTK_SOFT_SLOT_BIAS;
  stack->header = (struct shstk_header){SHSTK_SOFT_STACK_MAGIC, SHSTK_REGISTRY_VERSION,
                                        .self = stack, .size = size};
  return stack;
}

void shstk_soft_stack_close(struct shstk_soft_stack *stack) {
  if (!stack)
    return;
  shstk_unmap_guarded(stack, stack->header.size);
  __atomic_fetch_sub(&open_stacks, 1, __ATOMIC_RELAXED);
}

static size_t thread_stack_size(void) {
  if (SYSCALL(SYS_gettid) == SYSCALL(SYS_getpid)) {
    struct rlimit limit = {0};
    SYSCALL(SYS_getrlimit, RLIMIT_STACK, &limit);
    return limit.rlim_cur > USUAL_STACK_BYTES ? limit.rlim_cur : USUAL_STACK_BYTES;
  }
  /* glibc keeps a thread's descriptor above its stack, in one mapping. */
  uintptr_t descriptor = (uintptr_t)pthread_self();
  struct mapping stack;
  return shstk_mapping_find(descriptor, &stack) == 0 ? descriptor - stack.start : USUAL_STACK_BYTES;
}

static struct shstk_soft_stack *open_for(const struct context *context) {
  if (context->high && __atomic_load_n(&open_stacks, __ATOMIC_RELAXED) >= MOST_STACKS)
    return NULL;
  size_t bytes = context->high ? context->high - context->low : thread_stack_size();
  if (bytes > LARGEST_STACK_BYTES)
    bytes = LARGEST_STACK_BYTES;
  for (;; bytes /= 8) {
    struct shstk_soft_stack *stack = stack_open(bytes + HANDLER_STACK_BYTES);
    if (stack || bytes < HANDLER_STACK_BYTES)
      return stack;
  }
}

void shstk_soft_attach(void) {
  uint64_t mask = shstk_signals_block();
  struct context *context = current_context();
  if (!context->soft) {
    shstk_self.busy = true;
    signal_fence();
    shstk_soft_current = context->soft = open_for(context);
    context->soft_refused = !context->soft;
    signal_fence();
    shstk_self.busy = false;
    if (read_ssp())
      shstk_region_current();
    shstk_thread_register();
  }
  shstk_signals_restore(mask);
}

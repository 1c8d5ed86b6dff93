/* Giving a context its software stack, and moving that as it fills. This may run on a coroutine's
 * tiny stack, so it keeps to small frames. */
#include "runtime/lib/hooks/hooks.h"
#include "runtime/lib/stacks/home.h"
#include "runtime/lib/sys/pool.h"

_Static_assert(sizeof(struct arch_vector_state) <= PAGE_BYTES, "they are saved in a pooled page");

/* Enough for 1 GiB of the smallest frames. */
#define LARGEST_BYTES ((size_t)1 << 30)

static void make_current(struct soft_stack *stack) {
  signal_fence();
  current_context()->soft = stack;
  shstk_soft_switch(stack);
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
static struct soft_stack *lay_out_first(const struct context *context, void *page) {
  bool is_own = context == &shstk_self.own;
  void *roomy = is_own && shstk_self.is_first ? shstk_pool_take(SOFT_ROOMY_BYTES) : NULL;
  if (roomy)
    shstk_pool_give(page, PAGE_BYTES);
  struct soft_stack *stack =
      roomy ? shstk_soft_lay_out(roomy, SOFT_ROOMY_BYTES) : shstk_soft_lay_out(page, PAGE_BYTES);
  stack->home_low = is_own ? shstk_self.home_low : context->low;
  stack->home_high = is_own ? shstk_self.home_high : context->high;
  return stack;
}

void shstk_soft_attach(void) {
  /* From here to the end, a handler's hooks record nothing. One may have come just before. */
  shstk_soft_switch(&shstk_soft_idle);
  struct context *context = current_context();
  if (context->soft)
    return make_current(context->soft);
  void *page = shstk_pool_take(PAGE_BYTES);
  if (page && (!shstk_self.record || !shstk_self.home_high))
    shstk_arch_call_saving_vectors(learn_of_thread, NULL, page);
  context->soft_refused = !page;
  make_current(page ? lay_out_first(context, page) : NULL);
}

static void copy_entries(const struct soft_stack *from, struct soft_stack *to) {
  soft_entry *copy = to->shared.first;
  for (soft_entry *entry = from->shared.first, *top = soft_top(from); entry < top; entry++) {
    if (copy == to->shared.limit)
      shstk_soft_extend(to);
    copy->return_address = entry->return_address;
    (copy++)->slot = entry->slot ? entry->slot + entry->slot % 2 : SOFT_UNWRITTEN; /* no memo */
  }
  to->parked_top = copy;
  to->shared.flags = from->shared.flags & SHSTK_SOFT_RESHUFFLED;
  to->home_low = from->home_low;
  to->home_high = from->home_high;
  to->is_incomplete = from->is_incomplete;
}

/* With its magic number gone, no reader takes the stack for a live one. A gate that the handler has
 * interrupted still finishes here, and may even point the top here. So the memory is kept, with no
 * entry that the next gate could accept. At worst the new stack has one entry too few or too many,
 * as after a jump. */
static void retire(struct soft_stack *stack) {
  stack->shared.header.magic[0] = '\0';
  for (volatile soft_entry *entry = stack->shared.first - 1; entry < stack->shared.limit; entry++)
    entry->return_address = entry->slot = 0;
}

static void move(struct soft_stack *old, size_t size) {
  uint64_t mask = shstk_self.busy ? MASK_UNCHANGED : shstk_signals_block();
  if (mask == MASK_UNCHANGED)
    return;
  set_busy(true);
  struct soft_stack *larger = old == shstk_soft_stack ? shstk_pool_take(size) : NULL;
  if (larger) {
    copy_entries(old, shstk_soft_lay_out(larger, size));
    larger->older = old;
    make_current(larger);
    retire(old);
  }
  set_busy(false);
  shstk_signals_restore(mask);
}

void shstk_soft_grow(struct soft_stack *old) {
  if (old->shared.header.size < LARGEST_BYTES)
    move(old, old->shared.header.size * POOL_SIZE_STEP);
}

void shstk_soft_make_roomy(void) {
  struct soft_stack *stack = soft_current();
  if (stack && stack->shared.header.size < SOFT_ROOMY_BYTES)
    move(stack, SOFT_ROOMY_BYTES);
}

/* The calling thread's frame-pointer chain, checked against its shadow stack. */
#include <errno.h>

#include "common/sized.h"
#include "runtime/abi/shstk.h"
#include "runtime/lib/stacks/entries.h"
#include "runtime/lib/stacks/soft.h"
#include "runtime/lib/trace/trace.h"

/* What a frame pointer points to. */
struct frame {
  const struct frame *caller;
  uint64_t saved_address;
};

static uint64_t return_address(const struct frame *frame) {
  return arch_strip(frame->saved_address);
}

static bool frame_is_readable(const struct frame *frame) {
  return (uintptr_t)frame % 8 == 0 && shstk_range_readable((uintptr_t)frame, sizeof *frame);
}

/* The entries that are still to be compared, of either kind of shadow stack. */
struct rest {
  struct entries hardware;
  const struct soft_stack *stack; /* null for a hardware one */
  const soft_entry *top;
};

/* Its `slot` is 0 on a hardware stack. */
static bool take_entry(struct rest *rest, soft_entry *taken) {
  if (!rest->stack) {
    const uint64_t *entry = shstk_entries_take(&rest->hardware);
    *taken = (soft_entry){entry ? *entry : 0, 0};
    return entry != NULL;
  }
  if ((rest->top = soft_newest(rest->stack, rest->top)))
    *taken = (soft_entry){rest->top->return_address, soft_slot(rest->top)};
  return rest->top != NULL;
}

/* libc need not keep frame pointers, so its calls on the way to main, or to a thread's start
 * function, are not checked. A software stack does not have them. */
static size_t startup_entries(void) {
  if (current_context() != &shstk_self.own)
    return 0;
  return SYSCALL(SYS_gettid) == SYSCALL(SYS_getpid) ? 2 : 1;
}

/* Uninstrumented functions have frames but no software entries. Follows the chain through them, up
 * to the entry's own frame. */
static const struct frame *through_holes(const struct frame *frame, uintptr_t slot) {
  if (!slot)
    return frame;
  const struct frame *wanted = (const struct frame *)(slot - offsetof(struct frame, saved_address));
  int descents = 0; /* one step may lead down, off an alternate stack */
  for (const struct frame *at = frame; frame_is_readable(at); at = at->caller) {
    if (at == wanted)
      return at;
    if (at->caller <= at && descents++)
      break;
  }
  return frame;
}

/* With a link register, the kernel puts a record of its own between a handler's and that of the
 * interrupted function. It stands in for that one only if the function has yet to make it. */
static const struct frame *find_caller(const struct frame *frame, uint64_t expected) {
  const struct frame *caller = frame->caller;
  bool is_kernels = !ARCH_PUSHED_BY_CALL &&
                    shstk_arch_in_signal_trampoline(return_address(frame)) &&
                    frame_is_readable(caller) && frame_is_readable(caller->caller);
  return is_kernels && return_address(caller->caller) == expected ? caller->caller : caller;
}

static int fault_for(uint64_t found, struct rest outer) {
  for (soft_entry entry; take_entry(&outer, &entry);)
    if (entry.return_address == found)
      return SHSTK_CHAIN_SKIPS;
  return SHSTK_CHAIN_WRONG;
}

static struct shstk_chain compare(const struct frame *frame, struct rest rest) {
  struct shstk_chain chain = {.depth = 1};
  const uint64_t *end = rest.stack ? NULL : rest.hardware.end - startup_entries();
  for (soft_entry entry; take_entry(&rest, &entry) && rest.hardware.next <= end;) {
    const struct frame *caller =
        through_holes(find_caller(frame, entry.return_address), entry.slot);
    bool readable = frame_is_readable(caller);
    if (!readable || return_address(caller) != entry.return_address) {
      chain.fault = readable ? fault_for(return_address(caller), rest) : SHSTK_CHAIN_UNREADABLE;
      chain.function = (void *)return_address(frame);
      chain.frame_pointer = (void *)caller;
      chain.expected = (void *)entry.return_address;
      chain.found = readable ? (void *)return_address(caller) : NULL;
      break;
    }
    frame = caller;
    chain.depth++;
  }
  return chain;
}

__attribute__((noinline)) int(shstk_check_frame_pointers)(struct shstk_chain *chain) {
  if (chain && !sized_is_valid(chain->size, sizeof *chain))
    return -EINVAL;
  struct caller caller = CALLER();
  struct rest rest = {.stack = arch_shadow_sp() ? NULL : soft_current()};
  if (rest.stack)
    rest.top = shstk_soft_live_top(rest.stack, caller.sp);
  else if (!shstk_entries_above(caller.pc, &rest.hardware))
    return -ENODATA;
  struct shstk_chain result = compare(__builtin_frame_address(0), rest);
  if (chain)
    sized_write(chain, &result, sizeof result);
  return result.fault != SHSTK_CHAIN_INTACT;
}

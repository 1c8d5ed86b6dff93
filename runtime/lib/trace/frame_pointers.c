/* The calling thread's frame-pointer chain, checked against its shadow stack. */
#include <errno.h>

#include "common/sized.h"
#include "runtime/abi/shstk.h"
#include "runtime/lib/stacks/capture.h"
#include "runtime/lib/stacks/soft.h"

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

/* libc need not keep frame pointers, so its calls on the way to main, or to a thread's start
 * routine, are not checked. A software stack does not have them. */
static size_t startup_entries(const struct entries *entries) {
  if (entries->slot_offset || current_context() != &shstk_self.own)
    return 0;
  return SYSCALL(SYS_gettid) == SYSCALL(SYS_getpid) ? 2 : 1;
}

/* Uninstrumented functions have frames but no software entries. Follows the chain through them, up
 * to the entry's own frame. */
static const struct frame *through_holes(const struct frame *frame, const uint64_t *entry,
                                         size_t slot_offset) {
  if (!slot_offset)
    return frame;
  uintptr_t slot = soft_slot(entry, slot_offset);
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

static int fault_for(uint64_t found, struct entries outer) {
  for (const uint64_t *entry; (entry = shstk_entries_take(&outer));)
    if (*entry == found)
      return SHSTK_CHAIN_SKIPS;
  return SHSTK_CHAIN_WRONG;
}

static struct shstk_chain compare(const struct frame *frame, struct entries entries) {
  struct shstk_chain chain = {.depth = 1};
  const uint64_t *end = entries.end - startup_entries(&entries);
  for (const uint64_t *entry; (entry = shstk_entries_take(&entries)) && entry < end;) {
    const struct frame *caller =
        through_holes(find_caller(frame, *entry), entry, entries.slot_offset);
    bool readable = frame_is_readable(caller);
    if (!readable || return_address(caller) != *entry) {
      chain.fault = readable ? fault_for(return_address(caller), entries) : SHSTK_CHAIN_UNREADABLE;
      chain.function = (void *)return_address(frame);
      chain.frame_pointer = (void *)caller;
      chain.expected = (void *)*entry;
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
  struct entries entries;
  if (!shstk_entries_above(CALLER(), &entries))
    return -ENODATA;
  struct shstk_chain result = compare(__builtin_frame_address(0), entries);
  if (chain)
    sized_write(chain, &result, sizeof result);
  return result.fault != SHSTK_CHAIN_INTACT;
}

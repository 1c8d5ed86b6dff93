// Which stack a thread started on.
#include "coredump/target/target.h"

#include <sys/param.h>

enum {
  CONTROL_BLOCK_BYTES = 4 << 10, // at most
  SMALLEST_STACK = 16 << 10,     // PTHREAD_STACK_MIN
  MAX_ABOVE_BLOCK = 64 << 10,    // from a control block to the end of its stack: padding for TLS
};

// glibc puts a new thread's control block at the top of its stack, and records there the stack's
// address, size and guard size. Those fields move from release to release, but stay neighbours.
static struct range recorded_stack(struct target *target, uint64_t control_block,
                                   struct range mapping) {
  uint64_t words[CONTROL_BLOCK_BYTES / WORD_BYTES];
  size_t count = range_size(range_up_to(control_block, sizeof words, mapping.end)) / WORD_BYTES;
  if (!target_read(target, control_block, words, count * WORD_BYTES))
    return (struct range){0};
  for (size_t i = 0; i + 2 < count; i++) {
    uint64_t start = words[i], size = words[i + 1], guard = words[i + 2], end = start + size;
    bool holds_block =
        start < control_block && end > control_block && end - control_block <= MAX_ABOVE_BLOCK;
    if (holds_block && size >= SMALLEST_STACK && guard % target->page_size == 0 &&
        guard < control_block - start && target_region(target, start + guard))
      return (struct range){MAX(start + guard, mapping.start), MIN(end, mapping.end)};
  }
  return (struct range){0};
}

static bool tops_guarded_mapping(const struct target *target, uint64_t control_block,
                                 struct range mapping) {
  const struct region *below = target_region(target, mapping.start - 1);
  return below && !below->writable && !target_mapping(target, below->range.start) &&
         mapping.end - control_block <= 2 * target->page_size;
}

struct range target_stack_range(struct target *target, const struct thread *thread) {
  uint64_t pointer = thread->registers.value[REGISTER_SP];
  uint64_t control_block = thread_control_block(target->arch, thread);
  const struct region *main_stack = target_region(target, target->landmarks.main_stack);
  const struct region *own = target_region(target, control_block);
  if (main_stack && own != main_stack && range_holds(main_stack->range, pointer))
    return main_stack->range;
  bool is_first = thread->tid == target->process_id;
  if (own) {
    struct range recorded = recorded_stack(target, control_block, own->range);
    if (range_size(recorded))
      return recorded;
    if (!is_first && tops_guarded_mapping(target, control_block, own->range))
      return own->range;
  }
  if (!target->process_id || is_first)
    return main_stack ? main_stack->range : (struct range){0};
  // The control block was overwritten, or lost with the rest of the core.
  if (own && range_holds((struct range){own->range.start, control_block}, pointer))
    return (struct range){own->range.start, control_block};
  return (struct range){0};
}

const struct region *target_home_stack(struct target *target, const struct thread *thread) {
  struct range stack = target_stack_range(target, thread);
  return range_size(stack) ? target_region(target, stack.start) : NULL;
}

#include "runtime/lib/trace/software.h"

#include <string.h>

#include "runtime/lib/trace/memo.h"
#include "runtime/lib/trace/tracer.h"

/* After a trace that the memo could not hold, this many captures walk no further than they need. */
#define CAPTURES_TO_SKIP 64

static void add_from_memo(struct frames *frames, void *const *next, void *const *end) {
  while (next < end && frames_room(frames)) {
    next += frames_copy(frames, (const uint64_t *)next, (size_t)(end - next));
    if (next < end && *next == FRAME_GAP)
      frames_add_gap(frames);
    else if (next < end)
      frames_add(frames, (uintptr_t)*next); /* A signal may have struck at any address. */
    next++;
  }
}

/* New frames may go where no tagged entry has its own. */
static size_t free_room(const struct soft_stack *stack, const soft_entry *top) {
  FOR_EACH_SOFT_ENTRY (entry, stack, top) {
    if (memo_is_tagged(entry))
      return (size_t)(memo_frames(stack, entry) - memo_start(stack));
  }
  return (size_t)(memo_end(stack) - memo_start(stack));
}

/* Brings the memo up to date, and returns where the walk's callers start in it; or null. */
static void **update_memo(struct soft_stack *stack, struct walk walk) {
  soft_entry *top = soft_top(stack);
  struct frames fresh = {memo_start(stack), free_room(stack, top), .shows_gaps = true};
  struct tracer tracer = {
      stack, &walk, &fresh, .top = top, .uses_memo = true, .notes_lengths = true};
  const soft_entry *reached = shstk_tracer_run(&tracer);
  /* A gap loses registers, so a second one may be the fault of the first, and another walk do
   * better. Entries that the walk has left over are another fiber's, and the memo is theirs. */
  if (!frames_room(&fresh) || tracer.gap_count > 1 ||
      (!reached && tracer.top > stack->shared.first))
    return NULL;
  void **start = (reached ? memo_frames(stack, reached) : memo_end(stack)) - fresh.count;
  memmove(start, fresh.items, fresh.count * sizeof *start);
  for (soft_entry *entry = tracer.top; entry < top; entry++) {
    uint16_t *length = memo_length(stack, entry);
    if (*length == MEMO_NO_LENGTH || !entry->slot)
      continue;
    *length = (uint16_t)(memo_end(stack) - start - *length);
    signal_fence();
    entry->slot--;
  }
  return start;
}

/* If the caller has the newest entry, its next capture from the same place needs no walk at all. */
static void note_caller(struct soft_stack *stack, const struct walk *walk, void **callers) {
  const soft_entry *newest = soft_top(stack) - 1;
  if (walk->exact || !memo_is_tagged(newest) || memo_frames(stack, newest) != callers)
    return;
  stack->memo.last_pc = walk->pc;
  stack->memo.last_sp = walk->sp;
  signal_fence();
  stack->memo.last_entry = newest;
}

static bool trace_by_memo(struct soft_stack *stack, const struct walk *walk,
                          struct frames *frames) {
  struct soft_memo *memo = &stack->memo;
  if (memo->writer_sp || (size_t)(soft_top(stack) - stack->shared.first) > memo_depth(stack))
    return false;
  if (memo->captures_to_skip) {
    memo->captures_to_skip--;
    return false;
  }
  memo->writer_sp = (uintptr_t)&memo;
  memo->last_entry = NULL;
  signal_fence();
  void **callers = update_memo(stack, *walk);
  if (callers) {
    add_from_memo(frames, callers, memo_end(stack));
    note_caller(stack, walk, callers);
  } else {
    memo->captures_to_skip = CAPTURES_TO_SKIP;
  }
  signal_fence();
  memo->writer_sp = 0;
  return callers != NULL;
}

static void trace(struct soft_stack *stack, const struct walk *start, struct frames *frames) {
  bool is_sure = soft_is_sure_at(stack, start->sp);
  if (is_sure && trace_by_memo(stack, start, frames))
    return;
  struct walk walk = *start;
  struct tracer tracer = {stack, &walk, frames, .top = soft_top(stack), .uses_memo = is_sure};
  const soft_entry *reached = shstk_tracer_run(&tracer);
  if (reached)
    add_from_memo(frames, memo_frames(stack, reached), memo_end(stack));
}

/* A handler's calls may move the stack meanwhile, which wipes the entries that were being read. */
void shstk_soft_trace(const struct walk *walk, struct frames *frames) {
  size_t count = frames->count;
  for (struct soft_stack *stack = NULL; shstk_soft_stack && stack != shstk_soft_stack;
       signal_fence()) {
    frames->count = count;
    trace(stack = shstk_soft_stack, walk, frames);
  }
}

void shstk_soft_trace_entries(const struct soft_stack *stack, uintptr_t sp, struct frames *frames) {
  FOR_EACH_SOFT_ENTRY (entry, stack, soft_top(stack)) {
    if (frames_room(frames) && !soft_is_abandoned(soft_slot(entry), sp))
      frames_add(frames, entry->return_address);
  }
}

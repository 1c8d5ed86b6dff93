#include "runtime/lib/trace/trace.h"

#include "runtime/abi/shstk.h"
#include "runtime/lib/elf/loaded.h"
#include "runtime/lib/stacks/home.h"
#include "runtime/lib/trace/hardware.h"
#include "runtime/lib/trace/software.h"
#include "runtime/lib/trace/tracer.h"
#include "runtime/lib/unwind/hooks.h"

#define MOST_CALLS_UNDER_A_HOOK 8

/* The stack that the runtime knows the context to have needs no probing, from `sp` up. */
static void note_known_stack(struct walk *walk) {
  const struct context *context = current_context();
  uintptr_t low = context->high ? context->low : shstk_self.home_low;
  uintptr_t high = context->high ? context->high : shstk_self.home_high;
  const struct soft_stack *stack = shstk_soft_stack;
  uintptr_t start = walk->sp;
  /* A handler on an alternate stack will come back to it at the newest entry there, or below. */
  if (stack && !stack_holds(low, high - low, start) && on_alternate_stack(start)) {
    FOR_EACH_SOFT_ENTRY (entry, stack, soft_top(stack)) {
      if (!on_alternate_stack(start = soft_slot(entry)))
        break;
    }
  }
  if (stack_holds(low, high - low, start)) {
    walk->mapped_start = start & ~(PAGE_BYTES - 1);
    walk->mapped_end = high;
  }
}

/* Walks out of the runtime's own frames, to learn the caller's registers. */
ALWAYS_INLINE struct walk walk_from_caller(struct caller caller) {
  struct walk walk = walk_from_here();
  if (!shstk_self.home_high)
    shstk_home_find();
  note_known_stack(&walk);
  while (walk.sp < caller.sp && shstk_walk_step(&walk) == STEP_RETURN)
    continue;
  if (walk.pc != caller.pc || walk.sp != caller.sp)
    walk_move_to(&walk, caller.pc, caller.sp);
  return walk;
}

ALWAYS_INLINE bool trace_from(struct caller caller, struct frames *frames) {
  struct soft_stack *stack = shstk_soft_stack;
  struct entries entries;
  bool is_hardware = arch_shadow_sp();
  if (is_hardware ? !shstk_entries_above(caller.pc, &entries) : !stack)
    return false;
  frames_add(frames, caller.pc);
  struct walk walk;
  if (!CFI_TAKES_A_LOCK)
    walk = walk_from_caller(caller);
  if (is_hardware)
    shstk_hardware_trace(entries, CFI_TAKES_A_LOCK ? NULL : &walk, shstk_process.jumps_unseen,
                         frames);
  else if (CFI_TAKES_A_LOCK)
    shstk_soft_trace_entries(stack, caller.sp, frames);
  else
    shstk_soft_trace(&walk, frames);
  return true;
}

bool shstk_trace_from(struct caller caller, struct frames *frames) {
  return trace_from(caller, frames);
}

size_t shstk_capture_from(struct caller caller, void **frames, size_t max) {
  struct frames list = {frames, .max = max};
  trace_from(caller, &list);
  return frames_stored(&list);
}

static bool in_runtime(uintptr_t pc) {
  struct elf runtime;
  return shstk_elf_find_loaded((uintptr_t)in_runtime, &runtime) && shstk_elf_holds(&runtime, pc);
}

/* If the walk is in a hook, or in the runtime under one, moves it to the function that called the
 * hook. Returns how many calls it has left. */
static int leave_hook(struct walk *walk) {
  struct walk outer = *walk;
  for (int calls = 1; calls <= MOST_CALLS_UNDER_A_HOOK; calls++) {
    bool in_hook = shstk_soft_in_hook(outer.pc);
    if (!(in_hook || in_runtime(outer.pc)) || shstk_walk_step(&outer) != STEP_RETURN)
      break;
    if (in_hook) {
      *walk = outer;
      return calls;
    }
  }
  return 0;
}

bool shstk_trace_interrupted(const ucontext_t *context, struct frames *frames) {
  struct soft_stack *stack = shstk_soft_stack;
  struct walk walk = walk_from_context(context);
  int calls_left = stack ? leave_hook(&walk) : 0;
  frames_add(frames, walk.pc);
  struct entries entries;
  bool is_hardware = arch_shadow_sp();
  if (is_hardware ? !shstk_entries_interrupted(&entries) : !stack)
    return false;
  if (is_hardware) {
    while (calls_left--)
      shstk_entries_take(&entries);
    shstk_hardware_trace(entries, &walk, true, frames);
  } else {
    /* A crash may have destroyed anything, so this leaves the memo alone. */
    shstk_tracer_run(&(struct tracer){stack, &walk, frames, .top = soft_top(stack)});
  }
  return true;
}

/* The kernel says here which alternate stack a handler is on, even one that we did not see made. */
static void note_alternate_stack(const ucontext_t *context) {
  const stack_t *stack = &context->uc_stack;
  if (stack->ss_size && !(stack->ss_flags & SS_DISABLE) &&
      stack->ss_sp != shstk_self.signal_stack) {
    shstk_self.alternate_low = (uintptr_t)stack->ss_sp;
    shstk_self.alternate_size = stack->ss_size;
  }
}

size_t shstk_capture_context(const void *context, void **frames, size_t max) {
  if (!context)
    return 0;
  struct walk walk = walk_from_context(context);
  walk.never_probes = true;
  note_alternate_stack(context);
  note_known_stack(&walk);
  struct frames list = {frames, .max = max};
  frames_add(&list, walk.pc);
  uintptr_t shadow_sp = arch_shadow_sp();
  struct soft_stack *stack = shstk_soft_stack;
  if (shadow_sp) {
    region_t region = shstk_region_known(shadow_sp);
    struct entries entries = {(const uint64_t *)shadow_sp, (const uint64_t *)region_end(region)};
    if (region && entries_leave_handler(&entries))
      shstk_hardware_trace(entries, CFI_TAKES_A_LOCK ? NULL : &walk, shstk_process.jumps_unseen,
                           &list);
  } else if (stack && CFI_TAKES_A_LOCK) {
    shstk_soft_trace_entries(stack, walk.sp, &list);
  } else if (stack) {
    shstk_soft_trace(&walk, &list);
  }
  return frames_stored(&list);
}

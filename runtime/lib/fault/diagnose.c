/* Decides whether a return that the processor refused should kill the program.
 *
 * The processor refuses a return whose target, `found`, differs from the newest shadow entry,
 * `expected`. Either the slot was overwritten, or the program has left calls by its own means, as
 * interpreters, unwinders, JITs and coroutine libraries do. Only an overwrite is a reason to kill.
 *
 * To tell them apart, the ordinary stack is unwound twice from the stack pointer after the return:
 * once as if the thread were at `expected`, and once as if at `found`. A walk is confirmed if the
 * return addresses that it meets are the older entries. Say that main calls a, and a calls b:
 *
 *   - b overflows a buffer, and returns. The stack pointer is where a left it, so the walk from
 *     `expected` finds a's return address into main. That is an overwrite.
 *   - b jumps back into a, and a returns. The entry of b's call is still the newest, but the stack
 *     pointer is main's, so only the walk from `found` is confirmed. The dead entry can be popped.
 *   - b switches to a fiber's stack, and returns there. Neither walk is confirmed, and the thread
 *     has to go on without its shadow stack. */
#include "runtime/lib/fault/fault.h"

#include "runtime/lib/stacks/home.h"
#include "runtime/lib/sys/own_maps.h"
#include "runtime/lib/trace/hardware.h"
#include "runtime/lib/unwind/calls.h"

/* This many frames confirm a jump to an address that is on the shadow stack only once. */
#define CONFIRMING_FRAMES 4

/* How many of the newest entries may be dead, above the one that an overwritten slot held. */
#define MOST_DEAD_ENTRIES 4096

#define LONGEST_STUB_BYTES 256

struct evidence {
  struct return_fault *fault;
  struct walk at_return; /* the registers, with the slot popped */
  struct entries entries;
};

static struct match match_from(const struct evidence *evidence, uintptr_t pc,
                               struct entries callers, size_t most_frames) {
  struct walk walk = evidence->at_return;
  walk.pc = pc;
  walk.link = 0;
  walk.exact = pc == evidence->fault->found;
  return shstk_hardware_match(walk, callers, most_frames);
}

static bool is_confirmed(struct match match) {
  return match.outcome != MATCH_FAILED && match.frames > 0;
}

static bool is_exact(struct match match) {
  return match.outcome == MATCH_WHOLE && !match.skipped;
}

/* Takes entries up to and including the next that equals `address`. */
static bool take_through(struct entries *entries, uintptr_t address) {
  for (const uint64_t *entry; (entry = shstk_entries_take(entries));)
    if (*entry == address)
      return true;
  return false;
}

/* Finds the entry that the returning function's slot should have held, and walks from it. That is
 * the newest entry, unless a jump into the function has left dead entries above its own. */
static struct match find_expected(const struct evidence *evidence) {
  struct return_fault *fault = evidence->fault;
  struct entries rest = evidence->entries;
  const uint64_t *newer = NULL, *entry;
  bool chosen = false;
  for (int i = 0; i < MOST_DEAD_ENTRIES && (entry = shstk_entries_take(&rest));
       i++, newer = entry) {
    if (newer && (*entry == fault->found || !shstk_same_function(fault->pc + 1, *newer)))
      continue;
    struct match match = match_from(evidence, *entry, rest, CONFIRMING_FRAMES);
    bool next_in_place = match.frames > 0 && !match.oldest_dead;
    if ((newer || !next_in_place) && !shstk_may_return_to(fault->pc, *entry))
      continue;
    if (!chosen || next_in_place) {
      fault->expected = *entry;
      fault->callers = rest;
    }
    chosen = true;
    if (next_in_place)
      break;
  }
  return match_from(evidence, fault->expected, fault->callers, SIZE_MAX);
}

/* Returns the newest of the `count` oldest entries. In a recursion the dead entries repeat the live
 * ones, and only their position tells them apart: the live ones are the oldest. */
static const uint64_t *last_entries(struct entries entries, size_t count) {
  struct entries ahead = entries;
  while (count--)
    shstk_entries_take(&ahead);
  while (shstk_entries_take(&ahead))
    shstk_entries_take(&entries);
  return shstk_entries_take(&entries);
}

/* The next three functions each return the shadow stack pointer with which the thread can go on at
 * `found`, or null. In this case a jump led into the returning function, and `callers` follow that
 * function's own entry. */
static const uint64_t *resume_after_return(const struct evidence *evidence,
                                           struct entries callers) {
  uintptr_t found = evidence->fault->found;
  struct entries rest = callers;
  bool repeated = take_through(&rest, found);
  struct match match =
      match_from(evidence, found, callers, repeated ? SIZE_MAX : CONFIRMING_FRAMES);
  if (match.outcome == MATCH_FAILED)
    return NULL;
  if (repeated && match.skipped && match.outcome == MATCH_WHOLE) {
    rest.next = last_entries(evidence->entries, match.frames + 1);
    if (*rest.next++ == found && match_from(evidence, found, rest, SIZE_MAX).outcome == MATCH_WHOLE)
      return rest.next;
  }
  return callers.next;
}

/* In this case the return itself is the jump, as at the end of setcontext. It must leave at least
 * one call, or there would be no entry to pop. */
static const uint64_t *resume_after_jump(const struct evidence *evidence) {
  uintptr_t found = evidence->fault->found;
  struct match match = match_from(evidence, found, evidence->entries, SIZE_MAX);
  if (!is_confirmed(match))
    return NULL;
  struct entries live = evidence->entries;
  live.next = last_entries(live, match.frames);
  bool at_end = match.outcome == MATCH_WHOLE && match.skipped &&
                match_from(evidence, found, live, SIZE_MAX).outcome == MATCH_WHOLE;
  return at_end ? live.next : match.oldest_dead ? match.first : NULL;
}

/* In this case libgcc is going to a catch or a clean-up. One entry is dropped for each frame
 * between `old_sp` and the new stack pointer. If this signal's frame has overwritten those frames,
 * the whole stack has to be walked, as for any jump. */
static const uint64_t *resume_after_exception(const struct evidence *evidence, uintptr_t old_sp) {
  struct entries rest = evidence->entries;
  struct walk walk = {.pc = evidence->fault->expected, .sp = old_sp};
  for (const uint64_t *entry; (entry = shstk_entries_take(&rest)) && *entry == walk.pc;) {
    if (walk.sp == evidence->fault->sp_after)
      return entry + 1;
    if (walk.sp > evidence->fault->sp_after || shstk_walk_step(&walk) != STEP_RETURN)
      break;
  }
  return resume_after_jump(evidence);
}

/* libc's vfork and setcontext write their own slots, shortly after a system call. They fault when
 * a program reaches them without passing our wrappers. */
static bool is_system_call_stub(uintptr_t pc) {
  uintptr_t start = pc - LONGEST_STUB_BYTES;
  if (!shstk_readable(start))
    start = page_up(start);
  return start < pc && shstk_arch_has_system_call(start, pc - start);
}

/* Whether the program may have written the slot on purpose. Coroutines that take turns on one stack
 * copy their frames in, and two of them can differ in a single return address. */
static bool may_have_been_rebuilt(const struct return_fault *fault) {
  return (shstk_self.reshuffled || is_system_call_stub(fault->pc)) &&
         shstk_may_return_to(fault->pc, fault->found);
}

/* A JIT rewrites the slots of its own frames. Its code is in no module, and its helpers are written
 * in assembly without CFI. Any one such sign could be an overwrite's, so it takes two. */
static bool looks_like_jit(const struct return_fault *fault) {
  struct cfi cfi;
  int signs = !shstk_cfi_find(fault->pc, &cfi) + !shstk_in_module(fault->pc) +
              !shstk_in_module(fault->expected) + !shstk_in_module(fault->found);
  return signs >= 2;
}

struct stack {
  uintptr_t low, high;
};

/* Finds the stack that holds `sp`, among those that this shadow stack serves: an alternate signal
 * stack, or that of the running context or thread. The size of the main thread's stack is not
 * recorded, but the kernel sized its shadow stack in proportion. */
static bool find_own_stack(uintptr_t sp, struct stack *stack) {
  const struct context *context = current_context();
  uintptr_t size =
      shstk_self.stack_size ?: size_without_reserve(shstk_self.own.region) * ARCH_STACK_PER_SHADOW;
  uintptr_t ours = (uintptr_t)shstk_self.signal_stack;
  struct stack own = {shstk_self.stack_top - size, shstk_self.stack_top};
  if (!own.high) { /* libc started the thread out of our sight. */
    shstk_home_find();
    own = (struct stack){shstk_self.home_low, shstk_self.home_high};
  }
  const struct stack stacks[] = {
      {shstk_self.alternate_low, shstk_self.alternate_low + shstk_self.alternate_size},
      {ours, ours + SIGNAL_STACK_BYTES},
      context->high ? (struct stack){context->low, context->high} : own,
  };
  for (size_t i = 0; i < sizeof stacks / sizeof *stacks; i++) {
    *stack = stacks[i];
    if (stack->low && stack->low < stack->high &&
        stack_holds(stack->low, stack->high - stack->low, sp))
      return true;
  }
  return false;
}

/* Searches the stack from its top for the entries since the last signal, oldest first. An overwrite
 * destroys a slot, so the search would run on past the stack pointer and still lack an entry. This
 * returns true if that does not happen. */
static bool no_slot_is_missing(const struct evidence *evidence, struct stack stack) {
  const uint64_t *newest = evidence->entries.next, *entry = newest;
  while (entry < evidence->entries.end && !arch_is_token(entry))
    entry++;
  /* To read below the main stack would make it grow. */
  struct mapping mapping;
  if (shstk_mapping_find(stack.high - 1, &mapping) == 0 && mapping.start > stack.low)
    stack.low = mapping.start;
  struct walk reader = {0};
  uintptr_t at = stack.high & ~(sizeof at - 1), word;
  while (entry > newest && at > stack.low && shstk_walk_read(&reader, at - sizeof at, &word)) {
    entry -= arch_strip(word) == entry[-1];
    at -= sizeof at;
  }
  return entry == newest || at >= evidence->fault->sp_after;
}

static bool is_based_on_sp(uintptr_t pc, struct cfi *cfi) {
  return shstk_cfi_find(pc, cfi) && cfi->row.cfa_register == ARCH_DWARF_SP;
}

/* Whether the return takes its address from the very slot that held `expected`. A confirmed walk
 * proves that only if its first step depends on the stack pointer. One that follows the frame
 * pointer is confirmed even after a switch of stacks, so it needs further evidence. */
static bool uses_own_slot(const struct evidence *evidence, bool on_own_stack, struct stack stack) {
  const struct return_fault *fault = evidence->fault;
  struct cfi cfi;
  if (is_based_on_sp(fault->expected - 1, &cfi))
    return true;
  bool ends_epilogue = is_based_on_sp(fault->pc, &cfi) && cfi.row.cfa_offset == ARCH_PUSHED_BY_CALL;
  return on_own_stack && (ends_epilogue || !no_slot_is_missing(evidence, stack));
}

/* `found` equals an older entry. Either a jump led into the returning function, or its slot was
 * overwritten with a caller's return address. Returns null unless it was a jump. */
static const uint64_t *resume_if_jumped_to(const struct evidence *evidence, struct entries older) {
  const struct return_fault *fault = evidence->fault;
  struct match newest = match_from(evidence, fault->expected, fault->callers, SIZE_MAX);
  if (is_exact(newest) && !may_have_been_rebuilt(fault))
    return NULL;
  /* If the walk from `found` fails for lack of CFI, the call before `found` must lead here. */
  if (!is_confirmed(match_from(evidence, fault->found, older, 1)) &&
      !shstk_may_return_to(fault->pc, fault->found))
    return NULL;
  return resume_after_return(evidence, older);
}

/* Each early return of false is a harmless explanation. Where the thread can keep its shadow stack,
 * this also sets `resume`. */
static bool was_overwritten(struct evidence *evidence) {
  struct return_fault *fault = evidence->fault;
  if (shstk_arch_return_is_jump(fault->pc, fault->expected))
    return false;
  struct stack stack;
  bool on_own_stack = find_own_stack(fault->sp_after, &stack);
  struct entries older = fault->callers;
  bool found_is_entry = take_through(&older, fault->found);
  if (on_own_stack && found_is_entry && (fault->resume = resume_if_jumped_to(evidence, older)))
    return false;
  /* If the walk from `found` meets every entry, then this call never had one. A signal handler
   * can make up such a call by editing its context. */
  if (is_exact(match_from(evidence, fault->found, evidence->entries, SIZE_MAX)))
    return false;

  struct match expected = find_expected(evidence);
  bool callers_in_place = is_confirmed(expected) && !may_have_been_rebuilt(fault) &&
                          uses_own_slot(evidence, on_own_stack, stack);
  /* The callers are in place above the slot, so only the slot is wrong. The walk may have passed
   * dead entries, but only ones that a jump into the function of `expected` has left. */
  if (callers_in_place &&
      (!expected.oldest_dead || shstk_same_function(fault->expected, expected.oldest_dead)))
    return true;
  if (!on_own_stack || (!found_is_entry && (fault->resume = resume_after_jump(evidence))))
    return false;
  /* No call before `found` can lead here, and the stack bears that out. */
  return !shstk_may_return_to(fault->pc, fault->found) &&
         (callers_in_place || !(looks_like_jit(fault) || no_slot_is_missing(evidence, stack)));
}

void shstk_fault_diagnose(const siginfo_t *info, const ucontext_t *context,
                          struct return_fault *fault) {
  struct evidence evidence = {fault, walk_from_context(context), {0}};
  struct walk *walk = &evidence.at_return;
  *fault = (struct return_fault){.pc = walk->pc};
  if (!may_be_return_fault(info) || !shstk_arch_decode_return(context, &fault->found, &walk->sp) ||
      !shstk_entries_interrupted(&evidence.entries))
    return;
  fault->callers = evidence.entries;
  const uint64_t *newest = shstk_entries_take(&fault->callers);
  if (newest && *newest == fault->found && newest == evidence.entries.next)
    return;
  fault->expected = newest ? *newest : 0;
  fault->sp_after = walk->sp;
  /* A return to what is not code would be fatal without a shadow stack too. */
  fault->found_is_code = shstk_may_be_code(fault->found);
  if (!fault->found_is_code)
    find_expected(&evidence);
  uintptr_t old_sp = fault->found_is_code ? shstk_arch_exception_sp(context) : 0;
  fault->lands_exception = old_sp && (fault->resume = resume_after_exception(&evidence, old_sp));
  bool overwritten = !fault->found_is_code || (!old_sp && was_overwritten(&evidence));
  fault->cause = overwritten ? SHSTK_CAUSE_OVERWRITTEN : SHSTK_CAUSE_STACK_SWITCH;
}

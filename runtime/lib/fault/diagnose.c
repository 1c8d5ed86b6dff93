/* The processor refuses a return whose slot differs from the newest shadow entry. Either the slot
 * was overwritten, or the program has left calls by its own means, as interpreters, unwinders, JITs
 * and coroutine libraries do. Only the first is a reason to stop it, so that verdict needs
 * evidence.
 *
 * The evidence comes from two walks of the ordinary stack. One starts where the return should have
 * gone, and the other where it was going. Whichever meets the older entries tells the truth. */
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

/* That is the newest entry, unless a jump to the returning function has left dead ones above it. */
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

/* In a recursion, the dead entries repeat the live ones. The live ones are then those at the end.
 */
static const uint64_t *last_entries(struct entries entries, size_t count) {
  struct entries lead = entries;
  while (count--)
    shstk_entries_take(&lead);
  while (shstk_entries_take(&lead))
    shstk_entries_take(&entries);
  return shstk_entries_take(&entries);
}

/* The function that is returning was jumped to, and its own entry lies below the dead ones. */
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

/* The return itself is the jump, as at the end of setcontext. Null unless it ends some call. */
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

/* The frames that an exception leaves tell how many entries to drop, unless this signal's own frame
 * has overwritten them. That takes no walk of the whole stack. */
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

/* libc's vfork and setcontext write their own slots. They come here where they are not wrapped. */
static bool is_system_call_stub(uintptr_t pc) {
  uintptr_t start = pc - LONGEST_STUB_BYTES;
  if (!shstk_readable(start))
    start = page_up(start);
  return start < pc && shstk_arch_has_system_call(start, pc - start);
}

/* Coroutines that take turns on one stack can differ in a single return address. */
static bool may_have_been_rebuilt(const struct return_fault *fault) {
  return (shstk_self.reshuffled || is_system_call_stub(fault->pc)) &&
         shstk_may_return_to(fault->pc, fault->found);
}

/* A JIT rewrites the slots of its own frames, and calls and returns in its own ways. Its helpers in
 * a module are written in assembly, and lack unwind rules. */
static bool looks_like_jit(const struct return_fault *fault) {
  struct rules rules;
  int signs = !shstk_rules_find(fault->pc, &rules) + !shstk_in_module(fault->pc) +
              !shstk_in_module(fault->expected) + !shstk_in_module(fault->found);
  return signs >= 2;
}

struct stack {
  uintptr_t low, high;
};

/* The stack that holds `sp`, if the shadow stack belongs with it. The main thread's ordinary stack
 * is in proportion to its shadow stack. */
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

/* Whether every entry since the last signal is somewhere on the stack, in order, or else that stack
 * ends above the stack pointer. Either way, the slot at the stack pointer never held the newest. */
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

static bool is_based_on_sp(uintptr_t pc, struct rules *rules) {
  return shstk_rules_find(pc, rules) && rules->row.cfa_register == ARCH_DWARF_SP;
}

/* Whether the return takes its address from the slot that held the expected one. A walk that
 * follows frame pointers would fit wherever the stack pointer was. */
static bool uses_own_slot(const struct evidence *evidence, bool on_own_stack, struct stack stack) {
  const struct return_fault *fault = evidence->fault;
  struct rules rules;
  if (is_based_on_sp(fault->expected - 1, &rules))
    return true;
  bool ends_epilogue =
      is_based_on_sp(fault->pc, &rules) && rules.row.cfa_offset == ARCH_PUSHED_BY_CALL;
  return on_own_stack && (ends_epilogue || !no_slot_is_missing(evidence, stack));
}

/* The return goes to an older entry. Either the function was jumped to, or its slot was overwritten
 * with the address of a caller. */
static const uint64_t *resume_if_jumped_to(const struct evidence *evidence, struct entries beyond) {
  const struct return_fault *fault = evidence->fault;
  struct match newest = match_from(evidence, fault->expected, fault->callers, SIZE_MAX);
  if (is_exact(newest) && !may_have_been_rebuilt(fault))
    return NULL;
  /* Where the caller has no unwind rules, its call must speak for it. */
  if (!is_confirmed(match_from(evidence, fault->found, beyond, 1)) &&
      !shstk_may_return_to(fault->pc, fault->found))
    return NULL;
  return resume_after_return(evidence, beyond);
}

static bool was_overwritten(struct evidence *evidence) {
  struct return_fault *fault = evidence->fault;
  if (shstk_arch_return_is_jump(fault->pc, fault->expected))
    return false;
  struct stack stack;
  bool on_own_stack = find_own_stack(fault->sp_after, &stack);
  struct entries beyond = fault->callers;
  bool goes_to_a_caller = take_through(&beyond, fault->found);
  if (on_own_stack && goes_to_a_caller && (fault->resume = resume_if_jumped_to(evidence, beyond)))
    return false;
  /* A call that had no entry, as when a signal handler has made one up, leaves them all in place.
   */
  if (is_exact(match_from(evidence, fault->found, evidence->entries, SIZE_MAX)))
    return false;

  struct match expected = find_expected(evidence);
  bool fits = is_confirmed(expected) && !may_have_been_rebuilt(fault) &&
              uses_own_slot(evidence, on_own_stack, stack);
  /* Dead entries beyond the expected one are in order if its function is the one jumped to. */
  if (fits && (!expected.oldest_dead || shstk_same_function(fault->expected, expected.oldest_dead)))
    return true;
  if (!on_own_stack || (!goes_to_a_caller && (fault->resume = resume_after_jump(evidence))))
    return false;
  return !shstk_may_return_to(fault->pc, fault->found) &&
         (fits || !(looks_like_jit(fault) || no_slot_is_missing(evidence, stack)));
}

void shstk_fault_diagnose(const siginfo_t *info, const ucontext_t *context,
                          struct return_fault *fault) {
  struct evidence evidence = {fault, walk_from_context(context), {0}};
  struct walk *walk = &evidence.at_return;
  *fault = (struct return_fault){.pc = walk->pc};
  if (!may_be_return_fault(info) || !shstk_arch_decode_return(context, &fault->found, &walk->sp) ||
      !shstk_entries_interrupted(context, &evidence.entries))
    return;
  fault->callers = evidence.entries;
  const uint64_t *newest = shstk_entries_take(&fault->callers);
  if (newest && *newest == fault->found && newest == evidence.entries.next)
    return;
  fault->expected = newest ? *newest : 0;
  fault->sp_after = walk->sp;
  /* A return to what is not code would be fatal with no shadow stack too. */
  fault->found_is_code = shstk_may_be_code(fault->found);
  if (!fault->found_is_code)
    find_expected(&evidence);
  uintptr_t old_sp = fault->found_is_code ? shstk_arch_exception_sp(context) : 0;
  fault->lands_exception = old_sp && (fault->resume = resume_after_exception(&evidence, old_sp));
  bool overwritten = !fault->found_is_code || (!old_sp && was_overwritten(&evidence));
  fault->cause = overwritten ? SHSTK_CAUSE_OVERWRITTEN : SHSTK_CAUSE_STACK_SWITCH;
}

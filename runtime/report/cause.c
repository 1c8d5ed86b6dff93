/* A return that the processor refuses was either overwritten, or is right for an ordinary stack
 * that the program has changed by its own means, as coroutine libraries and JITs do. */
#include "runtime/capture.h"
#include "runtime/report/report.h"

/* How far from the stack pointer to look for return addresses. */
#define SEARCH_BYTES ((uintptr_t)64 << 20)
#define RED_ZONE_BYTES 128

static const uint64_t *find_word(const uint64_t *from, const uint64_t *end, uint64_t word) {
  for (; from < end; from++)
    if (*from == word)
      return from;
  return NULL;
}

/* What a comparison of the callers' entries with the ordinary stack shows. */
struct evidence {
  bool in_place;        /* all lie above the stack pointer, in order */
  bool outermost_above; /* the last one does */
  bool goes_to_caller;  /* one of them is where the return was going */
};

static struct evidence weigh(struct entries callers, const uint64_t *sp, const uint64_t *end) {
  struct evidence evidence = {.in_place = true};
  const uint64_t *at = sp, *outermost = NULL;
  for (const uint64_t *entry; (entry = shstk_entries_take(&callers)); outermost = entry) {
    at = at ? find_word(at + 1, end, *entry) : NULL;
    evidence.in_place = at != NULL;
    evidence.goes_to_caller |= *entry == *sp;
  }
  evidence.outermost_above = outermost && find_word(sp + 1, end, *outermost);
  return evidence;
}

enum shstk_cause shstk_report_cause(const siginfo_t *info, const ucontext_t *context) {
  struct entries entries;
  if (info->si_signo != SIGSEGV || info->si_code != SEGV_CPERR ||
      !shstk_entries_interrupted(context, &entries))
    return SHSTK_CAUSE_NONE;
  uintptr_t sp = (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
  const uint64_t *expected = shstk_entries_take(&entries);
  struct mapping stack, target;
  if (!expected || !shstk_readable(sp) || shstk_mapping_find(sp, &stack) < 0)
    return SHSTK_CAUSE_NONE;
  const uint64_t *slot = (const uint64_t *)sp;
  if (sp % 8 != 0 || shstk_mapping_find(*slot, &target) < 0 || !target.executable)
    return SHSTK_CAUSE_OVERWRITTEN;

  uintptr_t low = sp - stack.start > SEARCH_BYTES ? sp - SEARCH_BYTES : stack.start;
  uintptr_t high = stack.end - sp > SEARCH_BYTES ? sp + SEARCH_BYTES : stack.end;
  struct evidence evidence = weigh(entries, slot, (const uint64_t *)high);
  if (evidence.in_place)
    return SHSTK_CAUSE_OVERWRITTEN;
  bool intact_below =
      find_word((const uint64_t *)low, (const uint64_t *)(sp - RED_ZONE_BYTES), *expected);
  return evidence.goes_to_caller || !evidence.outermost_above || intact_below
             ? SHSTK_CAUSE_STACK_SWITCH
             : SHSTK_CAUSE_OVERWRITTEN;
}

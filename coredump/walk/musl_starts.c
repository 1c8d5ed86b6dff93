#include "coredump/walk/musl_starts.h"

bool musl_exits_thread(struct engine *engine, struct site *site) {
  uint64_t code, wanted = engine->target->arch->thread_exit_code;
  return wanted && !site->exact && site_lacks_cfi(site) &&
         modules_read_code(&engine->modules, site->pc, &code, sizeof code) && code == wanted;
}

// That stack starts with argc, as many pointers to text that lies further up, and a null one.
bool musl_returns_to_kernel(struct engine *engine, const struct step *step) {
  struct target *target = engine->target;
  const struct region *stack = target_region(target, target->landmarks.main_stack);
  if (step->found || !stack || !range_holds(stack->range, step->cfa))
    return false;
  struct range above = {step->cfa, stack->range.end};
  uint64_t count, first, after_last;
  return target_read_word(target, step->cfa, &count) && count < range_size(above) / WORD_BYTES &&
         target_read_word(target, step->cfa + WORD_BYTES, &first) && range_holds(above, first) &&
         target_read_word(target, step->cfa + (count + 1) * WORD_BYTES, &after_last) && !after_last;
}

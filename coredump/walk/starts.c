#include "coredump/walk/starts.h"

#include "coredump/arch/flow/lookahead.h"

enum {
  MAX_BIRTH_BYTES = 16, // from clone's system call to its call of the thread's function
};

bool musl_exits_thread(struct engine *engine, struct site *site) {
  uint64_t code, wanted = engine->target->arch->thread_exit_code;
  return wanted && !site->exact && site_lacks_cfi(site) &&
         modules_read_code(&engine->modules, site->pc, &code, sizeof code) && code == wanted;
}

static bool returns_to_outermost(struct engine *engine, const struct effect *call) {
  struct site *site = sites_get(&engine->sites, call->next, false);
  return site_is_outermost(site) || musl_exits_thread(engine, site);
}

static bool fetch(struct engine *engine, uint64_t address, struct effect *effect) {
  struct code_reader reader = {code_read_text, code_read_data, .context = &engine->modules};
  return lookahead_fetch(engine->target->arch, &reader, address, effect);
}

// Whether the code runs straight on into the outermost frame of a thread.
static bool is_child_path(struct engine *engine, uint64_t start) {
  struct effect effect;
  for (uint64_t at = start; at - start < MAX_BIRTH_BYTES && fetch(engine, at, &effect);
       at = effect.next)
    if (effect.control != CONTROL_NEXT)
      return effect.control == CONTROL_CALL && returns_to_outermost(engine, &effect);
  return false;
}

bool frame_is_newborn(struct engine *engine, const struct frame *frame) {
  uint64_t pc = frame->site->pc;
  bool is_after_system_call = false;
  for (uint64_t back = 0; frame->site->exact && back < MAX_BIRTH_BYTES; back++)
    is_after_system_call |= CODE_ASK(&engine->modules, follows_system_call, pc - back);
  if (!is_after_system_call)
    return false;
  if (is_child_path(engine, pc))
    return true;

  struct registers registers = frame_registers(frame);
  unsigned result = engine->target->arch->result_register;
  if (!register_known(&registers, result) || registers.value[result])
    return false;
  struct effect effect;
  for (uint64_t at = pc; at - pc < MAX_BIRTH_BYTES && fetch(engine, at, &effect) &&
                         effect_goes_on(&effect) && effect.control != CONTROL_CALL;
       at = effect.next)
    if (effect.control == CONTROL_BRANCH &&
        (is_child_path(engine, effect.target) || is_child_path(engine, effect.next)))
      return true;
  return false;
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

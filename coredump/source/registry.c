#include "coredump/source/registry.h"

#include "symbolize/base/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  MAX_BLOCKS = MAX_THREADS / SHSTK_THREADS_PER_BLOCK + 1,
};

// NULL if the header is sound, else what is wrong with it.
static const char *header_problem(const struct shstk_header *header, const char *magic,
                                  uint64_t address, size_t least_size) {
  if (!header_has_magic(header, magic))
    return "is corrupt: its magic number is wrong";
  if (header->version != SHSTK_REGISTRY_VERSION)
    return "is corrupt, or of a later version that needs a newer shstk-bt";
  if (header->self != address || header->size < least_size || address + header->size < address)
    return "is corrupt: its header has the wrong address or size";
  return NULL;
}

static const char *read_blocks(struct registry *registry, struct engine *engine, uint64_t address) {
  struct shstk_registry block;
  uint64_t checkpoint = 0; // moves up at each power of two, so a loop comes back to it
  for (size_t count = 1; address; address = block.next, count++) {
    if (address == checkpoint || count > MAX_BLOCKS)
      return "is corrupt: its blocks form a loop";
    if ((count & (count - 1)) == 0)
      checkpoint = address;
    if (!target_read(engine->target, address, &block, sizeof block))
      return "is corrupt, or a block of it was not dumped";
    const char *problem =
        header_problem(&block.header, SHSTK_REGISTRY_MAGIC, address, sizeof block);
    if (problem)
      return problem;
    for (size_t i = 0; i < SHSTK_THREADS_PER_BLOCK; i++) {
      if (block.threads[i].tid <= 0)
        continue;
      struct shstk_thread *record = ARRAY_APPEND(registry->records, registry->count);
      if (record)
        *record = block.threads[i];
      else
        engine->out_of_memory = true;
    }
  }
  return NULL;
}

static int compare_records(const void *left, const void *right) {
  const struct shstk_thread *a = left, *b = right;
  return (a->tid > b->tid) - (a->tid < b->tid);
}

void registry_read(struct registry *registry, struct engine *engine) {
  *registry = (struct registry){0};
  for (size_t i = 0; i < engine->modules.count && registry->count <= MAX_THREADS; i++) {
    const struct module *module = &engine->modules.items[i];
    struct shstk_header header;
    if (!module->registry || !target_read(engine->target, module->registry, &header, sizeof header))
      continue;
    const char *problem = read_blocks(registry, engine, header.self ?: module->registry);
    if (problem)
      warnings_add(engine->target->warnings,
                   "the shstk registry in %s %s; threads that it should list may show no shadow "
                   "stack, so look for a stray write",
                   module->path, problem);
  }
  if (registry->count)
    qsort(registry->records, registry->count, sizeof *registry->records, compare_records);
}

void registry_free(struct registry *registry) {
  free(registry->records);
}

const struct shstk_thread *registry_find(const struct registry *registry,
                                         const struct thread *thread) {
  struct shstk_thread key = {.tid = thread->own_tid};
  if (!registry->count)
    return NULL;
  return bsearch(&key, registry->records, registry->count, sizeof key, compare_records);
}

static const char *software_problem(const struct shstk_soft_stack *stack, uint64_t address) {
  const char *problem =
      header_problem(&stack->header, SHSTK_SOFT_STACK_MAGIC, address, sizeof *stack);
  if (problem)
    return problem;
  struct range arrays = {address + sizeof *stack, address + stack->header.size + 1};
  bool inside = range_holds(arrays, stack->top) && range_holds(arrays, stack->base) &&
                range_holds(arrays, stack->top + stack->slot_offset) &&
                range_holds(arrays, stack->base + stack->slot_offset);
  if (!inside || stack->top > stack->base || (stack->top | stack->base) % WORD_BYTES)
    return "is corrupt: its depth is out of bounds";
  return NULL;
}

static void read_software_entries(struct engine *engine, struct trace *trace,
                                  const struct shstk_soft_stack *stack) {
  for (uint64_t at = stack->top; at < stack->base; at += WORD_BYTES) {
    struct shadow_entry entry;
    if (!target_read_word(engine->target, at, &entry.return_address) ||
        !target_read_word(engine->target, at + stack->slot_offset, &entry.slot)) {
      trace_set_incomplete(trace, "the software shadow stack at %#" PRIx64 " %s", at,
                           engine->target->truncated ? "is missing because the core is truncated"
                                                     : "was not dumped");
      return;
    }
    if (entry.return_address == SHSTK_SOFT_FREE)
      continue;
    entry.slot += SHSTK_SOFT_SLOT_BIAS;
    if (!trace_add_entry(engine, trace, entry))
      return;
  }
}

void registry_read_software(struct engine *engine, struct trace *trace, uint64_t address) {
  struct shstk_soft_stack stack;
  const char *problem = target_read(engine->target, address, &stack, sizeof stack)
                            ? software_problem(&stack, address)
                            : "is not in the core: it is truncated, or the registry is corrupt";
  if (problem) {
    trace_set_incomplete(trace, "the software shadow stack at %#" PRIx64 " %s", address, problem);
    warnings_add(engine->target->warnings, "%s; thread %d is unwound the ordinary way instead",
                 trace->incomplete_reason, trace->thread->tid);
    return;
  }
  trace->shadow = (struct shadow){SHADOW_SOFTWARE, .has_pointer = true, .pointer = stack.top};
  trace->shadow.is_reshuffled = stack.internal[SHSTK_SOFT_RESHUFFLED] != 0;
  uint64_t pc = trace->thread->registers.value[DWARF_RIP];
  if (stack.mismatch.pc && module_hook_at(modules_find(&engine->modules, pc), pc) == HOOK_EXIT)
    trace->shadow.refused_slot = stack.mismatch.slot;
  if (stack.top <= stack.floor)
    trace_set_incomplete(trace, "the software shadow stack is full, so the newest calls are not "
                                "on it");
  read_software_entries(engine, trace, &stack);
}

void registry_read_switch_off(struct shadow *shadow, const struct shstk_thread *record) {
  shadow->switched_off = record->switched_off.reason;
  shadow->inherited_off = record->switched_off.inherited;
  shadow->switched_off_pc = record->switched_off.pc;
}

const char *registry_describe_switch_off(struct engine *engine, const struct shadow *shadow,
                                         char *text, size_t capacity) {
  static const char *const reasons[] = {
      [SHSTK_OFF_STACK_SWITCH] = "the program changed stacks by its own means",
      [SHSTK_OFF_FILLED] = "jumps were filling it with calls that had ended",
      [SHSTK_OFF_CONTEXT] = "it resumed a context that had run without one",
  };
  bool is_known = shadow->switched_off < ARRAY_LENGTH(reasons);
  struct site *site = sites_get(&engine->sites, shadow->switched_off_pc, true);
  char place[100] = "";
  if (site_function(site))
    snprintf(place, sizeof place, " in %s", site_function(site));
  else if (site->has_offset)
    snprintf(place, sizeof place, " at %s+%#" PRIx64, basename(site->module->path), site->offset);
  else if (site->pc)
    snprintf(place, sizeof place, " at %#" PRIx64, site->pc);
  snprintf(text, capacity, "the shadow stack%s was switched off%s, because %s",
           shadow->inherited_off ? " of a thread that this one descends from" : "", place,
           is_known ? reasons[shadow->switched_off] : "of something that a newer shstk-bt knows");
  return text;
}

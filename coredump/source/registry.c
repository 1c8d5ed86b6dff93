#include "coredump/source/registry.h"

#include "common/array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
  MAX_BLOCKS = MAX_THREADS / SHSTK_THREADS_PER_BLOCK + 1,
  MAX_PAIRS_COMPARED = 1 << 26, // of a record and a thread
};

const char *registry_describe_fault(enum registry_fault fault) {
  static const char *const descriptions[] = {
      [REGISTRY_BAD_MAGIC] = "is corrupt: its magic number is wrong",
      [REGISTRY_BAD_VERSION] = "is corrupt, or of a later version that needs a newer shstk-bt",
      [REGISTRY_BAD_HEADER] = "is corrupt: its header has the wrong address or size",
      [REGISTRY_LOOP] = "is corrupt: its blocks form a loop",
      [REGISTRY_BLOCK_MISSING] = "is corrupt, or a block of it was not dumped",
      [REGISTRY_STACK_MISSING] = "is not in the core: it is truncated, or the registry is corrupt",
      [REGISTRY_BAD_DEPTH] = "is corrupt: its depth is out of bounds",
  };
  return descriptions[fault];
}

static enum registry_fault check_header(const struct shstk_header *header, const char *magic,
                                        uint64_t address, size_t least_size) {
  if (!header_has_magic(header, magic))
    return REGISTRY_BAD_MAGIC;
  if (header->version != SHSTK_REGISTRY_VERSION)
    return REGISTRY_BAD_VERSION;
  if (header->self != address || header->size < least_size || address + header->size < address)
    return REGISTRY_BAD_HEADER;
  return REGISTRY_SOUND;
}

static enum registry_fault read_blocks(struct registry *registry, struct engine *engine,
                                       uint64_t address) {
  struct shstk_registry block;
  uint64_t checkpoint = 0; // moves up at each power of two, so a loop comes back to it
  for (size_t count = 1; address; address = block.next, count++) {
    if (address == checkpoint || count > MAX_BLOCKS)
      return REGISTRY_LOOP;
    if ((count & (count - 1)) == 0)
      checkpoint = address;
    if (!target_read(engine->target, address, &block, sizeof block))
      return REGISTRY_BLOCK_MISSING;
    enum registry_fault fault =
        check_header(&block.header, SHSTK_REGISTRY_MAGIC, address, sizeof block);
    if (fault)
      return fault;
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
  return REGISTRY_SOUND;
}

static enum registry_fault check_software(const struct shstk_soft_stack *stack, uint64_t address) {
  enum registry_fault fault =
      check_header(&stack->header, SHSTK_SOFT_STACK_MAGIC, address, sizeof *stack);
  if (fault)
    return fault;
  struct range arrays = {address + sizeof *stack, address + stack->header.size + 1};
  bool inside = range_holds(arrays, stack->top) && range_holds(arrays, stack->base) &&
                range_holds(arrays, stack->top + stack->slot_offset) &&
                range_holds(arrays, stack->base + stack->slot_offset);
  if (!inside || stack->top > stack->base || (stack->top | stack->base) % WORD_BYTES)
    return REGISTRY_BAD_DEPTH;
  return REGISTRY_SOUND;
}

// Where the oldest entry of a record's software stack has its slot; 0 if there is none.
static uint64_t find_oldest_slot(struct target *target, const struct shstk_thread *record) {
  struct shstk_soft_stack stack;
  uint64_t slot;
  return record->software && target_read(target, record->software, &stack, sizeof stack) &&
                 !check_software(&stack, record->software) && stack.top < stack.base &&
                 target_read_word(target, stack.base - WORD_BYTES + stack.slot_offset, &slot)
             ? slot + SHSTK_SOFT_SLOT_BIAS
             : 0;
}

// The thread that runs on the stack which holds a slot or, failing that, started on it.
static const struct thread *find_thread_at(struct target *target, const struct range *homes,
                                           uint64_t slot) {
  const struct region *stack = target_region(target, slot);
  const struct thread *nearest = NULL;
  for (size_t i = 0; stack && i < target->thread_count; i++) {
    const struct thread *thread = &target->threads[i];
    uint64_t pointer = thread->registers.value[REGISTER_SP];
    if (range_holds(homes[i], slot))
      return thread;
    if (!range_holds(homes[i], pointer) &&
        range_holds((struct range){stack->range.start, slot + 1}, pointer) &&
        (!nearest || pointer > nearest->registers.value[REGISTER_SP]))
      nearest = thread;
  }
  return nearest;
}

static int compare_records(const void *left, const void *right) {
  const struct shstk_thread *a = left, *b = right;
  return (a->tid > b->tid) - (a->tid < b->tid);
}

static bool uses_targets_ids(const struct registry *registry, const struct target *target) {
  ARRAY_FOR_EACH (thread, target->threads, target->thread_count)
    if (thread->own_tid != thread->tid || registry_find(registry, thread))
      return true;
  return registry_find(registry, &(struct thread){.own_tid = target->process_id}) != NULL;
}

// A gcore from outside a PID namespace numbers the threads as the host does, and the runtime as the
// process does. The stacks then tell which is which.
static void renumber(struct registry *registry, struct engine *engine) {
  struct target *target = engine->target;
  AUTO_FREE struct range *homes = calloc(target->thread_count, sizeof *homes);
  if (!homes || registry->count * target->thread_count > MAX_PAIRS_COMPARED)
    return;
  for (size_t i = 0; i < target->thread_count; i++)
    homes[i] = target_stack_range(target, &target->threads[i]);
  ARRAY_FOR_EACH (record, registry->records, registry->count) {
    uint64_t place = record->crash.signal ? record->crash.sp : 0;
    const struct thread *thread =
        find_thread_at(target, homes, find_oldest_slot(target, record) ?: place);
    record->tid = thread ? thread->own_tid : -1;
  }
  qsort(registry->records, registry->count, sizeof *registry->records, compare_records);
}

void registry_read(struct registry *registry, struct engine *engine) {
  *registry = (struct registry){0};
  for (size_t i = 0; i < engine->modules.count && registry->count <= MAX_THREADS; i++) {
    const struct module *module = &engine->modules.items[i];
    struct shstk_header header;
    if (!module->registry)
      continue;
    if (!target_read(engine->target, module->registry, &header, sizeof header)) {
      registry->is_faulty = true;
      continue;
    }
    enum registry_fault fault = read_blocks(registry, engine, header.self ?: module->registry);
    registry->is_faulty |= fault != REGISTRY_SOUND;
    if (fault)
      warnings_add(engine->target->warnings,
                   "the shstk registry in %s %s; threads that it should list may show no shadow "
                   "stack, so look for a stray write",
                   module->path, registry_describe_fault(fault));
  }
  if (!registry->count)
    return;
  qsort(registry->records, registry->count, sizeof *registry->records, compare_records);
  if (!uses_targets_ids(registry, engine->target))
    renumber(registry, engine);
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

static void read_software_entries(struct engine *engine, struct trace *trace,
                                  const struct shstk_soft_stack *stack) {
  for (uint64_t at = stack->top; at < stack->base; at += WORD_BYTES) {
    struct shadow_entry entry;
    if (!target_read_word(engine->target, at, &entry.return_address) ||
        !target_read_word(engine->target, at + stack->slot_offset, &entry.slot)) {
      enum reason_code code =
          engine->target->truncated ? REASON_SOFTWARE_TRUNCATED : REASON_SOFTWARE_NOT_DUMPED;
      trace_set_incomplete(trace, (struct reason){code, .address = at});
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
  enum registry_fault fault = target_read(engine->target, address, &stack, sizeof stack)
                                  ? check_software(&stack, address)
                                  : REGISTRY_STACK_MISSING;
  if (fault) {
    trace_set_incomplete(
        trace,
        (struct reason){.code = REASON_SOFTWARE_UNSOUND, .address = address, .detail = fault});
    warnings_add(engine->target->warnings,
                 "the software shadow stack at %#" PRIx64
                 " %s; thread %d is unwound the ordinary way instead",
                 address, registry_describe_fault(fault), trace->thread->tid);
    return;
  }
  trace->shadow = (struct shadow){SHSTK_SHADOW_SOFTWARE, .has_pointer = true, .pointer = stack.top};
  trace->shadow.is_reshuffled = stack.internal[SHSTK_SOFT_RESHUFFLED] != 0;
  uint64_t pc = trace->thread->registers.value[REGISTER_PC];
  if (stack.mismatch.pc && module_hook_at(modules_find(&engine->modules, pc), pc) == HOOK_EXIT)
    trace->shadow.refused_slot = stack.mismatch.slot;
  if (stack.top <= stack.floor)
    trace_set_incomplete(trace, (struct reason){.code = REASON_SOFTWARE_FULL});
  read_software_entries(engine, trace, &stack);
}

void registry_read_switch_off(struct shadow *shadow, const struct shstk_thread *record) {
  shadow->switched_off = record->switched_off.reason;
  shadow->inherited_off = record->switched_off.inherited;
  shadow->switched_off_pc = record->switched_off.pc;
}

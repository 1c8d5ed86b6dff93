#include "coredump/source/registry.h"

#include "common/array.h"
#include "coredump/source/soft_stack.h"

#include <stdlib.h>
#include <string.h>

enum {
  MAX_BLOCKS = MAX_THREADS / SHSTK_THREADS_PER_BLOCK + 1,
  MAX_PAIRS_COMPARED = 1 << 26, // of a record and a thread
};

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
        registry_check_header(&block.header, SHSTK_REGISTRY_MAGIC, address, sizeof block);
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
        find_thread_at(target, homes, soft_stack_oldest_slot(target, record->software) ?: place);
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
  // A minidump may lack both the registry and the file that would say where that is.
  registry->is_faulty |= engine->target->is_minidump && !registry->count;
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

void registry_read_switch_off(struct shadow *shadow, const struct shstk_switched_off *off) {
  shadow->switched_off = off->reason;
  shadow->inherited_off = off->inherited;
  shadow->switched_off_pc = off->pc;
}

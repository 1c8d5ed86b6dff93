#include "coredump/source/soft_stack.h"

#include "coredump/target/registry_layout.h"

#include <inttypes.h>
#include <sys/param.h>

// In version 1 there are two arrays, which grow down. The return addresses are [top, base), newest
// first, and one of all ones is still being written. The entry at E has its slot, less 8, at
// E + slot_offset.
struct version_1 {
  struct shstk_header header;
  uint64_t top, limit, slot_offset, base;
  uint64_t floor; // with the top here the stack is full, and newer calls are missing
  struct shstk_mismatch mismatch;
  uint64_t internal[2];
  uint64_t is_reshuffled;
};

// What either version comes to.
struct soft_stack {
  uint32_t version;
  uint64_t oldest; // the address of that entry's return address
  int64_t stride;  // from one entry to the next newer
  uint64_t slot_offset;
  size_t count;
  uint64_t pointer;
  uint64_t missing; // the first address of the entries that the core lacks, or 0
  bool is_full, is_reshuffled;
  struct shstk_mismatch mismatch;
};

static enum registry_fault open_version_1(const struct version_1 *stored, struct range inside,
                                          struct soft_stack *stack) {
  if (!range_holds(inside, stored->top) || !range_holds(inside, stored->base) ||
      !range_holds(inside, stored->top + stored->slot_offset) ||
      !range_holds(inside, stored->base + stored->slot_offset) || stored->top > stored->base ||
      (stored->top | stored->base) % WORD_BYTES)
    return REGISTRY_BAD_DEPTH;
  *stack = (struct soft_stack){.version = 1,
                               .oldest = stored->base - WORD_BYTES,
                               .stride = -WORD_BYTES,
                               .slot_offset = stored->slot_offset,
                               .count = (stored->base - stored->top) / WORD_BYTES,
                               .pointer = stored->top,
                               .is_full = stored->top <= stored->floor,
                               .is_reshuffled = stored->is_reshuffled != 0,
                               .mismatch = stored->mismatch};
  return REGISTRY_SOUND;
}

// The entries end at the first whose slot is 0. Returns its address, or that of one not in the
// core.
static uint64_t find_top(struct target *target, const struct shstk_soft_stack *stored,
                         bool *is_missing) {
  struct shstk_soft_entry page[SMALLEST_PAGE / sizeof(struct shstk_soft_entry)];
  uint64_t at = stored->first;
  while (at < stored->limit && (at - stored->first) / sizeof *page <= MAX_FRAMES) {
    size_t size = MIN(stored->limit - at, sizeof page - at % sizeof page);
    if ((*is_missing = !target_read(target, at, page, size)))
      return at;
    for (size_t i = 0; i < size / sizeof *page; i++, at += sizeof *page)
      if (!page[i].slot)
        return at;
  }
  return at;
}

static enum registry_fault open_version_2(struct target *target,
                                          const struct shstk_soft_stack *stored,
                                          struct range inside, struct soft_stack *stack) {
  const size_t entry_bytes = sizeof(struct shstk_soft_entry);
  if (!range_holds(inside, stored->first) || !range_holds(inside, stored->limit) ||
      stored->first > stored->limit || (stored->first | stored->limit) % entry_bytes)
    return REGISTRY_BAD_DEPTH;
  bool is_missing = false;
  uint64_t top = find_top(target, stored, &is_missing);
  *stack =
      (struct soft_stack){.version = 2,
                          .oldest = stored->first,
                          .stride = (int64_t)entry_bytes,
                          .slot_offset = offsetof(struct shstk_soft_entry, slot),
                          .count = (top - stored->first) / entry_bytes,
                          .pointer = top,
                          .missing = is_missing ? top : 0,
                          .is_full = stored->flags & SHSTK_SOFT_OVERFLOWED && top + 1 == inside.end,
                          .is_reshuffled = stored->flags & SHSTK_SOFT_RESHUFFLED,
                          .mismatch = stored->mismatch};
  return REGISTRY_SOUND;
}

static enum registry_fault open_stack(struct target *target, uint64_t address,
                                      struct soft_stack *stack) {
  union {
    struct shstk_header header;
    struct version_1 version_1;
    struct shstk_soft_stack version_2;
  } stored;
  if (!target_read(target, address, &stored, sizeof stored))
    return REGISTRY_STACK_MISSING;
  enum registry_fault fault =
      registry_check_header(&stored.header, SHSTK_SOFT_STACK_MAGIC, address, sizeof stored);
  if (fault)
    return fault;
  struct range inside = {address + sizeof stored, address + stored.header.size + 1};
  return stored.header.version == 1 ? open_version_1(&stored.version_1, inside, stack)
                                    : open_version_2(target, &stored.version_2, inside, stack);
}

static uint64_t entry_address(const struct soft_stack *stack, size_t index) {
  return stack->oldest + index * (uint64_t)stack->stride;
}

// The oldest has index 0. An entry that is still being written gets a slot of 0.
static bool read_entry(struct target *target, const struct soft_stack *stack, size_t index,
                       struct shadow_entry *entry) {
  uint64_t at = entry_address(stack, index), word;
  if (!target_read_word(target, at, &entry->return_address) ||
      !target_read_word(target, at + stack->slot_offset, &word))
    return false;
  entry->slot = stack->version > 1                    ? SHSTK_SOFT_SLOT(word)
                : entry->return_address != UINT64_MAX ? word + WORD_BYTES
                                                      : 0;
  return true;
}

uint64_t soft_stack_oldest_slot(struct target *target, uint64_t address) {
  struct soft_stack stack;
  struct shadow_entry entry;
  return address && !open_stack(target, address, &stack) && stack.count &&
                 read_entry(target, &stack, 0, &entry)
             ? entry.slot
             : 0;
}

static void note_missing(struct engine *engine, struct trace *trace, uint64_t address) {
  enum reason_code code =
      engine->target->truncated ? REASON_SOFTWARE_TRUNCATED : REASON_SOFTWARE_NOT_DUMPED;
  trace_set_incomplete(trace, (struct reason){code, .address = address});
}

void soft_stack_note_refusal(struct engine *engine, struct trace *trace, uint64_t slot) {
  uint64_t pc = trace->thread->registers.value[REGISTER_PC];
  if (module_hook_at(modules_find(&engine->modules, pc), pc) == HOOK_EXIT)
    trace->shadow.refused_slot = slot;
}

void soft_stack_read(struct engine *engine, struct trace *trace, uint64_t address) {
  struct soft_stack stack;
  enum registry_fault fault = open_stack(engine->target, address, &stack);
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
  trace->shadow = (struct shadow){SHSTK_SHADOW_SOFTWARE, .has_pointer = true,
                                  .pointer = stack.pointer, .is_reshuffled = stack.is_reshuffled};
  if (stack.mismatch.pc && !stack.missing)
    soft_stack_note_refusal(engine, trace, stack.mismatch.slot);
  if (stack.is_full)
    trace_set_incomplete(trace, (struct reason){.code = REASON_SOFTWARE_FULL});
  if (stack.missing)
    note_missing(engine, trace, stack.missing);
  for (size_t index = stack.count; index--;) {
    struct shadow_entry entry;
    if (!read_entry(engine->target, &stack, index, &entry))
      return note_missing(engine, trace, entry_address(&stack, index));
    if (entry.slot && !trace_add_entry(engine, trace, entry))
      return;
  }
}

#include "runtime/run/instrumentation.h"

#include "runtime/abi/hooks.h"
#include "runtime/run/functions.h"

/* A link takes each kind of hooks once, or twice where a static program's override the others. */
#define MAX_BLOCKS 16

/* A block of hooks. These are found by their mark, as the runtime finds them: the notes that lead
 * to them are wrong after patchelf. */
struct block {
  struct span span;
  uint64_t got_entry; /* the one that the loader points at the entry hook, or 0 */
};

struct blocks {
  struct block items[MAX_BLOCKS];
  size_t count;
};

static bool next_code(const struct file *file, unsigned *index, struct span *code) {
  return elf_next_span(file, PT_LOAD, PF_X, index, code);
}

static void find_blocks(const struct span *code, struct blocks *blocks) {
  struct {
    uint64_t mark, size;
  } head;
  for (size_t at = -code->address % HOOKS_ALIGNMENT;
       blocks->count < MAX_BLOCKS && file_read(&code->content, at, &head, sizeof head);
       at += HOOKS_ALIGNMENT)
    if (head.mark == HOOKS_MARK && head.size <= HOOKS_ALIGNMENT &&
        head.size <= code->content.size - at)
      blocks->items[blocks->count++].span =
          (struct span){code->address + at, {code->content.bytes + at, head.size}};
}

static void find_got_entries(const struct file *file, struct blocks *blocks) {
  struct file table = elf_dynamic_table(file, DT_RELA, DT_RELASZ);
  Elf64_Rela relocation;
  for (size_t at = 0; file_read(&table, at, &relocation, sizeof relocation);
       at += sizeof relocation)
    for (struct block *block = blocks->items; block < blocks->items + blocks->count; block++)
      if (ELF64_R_SYM(relocation.r_info) == STN_UNDEF &&
          (uint64_t)relocation.r_addend == block->span.address + HOOKS_ENTRY)
        block->got_entry = relocation.r_offset;
}

/* An entry's value is in its relocation, or in the file if that is packed or absent. */
static uint64_t read_got_entry(const struct file *file, const struct blocks *blocks,
                               uint64_t address) {
  for (const struct block *block = blocks->items; block < blocks->items + blocks->count; block++)
    if (block->got_entry && block->got_entry == address)
      return block->span.address + HOOKS_ENTRY;
  uint64_t value;
  struct file content = elf_content_at(file, address);
  return file_read(&content, 0, &value, sizeof value) ? value : 0;
}

static bool calls_entry_hook(const struct file *file, const struct blocks *blocks,
                             const struct call *call, enum hook_kind *kind) {
  uint64_t target = call->through_got ? read_got_entry(file, blocks, call->target) : call->target;
  for (const struct block *block = blocks->items; block < blocks->items + blocks->count; block++) {
    if (target != block->span.address + HOOKS_ENTRY)
      continue;
    *kind = HOOK_INLINE;
    return call->marked || arch_hooks_compiler(&block->span.content, kind);
  }
  return false;
}

/* Inline code may call its hook from several stubs, which count as one function. Outside the table
 * there is no telling where a function ends, so each call counts as one. */
static void count_callers(const struct file *file, const struct blocks *blocks,
                          struct instrumentation *found) {
  struct functions functions = functions_of(file);
  uint64_t last_start = UINT64_MAX;
  size_t unlisted = 0;
  struct span code;
  for (unsigned index = 0; next_code(file, &index, &code);) {
    struct call call;
    for (size_t offset = 0; arch_next_call(&code, &offset, &call);) {
      enum hook_kind kind;
      uint64_t start;
      if (!calls_entry_hook(file, blocks, &call, &kind))
        continue;
      if (!functions_find(&functions, call.address, &start))
        unlisted++;
      else if (start == last_start)
        continue;
      else
        last_start = start;
      found->by_kind[kind]++;
      found->instrumented++;
    }
  }
  found->functions = functions.count ? functions.count + unlisted : 0;
}

struct instrumentation instrumentation_of(const struct file *file) {
  struct blocks blocks = {0};
  struct span code;
  for (unsigned index = 0; next_code(file, &index, &code);)
    find_blocks(&code, &blocks);
  struct instrumentation found = {.linked = blocks.count > 0 ||
                                            elf_imports(file, "shstk_soft_land") ||
                                            elf_imports(file, "shstk_soft_current")};
  if (blocks.count > 0) {
    find_got_entries(file, &blocks);
    count_callers(file, &blocks, &found);
  }
  return found;
}

/* Recording the thread that a signal has struck: its entries, and the words of memory that a reader
 * needs and a minidump lacks.
 *
 * The record leaves the user's machine, perhaps from a reporter that scrubs the stacks. So of the
 * ordinary stack it takes only the slots, words that are pointers or the canary, and a little from
 * around an overwritten slot or under a refused return, which the reporter will not reach. */
#include <string.h>
#include <sys/param.h>

#include "runtime/lib/elf/dynamic.h"
#include "runtime/lib/elf/loaded.h"
#include "runtime/lib/record/part.h"
#include "runtime/lib/stacks/entries.h"
#include "runtime/lib/stacks/home.h"
#include "runtime/lib/sys/peek.h"
#include "runtime/lib/unwind/walk.h"

#define BRIEF_BYTES ((size_t)6 << 10)
#define MOST_STACK_SCANNED ((uintptr_t)1 << 20)
/* Breakpad keeps 32 KiB, from the start of the stack pointer's page. */
#define SURELY_DUMPED (((uintptr_t)32 << 10) - MIN(kernel_page_bytes(), (uintptr_t)32 << 10))
#define AROUND_DAMAGE ((uintptr_t)256)
#define UNDER_REFUSAL ((uintptr_t)16 << 10)
#define MOST_CANARY_POINTERS 128

/* Where the canary is a global, code reaches it through its module's GOT. */
extern uint64_t __stack_chk_guard __attribute__((weak));
static const uint64_t *canary_pointers[MOST_CANARY_POINTERS];
static size_t canary_pointer_count;

static const void *abort_message_pointer;

static uintptr_t canary_address(uintptr_t thread_pointer) {
#if ARCH_CANARY_OFFSET
  return thread_pointer + ARCH_CANARY_OFFSET;
#else
  (void)thread_pointer;
  return (uintptr_t)&__stack_chk_guard;
#endif
}

static int find_canary_pointer(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
  struct elf elf = elf_of_module(module);
  struct relocations list = shstk_elf_dynamic(&elf).of_data;
  for (const Elf64_Rela *each = list.items; each && each < list.items + list.count; each++) {
    const uint64_t *word = (const uint64_t *)(elf.bias + each->r_offset);
    if (ELF64_R_SYM(each->r_info) && each->r_offset % sizeof *word == 0 &&
        *word == canary_address(0)) {
      canary_pointers[canary_pointer_count++] = word;
      break;
    }
  }
  return canary_pointer_count == MOST_CANARY_POINTERS;
}

void shstk_part_prepare(void) {
  abort_message_pointer = shstk_libc_abort_message();
  if (!ARCH_CANARY_OFFSET && canary_address(0))
    dl_iterate_phdr(find_canary_pointer, NULL);
}

/* No other thread unmaps this one's stacks, so a probe is enough. It asks less of a sandbox than
 * shstk_peek does. */
static uintptr_t probed_page;

static bool read_own(void *to, uintptr_t from, size_t size) {
  uintptr_t page = from & ~(PAGE_BYTES - 1);
  if (!page || page != probed_page || from + size > page + PAGE_BYTES) {
    if (!shstk_range_readable(from, size))
      return false;
    probed_page = page;
  }
  memcpy(to, (const void *)from, size);
  return true;
}

/* A software stack whose header is sound is all there. Where a sandbox forbids the probe, the
 * header is taken on trust too. */
static uintptr_t own_software;

static bool read_software(void *to, uintptr_t from, size_t size) {
  if (from == own_software && !shstk_range_readable(from, size) && shstk_can_probe())
    return false;
  memcpy(to, (const void *)from, size);
  return true;
}

static bool add_word(struct shstk_part *part, uintptr_t address, uint64_t value) {
  size_t used = part_used_bytes(part);
  if (part->size - used < sizeof(struct shstk_part_word))
    return false;
  *(struct shstk_part_word *)((char *)part + used) = (struct shstk_part_word){address, value};
  part->word_count++;
  return true;
}

/* Returns the canary, or 0. */
static uint64_t add_canary(struct shstk_part *part) {
  uintptr_t pointer = arch_thread_pointer(), address = canary_address(pointer);
  uint64_t canary;
  /* On x86-64 the thread pointer is read from memory that an overflow can reach. */
  if (ARCH_CANARY_OFFSET && (!read_own(&canary, pointer, sizeof canary) || canary != pointer))
    return 0;
  part->thread_pointer = pointer;
  if (!read_own(&canary, address, sizeof canary))
    return 0;
  add_word(part, address, canary);
  for (size_t i = 0; i < canary_pointer_count; i++)
    if (shstk_elf_loaded_start((uintptr_t)canary_pointers[i]))
      add_word(part, (uintptr_t)canary_pointers[i], address);
  return canary;
}

static void add_range(struct shstk_part *part, uintptr_t start, uintptr_t end) {
  uint64_t word;
  for (uintptr_t at = start & -sizeof word; at < end; at += sizeof word)
    if (read_own(&word, at, sizeof word))
      add_word(part, at, word);
}

static uint64_t page_copy[PAGE_BYTES / sizeof(uint64_t)];

/* The text has a mapping to itself, which another thread that aborts would unmap. */
static void add_abort_message(struct shstk_part *part) {
  uintptr_t address;
  if (!read_own(&address, (uintptr_t)abort_message_pointer, sizeof address) || !address ||
      !shstk_peek(page_copy, address, sizeof page_copy))
    return;
  add_word(part, (uintptr_t)abort_message_pointer, address);
  for (size_t i = 0; i < sizeof page_copy / sizeof *page_copy; i++)
    add_word(part, address + i * sizeof *page_copy, page_copy[i]);
}

/* Returns the innermost slot that does not hold its software entry, or 0. */
static uintptr_t find_software_damage(const struct shstk_part *part) {
  const struct shstk_part_entry *entries = (const struct shstk_part_entry *)(part + 1);
  for (const struct shstk_part_entry *entry = entries; entry < entries + part->entry_count; entry++)
    if (!(entry->slot & SHSTK_PART_SLOT_UNREAD) && entry->slot >= part->sp &&
        arch_strip(entry->found) != entry->return_address)
      return entry->slot;
  return 0;
}

/* Hardware entries name no slots, so this unwinds until it meets an address that is no entry. */
static uintptr_t find_hardware_damage(const struct shstk_part *part, const ucontext_t *context) {
  const uint64_t *entry = (const uint64_t *)(part + 1), *end = entry + part->entry_count;
  struct walk walk = walk_from_context(context);
  for (uint32_t steps = 0; !CFI_TAKES_A_LOCK && steps < part->entry_count; steps++) {
    enum step step = shstk_walk_step(&walk);
    if (!step_moved(step))
      break;
    while (step == STEP_RETURN && entry < end && *entry != walk.pc)
      entry++;
    if (entry == end)
      return walk.slot;
  }
  return 0;
}

/* A large buffer puts the damage far from the stack pointer. */
static void add_far_damage(struct shstk_part *part, const ucontext_t *context) {
  uintptr_t slot = part->kind == SHSTK_KIND_HARDWARE ? find_hardware_damage(part, context)
                                                     : find_software_damage(part);
  if (slot && slot + AROUND_DAMAGE - part->sp > SURELY_DUMPED)
    add_range(part, slot - AROUND_DAMAGE, slot + AROUND_DAMAGE);
}

/* At a refused return the buffer's frame is gone, and reporters keep little from under the stack
 * pointer. The nearest words come first, as room may run out. */
static void add_departed_frames(struct shstk_part *part, const ucontext_t *context) {
  uintptr_t found, sp_after, top = part->sp & -sizeof found;
  bool is_refused =
      part->kind == SHSTK_KIND_HARDWARE
          ? part->signal == SIGSEGV && shstk_arch_decode_return(context, &found, &sp_after)
          : part->signal == SIGABRT && part->refused_slot;
  for (uintptr_t depth = sizeof found; is_refused && depth <= UNDER_REFUSAL; depth += sizeof found)
    if (!read_own(&found, top - depth, sizeof found) || !add_word(part, top - depth, found))
      return;
}

/* Where the thread's own stack [low, high) starts to be in use, or `high` if that is unknown. Under
 * a handler on an alternate stack, the signal's frame points there, so the lowest pointer will do.
 */
static uintptr_t find_stack_in_use(uintptr_t sp, const stack_t *alternate, uintptr_t low,
                                   uintptr_t high) {
  uintptr_t lowest = high, base = (uintptr_t)alternate->ss_sp, word;
  sp &= -sizeof word;
  if (!stack_holds(base, alternate->ss_size, sp)) /* An exhausted stack's pointer is beyond it. */
    return sp + MOST_STACK_SCANNED > low ? MIN(MAX(sp, low), high) : high;
  uintptr_t end = MIN(base + alternate->ss_size, sp + MOST_STACK_SCANNED);
  for (uintptr_t at = sp; at < end && read_own(&word, at, sizeof word); at += sizeof word)
    if (word >= low && word < lowest)
      lowest = word & -sizeof word;
  return lowest;
}

/* These lead a reader through uninstrumented code, beyond the 32 KiB that Breakpad keeps. */
static void add_stack_pointers(struct shstk_part *part, uintptr_t start, uintptr_t low,
                               uintptr_t high, uint64_t canary) {
  const struct shstk_part_entry *entry = (const struct shstk_part_entry *)(part + 1);
  const struct shstk_part_entry *last =
      entry + (part->kind == SHSTK_KIND_SOFTWARE ? part->entry_count : 0);
  for (uintptr_t at = start, end; at < MIN(high, start + MOST_STACK_SCANNED); at = end) {
    end = MIN(page_up(at + 1), high);
    if (!read_own(page_copy, at, end - at))
      continue;
    for (const uint64_t *word = page_copy; at + sizeof *word <= end; word++, at += sizeof *word) {
      while (entry < last && entry->slot < at)
        entry++;
      bool is_wanted = *word && !(entry < last && entry->slot == at) &&
                       (*word == canary || *word - low < high - low ||
                        shstk_elf_loaded_start(arch_strip(*word)));
      if (is_wanted && !add_word(part, at, *word))
        return;
    }
  }
}

static bool add_hardware(struct shstk_part *part, size_t room) {
  struct entries entries;
  if (!arch_shadow_sp() || !shstk_entries_interrupted(&entries))
    return false;
  size_t depth = (size_t)(entries.end - entries.next), count = MIN(depth, room / sizeof(uint64_t));
  memcpy(part + 1, entries.next, count * sizeof(uint64_t));
  part->kind = SHSTK_KIND_HARDWARE;
  part->entry_count = (uint32_t)count;
  part->pointer = (uintptr_t)entries.next;
  part->end = (uintptr_t)entries.end;
  part->flags = count < depth ? SHSTK_PART_TRUNCATED : 0;
  return true;
}

void shstk_part_add_self(struct shstk_part *part, const struct shstk_thread *record,
                         const ucontext_t *context, bool thorough) {
  struct arch_frame frame = arch_frame_of(context);
  size_t room = thorough ? part->size / 3 * 2 : BRIEF_BYTES; /* The words have the rest. */
  uintptr_t low = 0, high = 0;
  struct soft_stack soft;
  part->pc = frame.pc;
  part->sp = frame.sp;
  probed_page = 0;
  if (add_hardware(part, thorough ? room / 2 : room)) {
    shstk_home_find();
    const struct context *place = current_context();
    low = place->high ? place->low : shstk_self.home_low;
    high = place->high ?: shstk_self.home_high;
  } else if (record) {
    part->switched_off = record->switched_off;
    own_software = (uintptr_t)record->software;
    if (own_software && shstk_part_add_software(part, room, own_software, read_software, &soft)) {
      part->refused_slot = soft.shared.mismatch.pc ? (uintptr_t)soft.shared.mismatch.slot : 0;
      low = soft.home_low;
      high = soft.home_high;
    }
  }
  uint64_t canary = add_canary(part);
  if (!thorough)
    return;
  if (part->kind == SHSTK_KIND_SOFTWARE)
    shstk_part_read_slots(part, read_own);
  if (part->signal == SIGABRT)
    add_abort_message(part);
  /* A reader knows the signal trampoline by its code, and no file has the vDSO's. */
  uintptr_t trampoline = shstk_process.kernel_trampoline;
  if (trampoline)
    add_range(part, trampoline, trampoline + ARCH_TRAMPOLINE_BYTES);
  add_far_damage(part, context);
  add_stack_pointers(part, find_stack_in_use(part->sp, &context->uc_stack, low, high), low, high,
                     canary);
  add_departed_frames(part, context);
  /* A reader of the core would take this copy for the source of the overflow's bytes. */
  memset(page_copy, 0, sizeof page_copy);
}

// The public layouts and constants as released. Lines are added here, and none is changed, except
// that a struct which starts with its own size may grow.
#include "crash_record.h"
#include "registry.h"
#include "shstk.h"

#define SIZE(type, size) _Static_assert(sizeof(struct type) == (size), #type)
#define FIELD(type, name, offset, size)                                                            \
  _Static_assert(offsetof(struct type, name) == (offset) &&                                        \
                     sizeof(__typeof__(((struct type *)0)->name)) == (size),                       \
                 #type "." #name)
#define VALUE(name, value) _Static_assert((name) == (value), #name)

SIZE(shstk_log_options, 64);
FIELD(shstk_log_options, size, 0, 8);
FIELD(shstk_log_options, flags, 8, 4);
FIELD(shstk_log_options, max_frames, 12, 4);
FIELD(shstk_log_options, skip, 16, 8);
FIELD(shstk_log_options, prefix, 24, 8);
FIELD(shstk_log_options, heading, 32, 8);
FIELD(shstk_log_options, context, 40, 8);
FIELD(shstk_log_options, frames, 48, 8);
FIELD(shstk_log_options, frame_count, 56, 8);

SIZE(shstk_chain, 56);
FIELD(shstk_chain, size, 0, 8);
FIELD(shstk_chain, depth, 8, 8);
FIELD(shstk_chain, fault, 16, 4);
FIELD(shstk_chain, function, 24, 8);
FIELD(shstk_chain, frame_pointer, 32, 8);
FIELD(shstk_chain, expected, 40, 8);
FIELD(shstk_chain, found, 48, 8);

SIZE(shstk_header, 32);
FIELD(shstk_header, magic, 0, 8);
FIELD(shstk_header, version, 8, 4);
FIELD(shstk_header, self, 16, 8);
FIELD(shstk_header, size, 24, 8);

SIZE(shstk_mismatch, 32);
FIELD(shstk_mismatch, pc, 0, 8);
FIELD(shstk_mismatch, slot, 8, 8);
FIELD(shstk_mismatch, expected, 16, 8);
FIELD(shstk_mismatch, found, 24, 8);

SIZE(shstk_soft_entry, 16);
FIELD(shstk_soft_entry, return_address, 0, 8);
FIELD(shstk_soft_entry, slot, 8, 8);

SIZE(shstk_soft_stack, 88);
FIELD(shstk_soft_stack, header, 0, 32);
FIELD(shstk_soft_stack, first, 32, 8);
FIELD(shstk_soft_stack, limit, 40, 8);
FIELD(shstk_soft_stack, flags, 48, 8);
FIELD(shstk_soft_stack, mismatch, 56, 32);

SIZE(shstk_crash, 56);
FIELD(shstk_crash, signal, 0, 4);
FIELD(shstk_crash, code, 4, 4);
FIELD(shstk_crash, cause, 8, 4);
FIELD(shstk_crash, fault_address, 16, 8);
FIELD(shstk_crash, pc, 24, 8);
FIELD(shstk_crash, sp, 32, 8);
FIELD(shstk_crash, pointer, 40, 8);
FIELD(shstk_crash, context, 48, 8);

SIZE(shstk_switched_off, 16);
FIELD(shstk_switched_off, reason, 0, 4);
FIELD(shstk_switched_off, inherited, 4, 4);
FIELD(shstk_switched_off, pc, 8, 8);

SIZE(shstk_thread, 128);
FIELD(shstk_thread, tid, 0, 4);
FIELD(shstk_thread, kind, 4, 4);
FIELD(shstk_thread, address, 8, 8);
FIELD(shstk_thread, size, 16, 8);
FIELD(shstk_thread, software, 24, 8);
FIELD(shstk_thread, crash, 32, 56);
FIELD(shstk_thread, switched_off, 112, 16);

SIZE(shstk_registry, 4096);
FIELD(shstk_registry, header, 0, 32);
FIELD(shstk_registry, next, 32, 8);
FIELD(shstk_registry, threads, 128, 3968);

SIZE(shstk_registry_note, 4);
FIELD(shstk_registry_note, registry, 0, 4);

SIZE(shstk_hooks_note, 12);
FIELD(shstk_hooks_note, entry, 0, 4);
FIELD(shstk_hooks_note, exit, 4, 4);
FIELD(shstk_hooks_note, end, 8, 4);

SIZE(shstk_record_header, 64);
FIELD(shstk_record_header, header, 0, 32);
FIELD(shstk_record_header, threads_left_out, 32, 4);

SIZE(shstk_part, 128);
FIELD(shstk_part, size, 0, 4);
FIELD(shstk_part, role, 4, 4);
FIELD(shstk_part, pid, 8, 4);
FIELD(shstk_part, tid, 12, 4);
FIELD(shstk_part, kind, 16, 4);
FIELD(shstk_part, flags, 20, 4);
FIELD(shstk_part, entry_count, 24, 4);
FIELD(shstk_part, word_count, 28, 4);
FIELD(shstk_part, pointer, 32, 8);
FIELD(shstk_part, end, 40, 8);
FIELD(shstk_part, switched_off, 48, 16);
FIELD(shstk_part, signal, 64, 4);
FIELD(shstk_part, pc, 72, 8);
FIELD(shstk_part, sp, 80, 8);
FIELD(shstk_part, thread_pointer, 88, 8);
FIELD(shstk_part, refused_slot, 96, 8);

SIZE(shstk_part_entry, 24);
FIELD(shstk_part_entry, return_address, 0, 8);
FIELD(shstk_part_entry, slot, 8, 8);
FIELD(shstk_part_entry, found, 16, 8);

SIZE(shstk_part_word, 16);
FIELD(shstk_part_word, address, 0, 8);
FIELD(shstk_part_word, value, 8, 8);

VALUE(SHSTK_CHAIN_INTACT, 0);
VALUE(SHSTK_CHAIN_UNREADABLE, 1);
VALUE(SHSTK_CHAIN_SKIPS, 2);
VALUE(SHSTK_CHAIN_WRONG, 3);
VALUE(SHSTK_KIND_NONE, 0);
VALUE(SHSTK_KIND_HARDWARE, 1);
VALUE(SHSTK_KIND_SOFTWARE, 2);
VALUE(SHSTK_CAUSE_NONE, 0);
VALUE(SHSTK_CAUSE_OVERWRITTEN, 1);
VALUE(SHSTK_CAUSE_STACK_SWITCH, 2);
VALUE(SHSTK_OFF_NEVER, 0);
VALUE(SHSTK_OFF_STACK_SWITCH, 1);
VALUE(SHSTK_OFF_FILLED, 2);
VALUE(SHSTK_OFF_CONTEXT, 3);
VALUE(SHSTK_OFF_SHARED, 4);
VALUE(SHSTK_SOFT_RESHUFFLED, 1);
VALUE(SHSTK_SOFT_OVERFLOWED, 2);
VALUE(SHSTK_LOG_BARE, 1);
VALUE(SHSTK_LOG_FIRST_PC, 2);
VALUE(SHSTK_REGISTRY_VERSION, 2);
VALUE(SHSTK_BLOCK_ALIGNMENT, 4096);
VALUE(SHSTK_THREADS_PER_BLOCK, 31);
VALUE(SHSTK_SOFT_SLOT(0xc000000000000fff), 0x1000);
VALUE(SHSTK_NOTE_REGISTRY, 1);
VALUE(SHSTK_NOTE_HOOKS, 2);
VALUE(SHSTK_CRASH_RECORD_VERSION, 1);
VALUE(SHSTK_PART_EMPTY, 0);
VALUE(SHSTK_PART_SIGNALLED, 1);
VALUE(SHSTK_PART_BYSTANDER, 2);
VALUE(SHSTK_PART_TRUNCATED, 1);
VALUE(SHSTK_PART_FULL, 2);
VALUE(SHSTK_PART_RESHUFFLED, 4);
VALUE(SHSTK_PART_SLOT_UNREAD, 1);

/* Turning the guarded control stack off, and finishing a return that it refused. */
#include <errno.h>

#include "runtime/lib/sys/system.h"

#define GCS_MAGIC 0x47435300

_Static_assert(offsetof(struct arch_frame, pc) == FRAME_PC &&
                   offsetof(struct arch_frame, sp) == FRAME_PC + 8 &&
                   offsetof(struct arch_frame, fp) == FRAME_FP &&
                   offsetof(struct arch_frame, base) == FRAME_FP + 8,
               "offsets.h");

/* In store.S. */
EXPORTED void _shstk_debug_recovered(const uint64_t *entry, uint64_t value);

int shstk_arch_turn_off(void) {
  long result = SYSCALL(SYS_prctl, GCS_SET_STATUS, 0);
  return result == -EBUSY ? -EPERM : (int)result;
}

bool shstk_arch_is_unlocked(void) {
  uint64_t flags = 0;
  return SYSCALL(SYS_prctl, GCS_GET_STATUS, &flags) == 0 &&
         SYSCALL(SYS_prctl, GCS_SET_STATUS, flags | GCS_WRITE) == 0 &&
         SYSCALL(SYS_prctl, GCS_SET_STATUS, flags) == 0;
}

/* A signal frame has a list of these. The return from the handler restores what they hold. */
struct __attribute__((may_alias)) record {
  uint32_t magic, size;
  uint64_t pointer; /* the shadow stack's, at the signal's token */
  uint64_t flags;   /* as for prctl */
};

/* The kernel puts it ahead of the large records, so it is never in the extra space. */
static struct record *find_gcs_record(ucontext_t *context) {
  unsigned char *records = (unsigned char *)context->uc_mcontext.__reserved;
  const size_t last = sizeof context->uc_mcontext.__reserved - sizeof(struct record);
  for (size_t at = 0; at <= last && at % 16 == 0;) {
    struct record *record = (struct record *)(records + at);
    if (!shstk_range_readable((uintptr_t)record, sizeof *record) || record->size == 0)
      break;
    if (record->magic == GCS_MAGIC)
      return record;
    at += record->size;
  }
  return NULL;
}

void shstk_arch_turn_off_in(ucontext_t *context) {
  struct record *record = find_gcs_record(context);
  if (record)
    record->flags = 0;
}

/* The return from the handler goes on from any token that the record names. So one is written over
 * the oldest dead entry. No branch is then needed, which would take a register and a landing pad.
 */
bool shstk_arch_finish_return(ucontext_t *context, uintptr_t pc, uintptr_t sp,
                              const uint64_t *shadow_sp) {
  struct record *record = find_gcs_record(context);
  if (!record || SYSCALL(SYS_prctl, GCS_SET_STATUS, record->flags | GCS_WRITE) < 0)
    return false;
  const uint64_t *token = shadow_sp - 1;
  _shstk_debug_recovered(token, signal_token_at(token));
  SYSCALL(SYS_prctl, GCS_SET_STATUS, record->flags);
  record->pointer = (uintptr_t)token;
  context->uc_mcontext.pc = pc;
  context->uc_mcontext.sp = sp;
  return true;
}

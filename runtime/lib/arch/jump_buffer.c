/* Learns how libc scrambles a jmp_buf, by having it fill one whose content is known. */
#include "runtime/lib/arch/arch.h"

_Static_assert(sizeof(struct arch_jump_buffer) <= sizeof(jmp_buf), "libc's layout");

/* In the architecture's jump_sample.S. */
struct place {
  uintptr_t sp, pc;
};
struct place shstk_jump_sample(jmp_buf buffer);

uint64_t shstk_jump_guard;

bool shstk_arch_learn_jump_buffer(void) {
  jmp_buf sample;
  struct place place = shstk_jump_sample(sample);
  const struct arch_jump_buffer *buffer = (const struct arch_jump_buffer *)sample;
  shstk_jump_guard = arch_jump_sp(buffer) ^ place.sp;
  return arch_jump_pc(buffer) == place.pc;
}

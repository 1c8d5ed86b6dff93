#include "coredump/target/thread.h"

#include <elf.h>
#include <string.h>

// No shadow stack ends at address zero.
static void set_shadow_pointer(struct thread *thread, uint64_t value) {
  thread->shadow_pointer = value;
  thread->pointer_state = value ? POINTER_KNOWN : POINTER_OFF;
}

const char *thread_register_name(const struct arch *arch, size_t index) {
  if (index < arch->abi.count)
    return arch->register_names[index];
  if (index == arch->abi.count)
    return arch->thread_pointer.name;
  if (index == arch->abi.count + 1)
    return arch->shadow_pointer.name;
  if (index == arch->abi.count + 2)
    return arch->signature_mask.name;
  return index == arch->abi.count + 3 ? arch->vector_length.name : NULL;
}

void thread_set_register(const struct arch *arch, struct thread *thread, size_t index,
                         uint64_t value) {
  if (index < arch->abi.count)
    register_set(&thread->registers, (unsigned)index, value);
  else if (index == arch->abi.count)
    thread->thread_pointer = value;
  else if (index == arch->abi.count + 1)
    set_shadow_pointer(thread, value);
  else if (index == arch->abi.count + 2)
    thread->signature_mask = value;
  else
    thread->vector_words = value;
}

static uint64_t word_at(const uint8_t *regset, size_t offset) {
  uint64_t value;
  memcpy(&value, regset + offset, sizeof value);
  return value;
}

// A thread that turns its shadow stack off may keep the pointer.
static uint64_t shadow_pointer_in(const struct arch *arch, const uint8_t *regset) {
  bool is_on = (word_at(regset, 0) & arch->shadow_enabled_bit) == arch->shadow_enabled_bit;
  return is_on ? word_at(regset, arch->shadow_pointer.offset) : 0;
}

bool thread_read_regset(const struct arch *arch, struct thread *thread, uint32_t type,
                        const void *bytes, size_t size) {
  if (size < arch_regset_size(arch, type))
    return false;
  if (type == NT_PRSTATUS)
    registers_load(&thread->registers, arch->abi.count, bytes, arch->regset_offsets);
  if (type == arch->thread_pointer.regset)
    thread->thread_pointer = word_at(bytes, arch->thread_pointer.offset);
  if (type == arch->shadow_pointer.regset)
    set_shadow_pointer(thread, shadow_pointer_in(arch, bytes));
  if (arch->signature_mask.name && type == arch->signature_mask.regset)
    thread->signature_mask = word_at(bytes, arch->signature_mask.offset);
  if (arch->vector_length.name && type == arch->vector_length.regset)
    thread->vector_words = (uint16_t)word_at(bytes, arch->vector_length.offset) / WORD_BYTES;
  return true;
}

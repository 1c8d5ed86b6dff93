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
  return index == arch->abi.count + 2 ? arch->signature_mask.name : NULL;
}

void thread_set_register(const struct arch *arch, struct thread *thread, size_t index,
                         uint64_t value) {
  if (index < arch->abi.count)
    register_set(&thread->registers, (unsigned)index, value);
  else if (index == arch->abi.count)
    thread->thread_pointer = value;
  else if (index == arch->abi.count + 1)
    set_shadow_pointer(thread, value);
  else
    thread->signature_mask = value;
}

static uint64_t special_value(const struct special_register *special, const uint8_t *regset) {
  uint64_t value;
  memcpy(&value, regset + special->offset, sizeof value);
  return value;
}

// A thread that turns its shadow stack off may keep the pointer.
static bool shadow_stack_is_on(const struct arch *arch, const uint8_t *regset) {
  uint64_t flags;
  memcpy(&flags, regset, sizeof flags);
  return (flags & arch->shadow_enabled_bit) == arch->shadow_enabled_bit;
}

bool thread_read_regset(const struct arch *arch, struct thread *thread, uint32_t type,
                        const void *bytes, size_t size) {
  if (size < arch_regset_size(arch, type))
    return false;
  if (type == NT_PRSTATUS)
    registers_load(&thread->registers, arch->abi.count, bytes, arch->regset_offsets);
  if (type == arch->thread_pointer.regset)
    thread->thread_pointer = special_value(&arch->thread_pointer, bytes);
  if (type == arch->shadow_pointer.regset)
    set_shadow_pointer(
        thread, shadow_stack_is_on(arch, bytes) ? special_value(&arch->shadow_pointer, bytes) : 0);
  if (arch->signature_mask.name && type == arch->signature_mask.regset)
    thread->signature_mask = special_value(&arch->signature_mask, bytes);
  return true;
}

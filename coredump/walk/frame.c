#include "coredump/walk/frame.h"

#include <string.h>

uint64_t frame_return_slot(const struct frame *frame) {
  uint64_t depth = site_slot_depth(site_arch(frame->site), frame->site);
  return depth ? frame->cfa - depth : 0;
}

struct slot frame_read_canary(struct target *target, const struct thread *thread,
                              const struct code_facts *facts, uint64_t cfa) {
  struct slot slot = {.address = cfa + (uint64_t)facts->canary};
  uint64_t original = facts->canary_address ?: thread_canary_address(target->arch, thread);
  if (facts->canary && target_read_word(target, original, &slot.expected) && slot.expected &&
      target_read_word(target, slot.address, &slot.found) && slot.found != SANITIZED_WORD)
    slot.state = slot.found == slot.expected ? SLOT_INTACT : SLOT_DAMAGED;
  return slot;
}

bool frame_is_firmly_placed(const struct frame *frame) {
  bool is_firm = frame->placement == PLACED_BY_RULES || frame->placement == PLACED_BY_HOOK;
  return is_firm && frame->site && !frame->is_restorer && !frame->wrong_rules &&
         frame_knows(frame, REGISTER_SP) && frame_sp(frame) <= frame->cfa;
}

bool frame_is_damaged(const struct frame *frame) {
  for (size_t kind = 0; kind < SLOT_KINDS; kind++)
    if (frame->slots[kind].state == SLOT_DAMAGED)
      return true;
  return false;
}

size_t frame_own_number(const struct frame *frame) {
  const struct sym_location *locations;
  return frame->number + site_locations(frame->site, &locations) - 1;
}

struct registers frame_registers(const struct frame *frame) {
  static const uint64_t unknown[MAX_REGISTERS - KEPT_REGISTERS];
  struct registers registers;
  registers.known = frame->kept.known;
  memcpy(registers.value, frame->kept.first, sizeof frame->kept.first);
  memcpy(registers.value + KEPT_REGISTERS, frame->kept.others ?: unknown, sizeof unknown);
  return registers;
}

// Damage that leaves a plausible stack, or hardly any mark.
#include "scenario.h"

REAL void flip_bit(void) {
  char unrelated[32];
  fill(unrelated, 'U', sizeof unrelated);
  OWN_SLOT(unrelated)[0] ^= 0x10;
  NO_TAIL_CALL();
}

SCENARIO(one_byte) {
  flip_bit(); // @one_byte
  NO_TAIL_CALL();
}

static void *remembered;

REAL void swap_caller(int for_real) {
  long marker = 1;
  if (!for_real) {
    remembered = __builtin_return_address(0);
    return;
  }
  copy(OWN_SLOT(marker), &remembered, sizeof remembered);
  crash_here(); // @swap_caller
  NO_TAIL_CALL();
}

REAL void rehearse(void) {
  swap_caller(0);
  NO_TAIL_CALL();
}

SCENARIO(valid_address) {
  rehearse();
  swap_caller(1); // @valid_address
  NO_TAIL_CALL();
}

REAL void return_to_grandparent(void) {
  long marker = 1;
  copy(OWN_SLOT(marker), &remembered, sizeof remembered);
  NO_TAIL_CALL();
}

REAL void parent(void) {
  remembered = __builtin_return_address(0);
  return_to_grandparent(); // @parent
  NO_TAIL_CALL();
}

SCENARIO(own_chain) {
  parent(); // @own_chain
  NO_TAIL_CALL();
}

// The rest need frame pointers.

REAL void spoil_saved_rbp(int crash) {
  char key[16];
  fill(key, 'K', through(key, NEXT_SLOT(key)) - sizeof(void *));
  if (crash)
    crash_here(); // @spoil_saved_rbp
  NO_TAIL_CALL();
}

SCENARIO(saved_rbp) {
  spoil_saved_rbp(1); // @saved_rbp
  NO_TAIL_CALL();
}

SCENARIO(popped_rbp) {
  spoil_saved_rbp(0);
  CRASH();
  crash_here();
  NO_TAIL_CALL();
}

REAL void nudge_saved_rbp(void) {
  long marker = 1;
  ((uintptr_t *)OWN_SLOT(marker))[-1] -= 256;
  NO_TAIL_CALL();
}

REAL void leave_by_wrong_rbp(size_t size) {
  char area[size];
  fill(area, 0, size);
  nudge_saved_rbp();
  NO_TAIL_CALL();
}

SCENARIO(wrong_stack_pointer) {
  static volatile size_t size = 512;
  leave_by_wrong_rbp(size); // @wrong_stack_pointer
  NO_TAIL_CALL();
}

// This one needs the stack protector.

REAL void spoil_canary(void) {
  char digits[24];
  fill(digits, '7', sizeof digits + 4);
  NO_TAIL_CALL();
}

SCENARIO(canary_only) {
  spoil_canary(); // @canary_only
  NO_TAIL_CALL();
}

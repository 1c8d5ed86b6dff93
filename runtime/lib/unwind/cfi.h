/* The call frame information (CFI) of this process's own code, from .eh_frame.
 *
 * libgcc reads it too, but its unwinder trusts the stack, faults on a smashed one, and cannot
 * start from a return address that is only supposed. */
#ifndef RUNTIME_LIB_UNWIND_CFI_H
#define RUNTIME_LIB_UNWIND_CFI_H

#include "runtime/lib/sys/system.h"

enum __attribute__((packed)) saved_how {
  SAVED_IN_PLACE,
  SAVED_NOWHERE, /* for the return address: this is the outermost frame */
  SAVED_AT_CFA,
  SAVED_AT_FP,
  SAVED_OBSCURELY,
};

/* Where a caller's register is. It is packed so that a site fits a line of the processor's cache.
 */
struct saved_register {
  enum saved_how how;
  int32_t offset;
} __attribute__((packed));

/* How to find the caller. Of its registers, only those that compilers base a frame on are kept. */
struct row {
  int32_t cfa_offset;
  int16_t cfa_register; /* negative if the rule is too obscure */
  bool cfa_is_stored;   /* the sum is where the CFA is kept, as in a realigned frame */
  struct saved_register fp, base, return_address; /* as in struct arch_frame */
};

struct cfi {
  uintptr_t start, end; /* of the function, or of its cold part */
  bool signal_frame;
  struct row row;
};

/* The rules in force at the instruction that holds `pc`, which may be any number. Safe in a
 * handler. */
bool shstk_cfi_find(uintptr_t pc, struct cfi *cfi);

/* Whether an address lies in a file that the loader has mapped. */
bool shstk_in_module(uintptr_t address);

#endif

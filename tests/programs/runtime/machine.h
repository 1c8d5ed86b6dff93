/* What the test programs need that differs between architectures. */
#ifndef MACHINE_H
#define MACHINE_H

#include <stdint.h>

#ifdef __aarch64__

#define BY_MACHINE(x86_64, aarch64) aarch64

static inline __attribute__((always_inline)) uintptr_t hardware_pointer(void) {
  register uintptr_t is_off __asm__("x16") = 1;
  __asm__ volatile("hint #40" : "+r"(is_off));
  uintptr_t pointer = 0;
  if (!is_off)
    __asm__ volatile("mrs %0, s3_3_c2_c5_1" : "=r"(pointer));
  return pointer;
}

/* A BRK would be run again after its handler, so this sends the signal: tkill(gettid(), SIGTRAP).
 */
#define RAISE_TRAP "mov x8, #178; svc #0; mov x1, #5; mov x8, #130; svc #0"
#define TRAP_CLOBBERS "x0", "x1", "x8", "memory"

#else

#define BY_MACHINE(x86_64, aarch64) x86_64

static inline __attribute__((always_inline)) uintptr_t hardware_pointer(void) {
  uintptr_t pointer = 0;
  __asm__ volatile("rdsspq %0" : "+r"(pointer));
  return pointer;
}

#define RAISE_TRAP "int3"
#define TRAP_CLOBBERS "memory"

#endif

/* Makes a function save its return address, and load it again, even if it calls nothing. */
#define USE_RETURN_SLOT __asm__ volatile("" ::: BY_MACHINE("memory", "x30"))

/* The largest that a kernel's pages may be. */
#define ANY_PAGE_BYTES BY_MACHINE(4096, 65536)

#endif

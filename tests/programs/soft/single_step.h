/* A signal after each instruction of this thread. Its handler must call step_on, or leave by a
 * jump, which ends the stepping. */
#ifndef TESTS_PROGRAMS_SOFT_SINGLE_STEP_H
#define TESTS_PROGRAMS_SOFT_SINGLE_STEP_H

#include <shstk.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

typedef void step_handler(int number, siginfo_t *info, void *context);

#ifdef __x86_64__

#define TRAP_FLAG 0x100
#define STEP_PC(context) ((uintptr_t)((ucontext_t *)(context))->uc_mcontext.gregs[REG_RIP])

static void catch_steps(step_handler *handler, int flags) {
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags},
            NULL);
}

__asm__(".pushsection .text\n"
        "start_stepping: .cfi_startproc\n"
        "pushf; .cfi_adjust_cfa_offset 8\n"
        "orq $0x100, (%rsp)\n"
        "popf; .cfi_adjust_cfa_offset -8\n"
        "ret; .cfi_endproc\n"
        ".popsection");
void start_stepping(void);

static void step_on(void *context, bool goes_on) {
  if (!goes_on)
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

#else

/* AArch64 has no trap flag, so a breakpoint goes on each instruction that may come next. The
 * handler may run the same code. So three signals come in a row, with no instruction between:
 * SIGTRAP removes the breakpoints, STEP_SIGNAL runs the handler, and PLANT_SIGNAL plants the next.
 */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STEP_SIGNAL SIGUSR1
#define PLANT_SIGNAL SIGUSR2
#define BREAKPOINT 0xd4200000
#define STEP_PC(context) ((uintptr_t)((ucontext_t *)(context))->uc_mcontext.pc)

static struct { uint32_t *address, instruction; } planted[8];
static int planted_count;
static long page_bytes;

SHSTK_UNINSTRUMENTED static long system_call(long number, long a, long b, long c) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a;
  register long x1 __asm__("x1") = b, x2 __asm__("x2") = c;
  __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
}

SHSTK_UNINSTRUMENTED static void send_to_self(int number) {
  system_call(SYS_tkill, system_call(SYS_gettid, 0, 0, 0), number, 0);
}

SHSTK_UNINSTRUMENTED static void write_instruction(uint32_t *address, uint32_t instruction) {
  static long writable;
  long page = (long)address & -page_bytes;
  if (page != writable)
    system_call(SYS_mprotect, writable = page, page_bytes, PROT_READ | PROT_WRITE | PROT_EXEC);
  *(volatile uint32_t *)address = instruction;
  __asm__ volatile("dc cvau, %0; dsb ish; ic ivau, %0; dsb ish; isb" : : "r"(address) : "memory");
}

SHSTK_UNINSTRUMENTED static void plant(uint32_t *address) {
  planted[planted_count].address = address;
  planted[planted_count++].instruction = *address;
  write_instruction(address, BREAKPOINT);
}

/* Where a conditional branch goes, or null. */
SHSTK_UNINSTRUMENTED static uint32_t *branch_target(uint32_t *pc) {
  if ((*pc & 0xff000000) == 0x54000000 || (*pc & 0x7e000000) == 0x34000000)
    return pc + ((int32_t)(*pc << 8) >> 13);
  return (*pc & 0x7e000000) == 0x36000000 ? pc + ((int32_t)(*pc << 13) >> 18) : NULL;
}

SHSTK_UNINSTRUMENTED static void plant_next(int number, siginfo_t *info, void *context) {
  (void)number, (void)info;
  uint32_t *pc = (uint32_t *)STEP_PC(context), *last = pc;
  if ((*pc & 0x7c000000) == 0x14000000) /* B and BL */
    return plant(pc + ((int32_t)(*pc << 6) >> 6));
  if ((*pc & 0xff9ffc1f) == 0xd61f0000 || *pc == 0xd65f0bff) { /* BR, BLR, RET and RETAA */
    uint64_t target =
        ((ucontext_t *)context)->uc_mcontext.regs[*pc == 0xd65f0bff ? 30 : *pc >> 5 & 31];
    return plant((uint32_t *)(target << 16 >> 16));
  }
  /* A signal between an exclusive load and its store would make the store fail each time. */
  if ((*pc & 0x3fc00000) == 0x08400000)
    while ((*last & 0x3fc00000) != 0x08000000)
      last++;
  for (uint32_t *at = pc; at <= last; at++)
    if (branch_target(at))
      plant(branch_target(at));
  plant(last + 1);
}

SHSTK_UNINSTRUMENTED static void on_breakpoint(int number, siginfo_t *info, void *context) {
  while (planted_count) {
    planted_count--;
    write_instruction(planted[planted_count].address, planted[planted_count].instruction);
  }
  if (sigismember(&((ucontext_t *)context)->uc_sigmask, STEP_SIGNAL))
    plant_next(number, info, context);
  else
    send_to_self(STEP_SIGNAL);
}

static void catch_steps(step_handler *handler, int flags) {
  page_bytes = sysconf(_SC_PAGESIZE);
  struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
  sigaddset(&action.sa_mask, STEP_SIGNAL);
  sigaddset(&action.sa_mask, PLANT_SIGNAL);
  sigaction(STEP_SIGNAL, &action, NULL);
  action.sa_sigaction = on_breakpoint;
  sigaction(SIGTRAP, &action, NULL);
  action.sa_sigaction = plant_next;
  sigaction(PLANT_SIGNAL, &action, NULL);
}

SHSTK_UNINSTRUMENTED static void start_stepping(void) {
  plant(__builtin_return_address(0));
}

static void step_on(void *context, bool goes_on) {
  (void)context;
  if (goes_on)
    send_to_self(PLANT_SIGNAL);
}

#endif
#endif

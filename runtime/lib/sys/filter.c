/* Runs seccomp filters as the kernel does. They are classic BPF, and the kernel has accepted each,
 * so every jump and load is within bounds and every path ends in a return. */
#include "runtime/lib/sys/filter.h"

#include <linux/seccomp.h>

#include "runtime/lib/arch/arch.h"

bool shstk_has_filters;
__thread const struct filter *shstk_own_filter;
const struct filter *shstk_shared_filter;

union call {
  struct seccomp_data data;
  uint32_t words[sizeof(struct seccomp_data) / sizeof(uint32_t)];
};

static uint32_t calculate(unsigned operation, uint32_t a, uint32_t b) {
  switch (operation) {
  case BPF_ADD:
    return a + b;
  case BPF_SUB:
    return a - b;
  case BPF_MUL:
    return a * b;
  case BPF_DIV:
    return a / b;
  case BPF_OR:
    return a | b;
  case BPF_AND:
    return a & b;
  case BPF_XOR:
    return a ^ b;
  case BPF_LSH:
    return a << (b & 31);
  case BPF_RSH:
    return a >> (b & 31);
  default:
    return -a;
  }
}

/* Returns how many instructions to pass over. */
static uint32_t jump(const struct sock_filter *at, uint32_t a, uint32_t b) {
  unsigned test = BPF_OP(at->code);
  if (test == BPF_JA)
    return at->k;
  bool holds = test == BPF_JEQ   ? a == b
               : test == BPF_JGT ? a > b
               : test == BPF_JGE ? a >= b
                                 : a & b;
  return holds ? at->jt : at->jf;
}

static uint32_t load(const struct sock_filter *at, const union call *call,
                     const volatile uint32_t *memory) {
  unsigned mode = BPF_MODE(at->code);
  if (mode == BPF_ABS)
    return call->words[at->k / sizeof(uint32_t)];
  return mode == BPF_MEM ? memory[at->k] : mode == BPF_LEN ? sizeof *call : at->k;
}

static uint32_t run(const struct filter *filter, const union call *call) {
  uint32_t a = 0, x = 0;
  volatile uint32_t memory[BPF_MEMWORDS]; /* A plain loop could become a call of memset. */
  for (int i = 0; i < BPF_MEMWORDS; i++)
    memory[i] = 0;
  for (const struct sock_filter *at = filter->code;; at++) {
    unsigned class = BPF_CLASS(at->code);
    uint32_t operand = BPF_SRC(at->code) == BPF_X ? x : at->k;
    if (class == BPF_RET)
      return BPF_RVAL(at->code) == BPF_A ? a : at->k;
    if (class == BPF_ALU && BPF_OP(at->code) == BPF_DIV && !operand)
      return SECCOMP_RET_KILL_THREAD;
    if (class == BPF_LD || class == BPF_LDX)
      *(class == BPF_LD ? &a : &x) = load(at, call, memory);
    else if (class == BPF_ST || class == BPF_STX)
      memory[at->k] = class == BPF_ST ? a : x;
    else if (class == BPF_ALU)
      a = calculate(BPF_OP(at->code), a, operand);
    else if (class == BPF_JMP)
      at += jump(at, a, operand);
    else
      a = x = BPF_MISCOP(at->code) == BPF_TAX ? a : x;
  }
}

/* An action that notifies a supervisor or traps counts as a refusal, for neither expects our calls.
 */
static bool all_allow(const struct filter *filter, const union call *call) {
  for (; filter; filter = filter->older) {
    uint32_t action = run(filter, call) & SECCOMP_RET_ACTION_FULL;
    if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG && action != SECCOMP_RET_ERRNO)
      return false;
  }
  return true;
}

bool shstk_filters_allow(long number, long a, long b, long c, long d, long e, long f) {
  const union call call = {
      {(int)number,
       ARCH_AUDIT,
       (uintptr_t)shstk_filters_allow,
       {(uint64_t)a, (uint64_t)b, (uint64_t)c, (uint64_t)d, (uint64_t)e, (uint64_t)f}}};
  const struct filter *own = shstk_own_filter;
  const struct filter *shared = __atomic_load_n(&shstk_shared_filter, __ATOMIC_ACQUIRE);
  return all_allow(own, &call) && (shared == own || all_allow(shared, &call));
}

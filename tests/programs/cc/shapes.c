/* Functions of the shapes that the gates treat differently. With no argument, this runs them all
 * with a signal at every instruction, and holds each capture against libgcc's unwinding. It prints
 * a sum of their results, and the number of steps. With an argument it only prints the sum. */
#include <alloca.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noinline, noclone))
#endif

static volatile long zero;
static __thread long per_thread = 3;

APART static long leaf(long n) {
  return 3 * n + zero;
}
static long (*volatile unknown)(long) = leaf;

APART __attribute__((cold)) static long seldom(long n) {
  return unknown(n) + 1;
}

APART static long early_return(long n) {
  if (n % 2)
    return n;
  return unknown(n) + unknown(n + 1);
}

APART static long call_on_one_path(long n, long *out) {
  long value = n * n;
  if (n % 3 == 0)
    value += unknown(n);
  *out = value;
  return value ^ n;
}

APART static long with_cold_part(long n) {
  long value = n + zero;
  if (n == 4)
    value = seldom(value) * n;
  return n == 5 ? unknown(value) + n : value;
}

APART static long array_in_red_zone(long n) {
  volatile long array[15];
  for (long i = 0; i < 15; i++)
    array[i] = i * n;
  switch (n) {
  case 0:
    return array[1] + 7;
  case 1:
    return array[n + 2] * 3;
  case 2:
    return array[14] - array[n];
  case 3:
    return array[0] ^ 99;
  case 4:
    return array[n * 2] << 2;
  default:
    return array[n % 15];
  }
}

APART static long table_of_tail_calls(long n) {
  switch (n) {
  case 0:
    return unknown(n);
  case 1:
    return leaf(n) + unknown(n);
  case 2:
    return 17;
  case 3:
    return early_return(n + 1);
  case 4:
    return unknown(unknown(n));
  case 5:
    return n * zero;
  default:
    return -1;
  }
}

APART static long conditional_tail_call(long n) {
  volatile long array[4];
  array[n & 3] = n;
  return array[n & 3] > 2 ? leaf(n) : early_return(n);
}

APART static long computed_goto(long n) {
  static const void *const places[] = {&&again, &&add, &&done};
  long sum = 0;
again:
  sum += unknown(n);
add:
  sum += n--;
  goto *places[n < 0 ? 2 : n % 2];
done:
  return sum;
}

APART static long loop_at_start(long *n) {
  long sum = 0;
  do
    sum += *n % 4 ? *n : unknown(*n);
  while (--*n > 0);
  return sum;
}

APART static long realigned(long n) {
  _Alignas(64) volatile long aligned[3] = {n};
  volatile long *more = alloca(8 * (n + 1));
  more[n] = unknown(n);
  return more[n] + aligned[n % 3] + (long)((uintptr_t)aligned % 64);
}

APART static long variadic(int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  double sum = 0;
  while (count--)
    sum += va_arg(arguments, double);
  va_end(arguments);
  return (long)sum;
}

APART static long asm_goto(long n) {
#ifdef __x86_64__
  __asm__ goto("test $1, %0; jnz %l1" : : "r"(n) : "cc" : odd);
#else
  __asm__ goto("tbnz %0, #0, %l1" : : "r"(n) : : odd);
#endif
  n = unknown(n);
odd:
  return n + 1;
}

/* It changes few registers, and GCC keeps the caller's values in the others. */
APART static long frugal(long n) {
  volatile long array[2];
  array[n & 1] = n;
  return array[n & 1];
}

APART static long many_live_values(long n) {
  long a = n + zero, b = a * 3 + zero, c = b * 5 + zero, d = c * 7 + zero, e = d * 9 + zero;
  long f = e * 11 + zero, g = f * 13 + zero, h = g * 15 + zero, i = h * 17 + zero;
  long j = i * 19 + zero, k = j * 21 + zero, l = k * 23 + zero;
  long middle = n % 2 ? frugal(n) : n;
  return (((((a ^ middle) * b ^ c) + d ^ e) + f ^ g) + h ^ i) + j ^ k ^ (l + middle);
}

#ifdef __x86_64__
#define OTHER_CONVENTION __attribute__((ms_abi))
#else
#define OTHER_CONVENTION __attribute__((aarch64_vector_pcs))
#endif

APART OTHER_CONVENTION static long windows(long a, long b, long c, long d) {
  return a % 2 ? a + b * c - d : unknown(a) + b * c - d;
}

#ifdef __clang__
APART __attribute__((preserve_most)) static void keeps_most(long n) {
  volatile long array[2];
  array[n & 1] = n;
}

APART static long own_convention(long n) {
  long a = n + zero, b = a * 3 + zero, c = b * 5 + zero, d = c * 7 + zero, e = d * 9 + zero;
  long f = e * 11 + zero, g = f * 13 + zero;
  keeps_most(n);
  return (((a + zero) * b ^ c) + d ^ e) + f ^ g;
}
#else
APART static long own_convention(long n) {
  APART long nested(long depth) {
    return depth ? nested(depth - 1) * 3 + unknown(depth) : n;
  }
  return nested(2);
}
#endif

/* On AArch64, the address that it jumps to is in a gate's register as the epilogue runs. */
APART static long indirect_tail_call(long n) {
  return unknown(unknown(n) + n);
}

/* It needs every register, and so those of the return address and of the gates too. */
APART static long crowded(long n) {
#define FOUR(f, x) f(x##0) f(x##1) f(x##2) f(x##3)
#define EACH(f)                                                                                    \
  FOUR(f, a) FOUR(f, b) FOUR(f, c) FOUR(f, d) FOUR(f, e) FOUR(f, g) FOUR(f, h) FOUR(f, i)
#define LOAD(name) unsigned long name = (unsigned long)(zero + n++);
#define MIX(name) sum = sum * 3 + ((name) ^= sum);
  EACH(LOAD)
  unsigned long sum = 0;
  for (long round = zero; round < 2; round++) {
    EACH(MIX)
  }
  return (long)(sum >> 8);
}

APART static long reads_return_address(long n) {
  long value = unknown(n);
  const char *volatile address = __builtin_return_address(0);
  return value + (address > (const char *)4096 && (uintptr_t)address >> 48 == 0);
}

APART static long large_frame(long n) {
  volatile char array[70000];
  array[n * 9000] = (char)n;
  return unknown(n) + array[n * 9000];
}

APART static long recursive(long n) {
  return n ? recursive(n - 1) ^ (zero + n) : per_thread++;
}

APART static long run_all(void) {
  unsigned long sum = 0;
  for (long n = 0; n < 7; n++) {
    long cell = n;
    long results[] = {
        early_return(n),       call_on_one_path(n, &cell), with_cold_part(n),
        array_in_red_zone(n),  table_of_tail_calls(n),     conditional_tail_call(n),
        computed_goto(n),      loop_at_start(&cell),       variadic(2, 1.5, (double)n),
        asm_goto(n),           many_live_values(n),        own_convention(n),
        indirect_tail_call(n), reads_return_address(n),    n ? 0 : crowded(n)};
    for (size_t i = 0; i < sizeof results / sizeof *results; i++)
      sum = sum * 31 + (unsigned long)results[i];
  }
  return (long)sum + recursive(260); /* the software stack needs a second page for this */
}

/* Compilers give these wrong CFI at some instructions, so libgcc cannot judge them. */
static long run_the_rest(void) {
  long sum = 0;
  for (long n = 0; n < 7; n++)
    sum = sum * 3 + realigned(n) + large_frame(n) + windows(n, 2, 3, 4);
  return sum;
}

#ifndef PLAIN
#include "../soft/single_step.h"

#define MOST_FRAMES 300
#ifdef __x86_64__
#define REPETITIONS_PER_CHECK 1
#else
#define REPETITIONS_PER_CHECK 97 /* an emulator is slow to unwind the deep recursion */
#endif

extern const char __executable_start[], etext[];
extern const char shstk_hook_enter[] __attribute__((weak, visibility("hidden")));

struct truth {
  void *frames[MOST_FRAMES];
  size_t count;
};

static volatile bool stepping;
static long steps;

static bool is_own_code(const char *pc) {
  bool in_hook = (uintptr_t)pc / 512 == (uintptr_t)shstk_hook_enter / 512;
  return pc >= __executable_start && pc < etext && !in_hook;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *argument) {
  struct truth *truth = argument;
  void *pc = (void *)_Unwind_GetIP(frame);
  if (pc)
    truth->frames[truth->count++] = pc;
  return _URC_NO_REASON;
}

/* For AArch64, Clang 14 leaves a leaf's epilogue out of its CFI, and GCC 12 the NOPs of a
 * patchable entry. libgcc, which is the judge here, then goes wrong at a return or a hint, and
 * just after an address has lost its signature. Clang 19 says that a leaf has freed its frame only
 * after the comparison and the branch that follow. */
static bool libgcc_can_judge(const void *pc) {
#ifdef __aarch64__
  const uint32_t *at = pc, autiasp = 0xd50323bf, add_to_sp = 0x910003ff;
  if ((at[-1] & 0xff8003ff) == add_to_sp || (at[-2] & 0xff8003ff) == add_to_sp)
    return false;
  return (*at & 0xfffff01f) != 0xd503201f && *at >> 16 != 0xd65f && at[-1] != autiasp;
#else
  return pc != NULL;
#endif
}

static void on_step(int number, siginfo_t *info, void *context) {
  (void)number, (void)info;
  step_on(context, stepping);
  if (sigismember(&((ucontext_t *)context)->uc_sigmask, SIGPROF))
    return; /* The runtime is moving the stack, and no signal but ours could come. */
  static struct truth truth;
  static void *frames[MOST_FRAMES];
  size_t count = shstk_capture(frames, MOST_FRAMES);
  bool is_repetition = count > 20 && is_own_code((const char *)STEP_PC(context));
  if ((++steps % REPETITIONS_PER_CHECK && is_repetition) ||
      !libgcc_can_judge((const void *)STEP_PC(context)))
    return;
  truth.count = 0;
  _Unwind_Backtrace(add_frame, &truth);
  if (count == truth.count && memcmp(frames + 1, truth.frames + 1, (count - 1) * 8) == 0)
    return;
  printf("at %#lx: %zu frames, and truly %zu\n", STEP_PC(context) - (uintptr_t)__executable_start,
         count, truth.count);
  fflush(stdout);
  _exit(1);
}

static long step_through_all(void) {
  catch_steps(on_step, 0);
  stepping = true;
  start_stepping();
  long sum = run_all();
  stepping = false;
  return printf("%ld\n%ld\n", sum ^ run_the_rest(), steps) < 0;
}
#else
#define step_through_all() 1
#endif

int main(int argc, char **argv) {
  (void)argv;
  return argc > 1 ? printf("%ld\n", run_all() ^ run_the_rest()) < 0 : (int)step_through_all();
}

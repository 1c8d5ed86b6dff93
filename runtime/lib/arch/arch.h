/* All that the runtime asks of an architecture. A port is a folder beside x86_64/, with:
 *
 *   arch.mk    its compiler flags; runtime/build.mk picks the folder by `$(CC) -dumpmachine`
 *   types.h    the constants and types that are listed below
 *   inline.h   the inline functions
 *   *.c, *.S   the shstk_arch_ functions, and __real_NAME for each name in sys/originals.h.
 *              They call nothing outside sys/
 *   entry/     what the program calls, where C will not do: the wrappers of setjmp, longjmp,
 *              ucontext, vfork and thread creation, which go on to flow/flow.h; the hooks' slow
 *              paths, which go on to hooks/hooks.h; and shstk_capture
 *   hooks/     the hooks' fast paths, which are linked into instrumented modules
 *
 * The last section of this file is for shstk-run, and a port has it in runtime/run/.
 *
 * The rest of the runtime takes for granted that words have 64 bits and are little-endian, that
 * stacks grow down, and that a frame pointer leads to the caller's and then to the return address.
 *
 * "shadow_sp" is the hardware shadow stack pointer. A "slot" is the place on the ordinary stack
 * that holds a return address. Everything here is async-signal-safe. */
#ifndef RUNTIME_LIB_ARCH_ARCH_H
#define RUNTIME_LIB_ARCH_ARCH_H

#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

/* types.h defines these:
 *
 *   PAGE_BYTES, LARGEST_PAGE_BYTES  the least and the most that a kernel's pages may have
 *   ARCH_NAME, ARCH_FEATURE, ARCH_TUNABLE, ARCH_BOOT_OPTION, ARCH_KERNEL_{OPTION,RELEASE}
 *                                   words for messages
 *   ARCH_LOCKED                     the same: why the shadow stack's state may be fixed
 *   ARCH_ADDRESS_BITS               how many bits of a pointer are in use
 *   ARCH_MAPPED_BITS                how many of an address that the kernel picks for a mapping
 *   ARCH_AUDIT                      what a seccomp filter is told of the architecture
 *   ARCH_PUSHED_BY_CALL             in bytes; 0 where a call leaves its address in a link register
 *   ARCH_DIRECT_CALL_BYTES          the length of a call to a fixed address
 *   ARCH_SHADOW_END_BYTES           what lies above the oldest entry of a shadow stack
 *   ARCH_STACK_PER_SHADOW           how many times larger the kernel takes an ordinary stack to be
 *   ARCH_ACTION_FLAGS               what libc adds to the flags of each signal action
 *   ARCH_LIBC_ALWAYS_POPS           1 if a glibc with shadow stack code uses it whoever enabled
 *   ARCH_MAP_SHADOW_STACK_FLAGS     what makes a new shadow stack fit to be switched to
 *   ARCH_DWARF_{SP,FP,BASE,RETURN}  DWARF's numbers for the members of struct arch_frame
 *   ARCH_SIGNAL_CONTEXT             where a signal's ucontext_t is, from its trampoline's own `sp`
 *   ARCH_TRAMPOLINE_{BYTES,ALIGNMENT}  of the signal trampoline
 *   ARCH_KERNEL_HAS_TRAMPOLINE      1 if that is in the vDSO, and 0 if libc brings it
 *   ARCH_CALLER_SP()                the caller's stack pointer, or at least an address that lies
 *                                   between it and the current function's
 *   struct arch_vector_state        room for the vector and floating-point registers
 *   struct arch_jump_buffer         the start of a jmp_buf. It has glibc's `mask_was_saved`, and
 *                                   `tag`, `context` and `shadow_sp` in bytes that glibc spares
 *   ARCH_INLINE_HEADER              the path of inline.h */
#ifdef __x86_64__
#include "runtime/lib/arch/x86_64/types.h"
#elif defined __aarch64__
#include "runtime/lib/arch/aarch64/types.h"
#else
#error "the runtime has no port to this architecture; runtime/lib/arch/arch.h says what one takes"
#endif

#ifndef SEGV_CPERR
#define SEGV_CPERR 10
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* System calls. They return the result, or a negative errno, and a vfork child may use them. */

ALWAYS_INLINE long arch_syscall(long number, long a, long b, long c, long d, long e, long f);

/* Not every architecture has these under their own numbers. */
ALWAYS_INLINE long arch_poll(struct pollfd *file, int milliseconds);
ALWAYS_INLINE long arch_dup2(long from, int to);
ALWAYS_INLINE long arch_vfork(void);
ALWAYS_INLINE void arch_pause(void);

/* The hardware shadow stack. */

/* Its pointer, or 0 if the thread has none. */
ALWAYS_INLINE uintptr_t arch_shadow_sp(void);

/* Whether an entry is the token that a signal pushes. It is true of no return address. */
ALWAYS_INLINE bool arch_is_token(const uint64_t *entry);

/* The pointer from before the signal, as its token tells it. It may be any number. */
ALWAYS_INLINE const uint64_t *arch_token_target(const uint64_t *token);

/* Whether a signal is of a kind that a refused return raises. */
ALWAYS_INLINE bool arch_may_be_return_fault(const siginfo_t *info);

/* Returns 0 if the kernel knows of shadow stacks, or else -ENOSYS or the error of asking it. */
int shstk_arch_probe(void);

/* Turns the shadow stack on, with `count` return addresses on it, innermost first, the first being
 * the caller's own. Returns 0, or the kernel's negative errno with the shadow stack off. */
int shstk_arch_turn_on(const uintptr_t *addresses, size_t count);
int shstk_arch_turn_off(void);

/* Whether a shadow stack that glibc has turned on may still be caught up with, and turned off. */
bool shstk_arch_is_unlocked(void);

/* Goes on with the entries up to `end` on the empty shadow stack that ends at `new_end`. Returns
 * false if that is not allowed. Signals must be blocked. */
bool shstk_arch_move_shadow_stack(uintptr_t end, uintptr_t new_end);

/* Lets a handler return that began while the shadow stack was on. */
void shstk_arch_turn_off_in(ucontext_t *context);

/* Changes to the shadow stack that was left at `shadow_sp`, unless that is 0, and stores the
 * pointer of the old one in `*left`. Then calls `land`. */
_Noreturn void shstk_arch_switch_and_call(uintptr_t shadow_sp, uintptr_t *left,
                                          void (*land)(void *), void *argument);

/* Changes the context of a return that faulted, so that the thread goes on at `pc` with these two
 * stack pointers, and all its other registers as they are. Returns false if the kernel forbids. */
bool shstk_arch_finish_return(ucontext_t *context, uintptr_t pc, uintptr_t sp,
                              const uint64_t *shadow_sp);

/* Vectors. Code that the hooks call is compiled with SHSTK_NO_VECTORS. */

#ifndef SHSTK_NO_VECTORS
/* Copies entries up to the first token, at most `count`, and returns their number. It may write all
 * of to[0..count), and touches nothing beyond `count` on either side. */
ALWAYS_INLINE size_t arch_copy_entries(void **to, const uint64_t *from, size_t count);

/* Writes all 16 hexadecimal digits of a number. */
ALWAYS_INLINE void arch_hex_digits(uint64_t number, char digits[16]);
#endif

/* Calls a function with the vector and floating-point registers saved around it. */
bool shstk_arch_call_saving_vectors(bool (*function)(void *), void *argument,
                                    struct arch_vector_state *room);

/* Frames. */

/* The registers that unwinding needs. */
struct arch_frame {
  uintptr_t pc, sp;
  uintptr_t fp;   /* the frame pointer */
  uintptr_t base; /* the other register that compilers base a frame on */
  uintptr_t link; /* the link register, if there is one */
};

/* The thread pointer. The stack protector's canary lies ARCH_CANARY_OFFSET past it, or in the
 * global
 * __stack_chk_guard if that is 0. */
ALWAYS_INLINE uintptr_t arch_thread_pointer(void);

/* A return address without its signature. */
ALWAYS_INLINE uintptr_t arch_strip(uintptr_t address);

/* It reads no more than ARCH_CONTEXT_FRAME_BYTES. */
#define ARCH_CONTEXT_FRAME_BYTES 512
ALWAYS_INLINE struct arch_frame arch_frame_of(const ucontext_t *context);

/* The caller's registers, as they will be when this returns. */
void shstk_arch_frame_here(struct arch_frame *frame);

/* How far a function's CFA is above its slot, at least. Its entry hook returns to `pc`. */
ALWAYS_INLINE size_t arch_slot_depth_for_hook(const uint8_t *pc);

/* Calls a function on the stack that ends at `top`. */
void shstk_arch_call_on_stack(void *argument, void (*function)(void *), char *top);

/* Jumps and contexts. `soft` is the address of a pointer to a software stack, which becomes
 * shstk_soft_stack as the thread arrives. */

/* Learns how glibc scrambles the addresses in a jmp_buf. Returns false if that failed, and the next
 * three are then of no use. */
bool shstk_arch_learn_jump_buffer(void);
ALWAYS_INLINE uintptr_t arch_jump_sp(const struct arch_jump_buffer *buffer);
ALWAYS_INLINE uintptr_t arch_jump_pc(const struct arch_jump_buffer *buffer);

/* Makes a longjmp to `copy` pop the shadow stack on its way. The low ARCH_ADDRESS_BITS of the
 * original's `shadow_sp` say how far, and those of its `context` are `soft`. */
ALWAYS_INLINE void arch_jump_divert(struct arch_jump_buffer *copy,
                                    const struct arch_jump_buffer *original);

/* Sets the pointer that a glibc with shadow stack code of its own would pop to. */
ALWAYS_INLINE void arch_jump_set_libc_shadow_sp(struct arch_jump_buffer *buffer,
                                                uintptr_t shadow_sp);

/* ARCH_CONTEXT_SPARE_BYTES in a ucontext_t, which neither libc nor the kernel uses. */
#define ARCH_CONTEXT_SPARE_BYTES 48
ALWAYS_INLINE void *arch_context_spare(const ucontext_t *context);

/* Pops the shadow stack to `shadow_sp`, unless that is 0, and goes on with the saved registers. */
_Noreturn void shstk_arch_load_context(const ucontext_t *registers, const void *soft,
                                       uintptr_t shadow_sp);

/* Machine code. An address may be any number, unless it comes with a size: those bytes must be
 * readable. Where the code cannot be decoded for sure, each errs towards yes. A target is 0 where
 * there is no such instruction. None calls libc, or uses a vector register. */

/* `code` has ARCH_TRAMPOLINE_BYTES, or is an instruction that has run or will. */
ALWAYS_INLINE bool arch_is_signal_trampoline(const void *code);

/* Whether a thread at `pc` is running one. */
bool shstk_arch_in_signal_trampoline(uintptr_t pc);

bool shstk_arch_follows_call(uintptr_t address);

/* The target of that call, for an address of which the last is true. */
uintptr_t shstk_arch_callee_before(uintptr_t address, bool *indirect);

/* The target of a call, or of a jump, conditional or not, that is fixed. */
uintptr_t shstk_arch_call_target(uintptr_t address, size_t size);
uintptr_t shstk_arch_jump_target(uintptr_t address, size_t size, bool *indirect);

/* Where the PLT stub at `address` leads. */
uintptr_t shstk_arch_stub_target(uintptr_t address);

/* Whether the return at `pc` is meant as a jump, so that no slot is at fault if it does not go to
 * `expected`. A retpoline's is. */
bool shstk_arch_return_is_jump(uintptr_t pc, uintptr_t expected);

/* Whether a retpoline starts here. */
bool shstk_arch_is_retpoline(uintptr_t address);

bool shstk_arch_has_system_call(uintptr_t start, size_t size);
bool shstk_arch_reads_shadow_sp(uintptr_t start, size_t size);

/* If the context is at a return instruction: where that would go, and the stack pointer after. */
bool shstk_arch_decode_return(const ucontext_t *context, uintptr_t *target, uintptr_t *sp_after);

/* If that return is how libgcc lands an exception: the stack pointer of the unwinder's caller.
 * Otherwise 0. */
uintptr_t shstk_arch_exception_sp(const ucontext_t *context);

/* Whether the code of a libgcc lands exceptions by a jump, and leaves the shadow stack behind. */
bool shstk_arch_lands_unseen(uintptr_t start, size_t size);

/* For shstk-run alone, which need not be async-signal-safe. */

struct arch_facts {
  uint16_t elf_machine;
  uint16_t elf_machine_32_bit; /* of the older programs that the same CPU runs */
  uint32_t property_type; /* the GNU property, and its bit, that say "fit for a shadow stack" */
  uint32_t property_bit;
  const char *property_name;
  const char *property_flags; /* how a file is built to have it */
  const char *loader;         /* the path of glibc's */
  const char *loader_message; /* text that it has if it was built with shadow stack code */
  const char *glibc_release;  /* the first whose code suits Linux */
  const char *system_folders; /* where it looks for libraries last */
  const char *capable_cpus;
  const char *system_call; /* the one that turns a shadow stack on */
};
extern const struct arch_facts arch_facts;

/* Tries a shadow stack out. Returns 0, or the kernel's negative errno. */
int arch_try_shadow_stack(void);

/* Whether the CPU says that it has one. A hypervisor controls the answer. */
bool arch_cpu_has_shadow_stack(void);

/* Null on bare hardware. */
const char *arch_hypervisor_name(void);

/* Whether one word of the kernel's command line turns shadow stacks off. */
bool arch_boot_option_disables(const char *word);

#include ARCH_INLINE_HEADER

#endif

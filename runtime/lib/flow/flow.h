/* Control flow that is not a call or a return: jumps, contexts, threads and forks. */
#ifndef RUNTIME_LIB_FLOW_FLOW_H
#define RUNTIME_LIB_FLOW_FLOW_H

#include "runtime/lib/sys/wrap.h"
#include <pthread.h>
#include <threads.h>

#include "runtime/lib/stacks/thread.h"

/* This goes into the tags by which we know a jmp_buf or a context for one that we filled. A process
 * may hold another copy or release of the runtime, whose pointers in them mean nothing to us. */
#define THIS_RUNTIME ((uintptr_t)&shstk_process)

/* Whether this thread has a hardware shadow stack that glibc will not keep right across jumps. */
static inline bool runtime_manages_hardware(void) {
  return arch_shadow_sp() && !shstk_process.enabled_by_glibc;
}

/* Prepares the buffers that pthread_exit and cancellation jump to, for a shadow stack that has just
 * been turned on. */
void shstk_jumps_mend_cleanups(void);

/* Where a jump or a switch leads. */
struct destination {
  struct context *context;
  uintptr_t sp, pc;
  uintptr_t shadow_sp; /* 0 if it is not known */
};

/* Notes that the program may have put back frames whose entries are gone, as a coroutine library
 * does that copies stacks. A return to another caller is then no proof of an overwrite. */
void shstk_context_reshuffled(void);

/* Makes the thread's state that of the destination, and drops abandoned software entries. Then
 * calls `land`, on the present ordinary stack but the destination's shadow stack, with
 * `to->shadow_sp` made safe to pop to. `land` must end by popping to it and setting
 * shstk_soft_stack. */
_Noreturn void shstk_transfer(struct destination *to, void (*land)(void *), void *argument);

/* The context of the ordinary stack [low, high), emptied for a new use. It is the old one, if
 * this stack had one. Returns null if there is no memory. */
struct context *shstk_context_open(uintptr_t low, uintptr_t high);
void shstk_context_close(struct context *context);
void shstk_contexts_forked(void);

/* If the program's calls of libc do not come to the wrappers, makes them do so from now on. */
void shstk_wrappers_rebind(void);

/* Cleans up after a thread, as a destructor of thread-specific data. */
void shstk_thread_end(void *unused);

/* Puts the runtime right in the child of a fork. */
void shstk_after_fork(void);

/* The rest is called by the wrappers in the architecture's entry/ folder. */

/* Comes before glibc's setjmp, with the stack pointers that its caller will have. */
void shstk_jump_save(struct arch_jump_buffer *buffer, uintptr_t sp, uintptr_t shadow_sp);

/* Comes before glibc's longjmp, `real`, with its caller's shadow stack pointer. Returns if `real`
 * can be left to do the rest. */
typedef void jump_function(void *buffer, int value);
void shstk_jump_prepare(struct arch_jump_buffer *buffer, int value, jump_function *real,
                        uintptr_t shadow_sp);

/* Completes the work of makecontext, once the registers are set. */
void shstk_context_made(ucontext_t *registers);

/* Completes `from`, whose registers are saved, and resumes `to`. Either may be null. */
int shstk_context_swap(ucontext_t *from, const ucontext_t *to, uintptr_t shadow_sp);

/* A context's function has returned. */
_Noreturn void shstk_context_finish(const ucontext_t *successor);

/* pthread_create and thrd_create. `trampoline` is a start function that passes its argument to
 * shstk_thread_begin, and then jumps to what that returns. */
int shstk_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                         void *(*function)(void *), void *argument, void *(*trampoline)(void *));
int shstk_thrd_create(thrd_t *thread, thrd_start_t function, void *argument,
                      thrd_start_t trampoline);
struct thread_start {
  uintptr_t function, argument;
};
struct thread_start shstk_thread_begin(struct shstk_thread *record, uintptr_t shadow_sp);

/* These two are called before and after a child borrows the thread's memory. The first returns
 * `state` for the second. The second runs in the parent, where vfork's caller has the stack pointer
 * `sp`, and turns the system call's result into libc's. */
int shstk_vfork_begin(void);
pid_t shstk_vfork_end(int result, int state, uintptr_t sp);

#endif

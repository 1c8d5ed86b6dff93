/* Backtraces from the shadow stack, which stay true when the ordinary stack is smashed.
 *
 * Build with `shstk-cc gcc` for a software shadow stack on x86-64 or AArch64, or with
 * `pkg-config --cflags --libs shstk` for the hardware one alone. A function that can fail returns a
 * negative errno. None changes errno.
 *
 * A struct that leads with its size may gain members at its end, and 0 is the default of each. Set
 * `size` to sizeof the struct, and zero the rest. A program then works with an older or a newer
 * library:
 *
 *   - With a shorter struct than its own, the library takes the defaults for what is missing, and
 *     writes nothing past the end.
 *   - With a longer one, it leaves the members that it does not know as they are. If one of those
 *     is an option and is not 0, the call fails with -EINVAL.
 *   - A size of 0, or a shorter one that is no multiple of sizeof(size_t), gives -EINVAL. */
#ifndef SHSTK_H
#define SHSTK_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Turns the hardware shadow stack on, for this thread and the threads that it starts from now on.
 * The calls under way are put on it, so this function and its callers return as usual. It may be
 * called from a constructor. Returns 0, also if the shadow stack was on already. On failure
 * nothing has changed:
 *
 *   -ENOSYS      the kernel lacks support
 *   -EOPNOTSUPP  the CPU lacks it, or the kernel was told not to use it
 *   -EPERM       it is locked off, or on AArch64 this thread has turned it off before
 *   -EDEADLK     a signal handler is running
 *   -ENOEXEC     the calls under way cannot be traced back to the start of the thread
 *   -ELIBBAD     the C library is musl, or its jmp_buf has a layout that the runtime does not know
 *   -ENOMEM      no memory */
int shstk_enable(void);

/* Turns the hardware shadow stack off for this thread. Returns 0, also if it was off already, or
 * -EPERM where glibc has locked it on. */
int shstk_disable(void);

/* The cause and the remedy for a result of this library, as static text. Safe in a handler. */
const char *shstk_strerror(int error);

/* Stores up to `max` return addresses, innermost first, as backtrace(3) does, and returns their
 * number: 0 if the thread has no shadow stack. frames[0] lies in the caller. The rest of the `max`
 * elements may be overwritten.
 *
 * A signal shows as the address of its restorer, and then the address at which it struck. Code that
 * has no entries on a software stack is unwound by its CFI, from glibc 2.35 on. Where that fails,
 * its frames are left out.
 *
 * Safe in a signal handler, on the first call too. Once the thread and its current stacks are
 * known, it makes no system call, unless it meets code with no CFI. It never takes a lock or calls
 * malloc. */
size_t shstk_capture(void **frames, size_t max);

/* The same for the code that a signal interrupted, as a sampling profiler needs it. `context` is
 * the third argument of the handler that is running. frames[0] is the program counter, and the rest
 * are return addresses. With no shadow stack there is only the first.
 *
 * It never makes a system call, takes a lock or calls malloc. So a hardware stack that the runtime
 * did not see being made counts as none, until shstk_capture has been called on it. */
size_t shstk_capture_context(const void *context, void **frames, size_t max);

/* How to write a trace. Zero is each member's default, and a null pointer stands for them all. */
struct shstk_log_options {
  size_t size;         /* set this to sizeof(struct shstk_log_options) */
  unsigned flags;      /* SHSTK_LOG_* */
  unsigned max_frames; /* 64 by default, at most 1024; a last line says when there were more */
  size_t skip;         /* innermost frames to leave out, such as the logger's own */
  const char *prefix;  /* starts each line */
  const char *heading; /* a line before the frames, without its newline */
  const void *context; /* a running handler's ucontext_t: start at the interrupted function */
  void *const *frames; /* what shstk_capture stored earlier, in place of the calls under way */
  size_t frame_count;
};

#define SHSTK_LOG_BARE 1u     /* leave the modules out: the log has shstk_log_modules' table */
#define SHSTK_LOG_FIRST_PC 2u /* frames[0] is a program counter, not a return address */

/* Writes the caller's trace as symbolizer markup, which shstk-symbolize turns into names, in one
 * write(2). The modules that it passes through are listed with it, so it stays readable whatever
 * else is loaded, unloaded or logged. Returns 0, -EINVAL for wrong options, -E2BIG for more than
 * 128 KiB of text, or the error of the write.
 *
 * This and the next three allocate nothing, take no lock, and are safe in a signal handler. */
int shstk_log_trace(int descriptor, const struct shstk_log_options *options);

/* The same into a buffer. Returns the length of the whole text, as snprintf does, or -EINVAL. A
 * buffer that is too small gets whole lines only, and a last one that says so. */
int shstk_format_trace(char *buffer, size_t size, const struct shstk_log_options *options);

/* Writes the table of all modules: paths, addresses and build IDs. SHSTK_LOG_BARE traces need it
 * first, and again after dlopen or dlclose. Returns 0, or the error of the write or of /proc. */
int shstk_log_modules(int descriptor);

/* The same into a buffer. Returns as shstk_format_trace does, or the error of /proc. */
int shstk_format_modules(char *buffer, size_t size);

/* Turns the crash report on. A fatal signal that the program does not handle then writes the trace
 * and the module table, and the process dies as it would have. The report is appended to `path`,
 * where %p stands for the process ID, or goes to standard error if `path` is null. Call it before
 * starting threads, so that each gets a stack to write the report on. Returns 0, -ENAMETOOLONG or
 * -ENOMEM. */
int shstk_report_crashes(const char *path);

/* A block for a crash reporter to put in its minidumps, where shstk-bt finds it. From this call on,
 * a fatal signal fills it with the shadow stacks before the program's handler runs, whenever that
 * was installed. Every call returns the same block, and stores its length in `size` unless that is
 * null. Without memory, it returns null and the length is 0. */
void *shstk_crash_record(size_t *size);

/* Why a frame-pointer chain departs from the shadow stack. */
enum shstk_chain_fault {
  SHSTK_CHAIN_INTACT = 0,
  SHSTK_CHAIN_UNREADABLE = 1, /* the frame pointer leads to no readable frame */
  SHSTK_CHAIN_SKIPS = 2,      /* it leads to a caller's frame: the function keeps none of its own */
  SHSTK_CHAIN_WRONG = 3       /* the return address beside it is not the true one */
};

struct shstk_chain {
  size_t size;    /* set this to sizeof(struct shstk_chain) */
  size_t depth;   /* how many frames agree, as shstk_capture counts them */
  int fault;      /* enum shstk_chain_fault; what follows is null if there is none */
  void *function; /* the last return address that agrees: it lies in the function at fault */
  void *frame_pointer;
  void *expected;
  void *found;
};

/* Walks the calling thread's frame pointers beside its shadow stack, as far out as main or the
 * thread's start routine. Returns 0 if they agree, 1 if they do not, -ENODATA if there is no shadow
 * stack, or -EINVAL for a wrong chain->size. `chain` may be null. A broken chain never makes it
 * fault. Safe in a signal handler. */
int shstk_check_frame_pointers(struct shstk_chain *chain);

/* Where each thread's shadow stack is. <shstk/registry.h> has the layout. */
struct shstk_registry;
extern struct shstk_registry shstk_registry;

#pragma GCC visibility pop

/* Put this before a function that must not touch the software shadow stack, such as one that runs
 * without thread-local storage. shstk-cc cannot see no_instrument_function. */
#define SHSTK_UNINSTRUMENTED __attribute__((__noinline__, __section__(".text.shstk_none")))

/* A tail call would take the caller off the stack before it is captured. These prevent one. */
static __inline__ __attribute__((__always_inline__)) size_t shstk_keep_caller(size_t result) {
  __asm__ __volatile__("");
  return result;
}
static __inline__ __attribute__((__always_inline__)) int shstk_keep_caller_int(int result) {
  __asm__ __volatile__("");
  return result;
}
#define shstk_capture(...) shstk_keep_caller(shstk_capture(__VA_ARGS__))
#define shstk_log_trace(...) shstk_keep_caller_int(shstk_log_trace(__VA_ARGS__))
#define shstk_format_trace(...) shstk_keep_caller_int(shstk_format_trace(__VA_ARGS__))
#define shstk_check_frame_pointers(...)                                                            \
  shstk_keep_caller_int(shstk_check_frame_pointers(__VA_ARGS__))

#ifdef __cplusplus
}
#endif

#endif

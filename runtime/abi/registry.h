/* The layout of the registry, which says where each thread's shadow stack is.
 *
 * This is a stored format: core files hold it. Within a version, fields keep their place and
 * meaning, and new ones take reserved space, which is zero. It is little-endian. It lies in
 * writable memory, so check every address, size and link before you follow it. The end of this file
 * has the rules for reading it.
 *
 * Every address is 64 bits wide. It is a pointer here, so that debuggers print it well. A reader
 * of another process defines SHSTK_REGISTRY_READER to get integers instead. */
#ifndef SHSTK_REGISTRY_H
#define SHSTK_REGISTRY_H

#include <stdint.h>

#ifdef SHSTK_REGISTRY_READER
#define SHSTK_ADDRESS(type) uint64_t
#else
#define SHSTK_ADDRESS(type) type *
#endif

#if defined __GNUC__ && __GNUC__ >= 8 || defined __clang__ && __clang_major__ >= 21
#define SHSTK_NONSTRING __attribute__((__nonstring__))
#else
#define SHSTK_NONSTRING
#endif

#define SHSTK_REGISTRY_VERSION 2
#define SHSTK_REGISTRY_MAGIC "SHSTKREG"
#define SHSTK_SOFT_STACK_MAGIC "SHSTKSFT"
#define SHSTK_BLOCK_ALIGNMENT 4096
#define SHSTK_THREADS_PER_BLOCK 31

/* Opens each block of the registry and each software stack, at a page boundary. */
struct shstk_header {
  SHSTK_NONSTRING char magic[8];
  uint32_t version;
  uint32_t reserved;
  SHSTK_ADDRESS(void) self; /* the block's own address; elsewhere, these bytes are a mere copy */
  uint64_t size;            /* in bytes, this header included */
};

/* What the exit hook saw when it stopped the program. */
struct shstk_mismatch {
  SHSTK_ADDRESS(void) pc; /* just after the function's call of the hook; 0 if nothing was stopped */
  SHSTK_ADDRESS(void) slot;
  SHSTK_ADDRESS(void) expected;
  SHSTK_ADDRESS(void) found;
};

/* One call on a software shadow stack. */
struct shstk_soft_entry {
  uint64_t return_address; /* with no signature; a signal handler's is the restorer's address */
  uint64_t slot;           /* 0 where the entries end; otherwise see SHSTK_SOFT_SLOT */
};

/* The address at which the ordinary stack holds an entry's return address. The runtime keeps notes
 * in the word's two highest bits, and by taking 1 from it. If this is 0, a signal has interrupted
 * the writing of the entry: skip it. */
#define SHSTK_SOFT_SLOT(word) (((word) + 1) & UINT64_C(0x3ffffffffffffffe))

enum shstk_soft_flag {
  /* Entries have been dropped with no jump seen, as when coroutines take turns on one stack. A slot
   * may then rightly hold another return address than its entry: any that its function could be
   * given. */
  SHSTK_SOFT_RESHUFFLED = 1,
  /* A call has found no room. Whenever the entries reach the end of header.size, newer calls may be
   * missing. */
  SHSTK_SOFT_OVERFLOWED = 2,
};

/* A software shadow stack. Its entries run from `first`, the oldest, up to one whose `slot` is 0,
 * or to `limit`. The rest of header.size is the runtime's own. */
struct shstk_soft_stack {
  struct shstk_header header;
  SHSTK_ADDRESS(struct shstk_soft_entry) first;
  SHSTK_ADDRESS(struct shstk_soft_entry) limit;
  uint64_t flags; /* enum shstk_soft_flag */
  struct shstk_mismatch mismatch;
};

enum shstk_kind {
  SHSTK_KIND_NONE = 0,
  SHSTK_KIND_HARDWARE = 1,
  SHSTK_KIND_SOFTWARE = 2,
};

/* The crash report's reading of a SEGV_CPERR. */
enum shstk_cause {
  SHSTK_CAUSE_NONE = 0,
  SHSTK_CAUSE_OVERWRITTEN = 1,
  SHSTK_CAUSE_STACK_SWITCH = 2,
};

/* The fatal signal that the crash report caught, and where it struck. */
struct shstk_crash {
  int32_t signal; /* written last; 0 if there was none */
  int32_t code;
  uint32_t cause; /* enum shstk_cause */
  uint32_t reserved;
  SHSTK_ADDRESS(void) fault_address;
  SHSTK_ADDRESS(void) pc;
  SHSTK_ADDRESS(void) sp;
  SHSTK_ADDRESS(void) pointer; /* the hardware shadow stack pointer at `pc`, or 0 */
  SHSTK_ADDRESS(void) context; /* the handler's ucontext_t while it runs, then 0 */
};

/* Why the runtime switched a shadow stack off, so that the program could go on. */
enum shstk_off_reason {
  SHSTK_OFF_NEVER = 0,
  SHSTK_OFF_STACK_SWITCH = 1, /* a return led to a stack, or a place, that it cannot follow */
  SHSTK_OFF_FILLED = 2,       /* jumps were filling it with the entries of calls that had ended */
  SHSTK_OFF_CONTEXT = 3,      /* the thread resumed a context that had run without one */
  SHSTK_OFF_SHARED = 4,       /* of a software one: a child of clone uses the thread's storage */
};

struct shstk_switched_off {
  uint32_t reason;        /* enum shstk_off_reason */
  uint32_t inherited;     /* 1 if that befell a thread that this one descends from */
  SHSTK_ADDRESS(void) pc; /* where that thread was */
};

struct shstk_thread {
  int32_t tid;   /* as the process sees it; the record is in use only where this is above 0 */
  uint32_t kind; /* enum shstk_kind, of the region; hardware where the thread has both */
  SHSTK_ADDRESS(void) address; /* the lowest address of the region that the thread is on */
  uint64_t size;
  SHSTK_ADDRESS(struct shstk_soft_stack) software; /* the one that the thread is on, or 0 */
  struct shstk_crash crash;
  uint64_t internal[3]; /* for the runtime alone */
  struct shstk_switched_off switched_off;
};

/* One block. The first is the symbol shstk_registry. Blocks are never freed. */
struct shstk_registry {
  struct shstk_header header;
  SHSTK_ADDRESS(struct shstk_registry) next;
  uint64_t reserved[11];
  struct shstk_thread threads[SHSTK_THREADS_PER_BLOCK];
};

/* Allocated ELF notes, which outlive stripping. Each field of a descriptor is a distance from the
 * descriptor's own address. */
#define SHSTK_NOTE_OWNER "shstk"
#define SHSTK_NOTE_REGISTRY 1
#define SHSTK_NOTE_HOOKS 2

/* In the module that holds the runtime. It leads to a header whose `self` is the first block: the
 * two differ where the loader has copied the symbol into the executable. */
struct shstk_registry_note {
  int32_t registry;
};

/* In each module built for a software stack. Entry hooks fill [entry, exit), and exit hooks
 * [exit, end). */
struct shstk_hooks_note {
  int32_t entry;
  int32_t exit;
  int32_t end;
};

/* Finding the registry
 *
 * With symbols, look up shstk_registry. Without them, follow the note SHSTK_NOTE_REGISTRY. In a
 * stream that is read once, keep each page that starts with a magic and whose `self` is the page's
 * address. patchelf moves the notes and leaves their distances as they were. Then search the
 * module's initialized data for the magic, and find the hooks by their FDEs: `entry` starts one,
 * and [exit, end) is exactly one.
 *
 * A thread gets its record when it enables the shadow stack, starts through pthread_create with
 * one, runs its first hook, or first captures. The record follows it from one context to the next,
 * and a suspended context has no record. The child of a fork keeps one record, with its new ID.
 *
 * Reading a software stack
 *
 * Each entry belongs to one instrumented function. Slots rise from the newest entry to the oldest,
 * except where a handler runs on an alternate stack. A jump that the runtime does not see can leave
 * dead entries, so confirm each entry that follows uninstrumented code against an ordinary walk. A
 * stack moves to larger memory as it fills, and the old one loses its magic.
 *
 * Version 1 differs from this one only in its software stacks. coredump/source/soft_stack.c in the
 * source describes those.
 *
 * An instrumented function has its entry during each call, and while an address in its frame is in
 * use. So the innermost function, and one that a signal interrupted, may have none. If no entry has
 * its slot, take its return address from the ordinary stack.
 *
 * A thread in a hook
 *
 * The hooks, and all that they call, have exact CFI at every instruction. Walk from the program
 * counter, no further than a signal frame. If a frame lies in a hook, leave it out with those
 * inside it. A hook may be called from the middle of a function. The no-op that follows such a call
 * tells where the slot is, as runtime/abi/hooks.h in the source describes.
 *
 * When the exit hook finds a wrong return address, it fills in `mismatch`, leaves the function's
 * entry as the newest, and raises SIGABRT. Its CFI gives every general register as the function
 * left it. On x86-64 it may run on top of the function's dead frame. Of the 3,584 bytes below the
 * slot S, it and its caller overwrite only [S - 8, S) and [S - 136, S - 104).
 *
 * Cores from before version 0.4 may have hooks that a compiler called at each function's start and
 * end, with no such no-op. Those of version 0.1 have lost five scratch registers as they abort.
 *
 * A crash that the report caught
 *
 * While `crash.context` is set, the report is being written. The crash's registers are then in that
 * context, and its shadow stack starts at `crash.pointer`. Afterwards the process dies with the
 * state of the original crash, so its core needs no special reading. Where a reader has no shadow
 * stack pointer, `crash.pointer` serves if `pc` and `sp` equal the thread's registers. */

#endif

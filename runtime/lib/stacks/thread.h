/* What the runtime knows of the calling thread. */
#ifndef RUNTIME_LIB_STACKS_THREAD_H
#define RUNTIME_LIB_STACKS_THREAD_H

#include "runtime/abi/hooks.h"
#include "runtime/lib/stacks/region.h"
#include "runtime/lib/stacks/registry.h"
#include "runtime/lib/sys/process.h"

/* An ordinary stack, with the shadow stacks that go with it: a thread's own, or a makecontext's. */
struct context {
  struct soft_stack *soft; /* mapped by the first hook */
  uintptr_t low, high;     /* the ordinary stack; 0 for a thread's own */
  region_t region;
  uintptr_t saved_shadow_sp; /* the shadow stack pointer while nothing runs here, or 0 */
  uint16_t generation;       /* changes when the ordinary stack is put to a new use */
  bool running;
  bool soft_refused;           /* there was no memory for `soft` */
  struct context *children[2]; /* in flow/context_table.c */
};

#define MOST_KNOWN_SHARERS 4

/* Children of clone that run beside the thread, and use its thread-local storage as their own. */
struct sharers {
  bool exist;
  bool are_unknown; /* so their end cannot be seen */
  uint8_t count;
  uint16_t calls; /* that went unrecorded */
  int32_t owner, children[MOST_KNOWN_SHARERS];
};

struct thread {
  region_t region; /* the hardware shadow stack that it was last seen on */
  struct shstk_thread *record;
  struct context *context; /* null until it first leaves `own` */
  struct context own;
  uintptr_t home_low, home_high; /* its own ordinary stack; 0 until that is needed */
  uintptr_t stack_top;    /* of its own ordinary stack, where we saw its hardware one start */
  size_t stack_size;      /* of that stack, where we saw the thread start */
  region_t larger_region; /* which we mapped, as the kernel's was too small for it */
  size_t reserve_bytes;   /* at the low end of `own.region`, for dead entries to overflow into */
  struct shstk_switched_off switched_off;
  uintptr_t handled_fault_sp; /* of a refused return that the program's handler has been given */
  int overflow_timer;         /* one more than its ID, or 0 */

  uintptr_t alternate_low, alternate_size; /* the program's alternate signal stack, as last seen */
  stack_t replaced;                        /* the same, while ours stands in for it */
  char *signal_stack;                      /* the one that we mapped */

  struct sharers sharers;

  bool segv_blocked; /* as the program sees it, while the process is `catching_segv` */
  bool bus_blocked;  /* as the wrappers last saw it */
  bool reshuffled;   /* live frames may have lost their hardware entries, by a switch of stacks */
  bool in_vfork;     /* this is a child that borrows the thread's memory */
  bool busy;         /* in set-up, which a hook or a handler must not enter again */
  bool ended;
  bool is_first; /* glibc did not make its stack */
  uint8_t destructor_rounds;
};

extern __thread struct thread shstk_self __attribute__((visibility("hidden")));

static inline struct context *current_context(void) {
  return shstk_self.context ? shstk_self.context : &shstk_self.own;
}

static inline size_t size_without_reserve(region_t region) {
  size_t reserve = region == shstk_self.own.region ? shstk_self.reserve_bytes : 0;
  return region_mapped_size(region) - reserve;
}

#define SIGNAL_STACK_BYTES ((size_t)256 << 10)

static inline bool on_signal_stack(uintptr_t address) {
  return shstk_self.signal_stack &&
         stack_holds((uintptr_t)shstk_self.signal_stack, SIGNAL_STACK_BYTES, address);
}

/* Makes the key whose destructor runs as each watched thread ends. */
void shstk_threads_start(void (*destructor)(void *));

/* Gives the thread what it lacks of a record and a signal stack, and fills the record in. Safe in
 * a handler. */
void shstk_thread_register(void);

/* Has that destructor run for this thread, or run again. Registering does so too, unless that could
 * allocate. */
void shstk_thread_watch_end(void);

/* Copies the thread's current shadow stacks to its record, if it has one. It calls no library. */
void shstk_thread_publish(void);

/* Puts the thread's ID in its record again, if it has one. */
void shstk_thread_publish_id(void);

/* Gives the thread's record up. */
void shstk_thread_unregister(void);

#endif

/* What the runtime knows of the process and of the calling thread. */
#ifndef SHSTK_STACKS_THREAD_H
#define SHSTK_STACKS_THREAD_H

#include "runtime/abi/registry.h"
#include "runtime/stacks/region.h"
#include "runtime/sys/system.h"

struct process {
  bool started;
  bool glibc_leads;  /* glibc turned the shadow stack on, and keeps it right across jumps */
  bool guarding;     /* we did, so SIGSEGV must always reach us: see hardware/refusal.c */
  bool reporting;    /* the crash report is on */
  bool unchecked;    /* the exit hook lets a wrong return address pass */
  bool strict;       /* a wrong return is fatal, whatever its cause */
  bool quiet;        /* nothing is said when a shadow stack is switched off */
  bool jumps_unseen; /* the program leaves calls by means that we cannot wrap */
  size_t signal_frame_bytes;
};

/* An ordinary stack, with the shadow stacks that go with it: a thread's own, or a makecontext's. */
struct context {
  struct shstk_soft_stack *soft; /* mapped by the first hook */
  uintptr_t low, high;           /* the ordinary stack; 0 for a thread's own */
  region_t region;
  uintptr_t parked;    /* the shadow stack pointer while nothing runs here, or 0 */
  uint16_t generation; /* changes when the ordinary stack gets a new tenant */
  bool running;
  bool soft_refused;           /* there was no memory for `soft` */
  struct context *children[2]; /* in flow/context_table.c */
};

struct thread {
  region_t region; /* the hardware shadow stack that it was last seen on */
  struct shstk_thread *record;
  struct context *context; /* null until it first leaves `own` */
  struct context own;
  uintptr_t stack_top; /* of its own ordinary stack, where we saw its hardware one start */
  struct shstk_switched_off switched_off;
  uintptr_t
      refused_at;  /* the stack pointer of a return that the program's handler has been told of */
  int watch_timer; /* one more than the ID of hardware/overflow_watch.c's timer, or 0 */

  uintptr_t alternate_low, alternate_size; /* the program's alternate signal stack, as last seen */
  stack_t displaced;                       /* the same, while ours stands in for it */
  char *signal_stack;                      /* the one that we mapped */

  bool segv_blocked; /* as the program sees it, while the process is `guarding` */
  bool bus_blocked;  /* as the wrappers last saw it */
  bool reshuffled;   /* live frames may have lost their hardware entries, by a switch of stacks */
  bool in_vfork;     /* this is a child that borrows the thread's memory */
  bool busy;         /* in set-up, which a hook or a handler must not enter again */
  bool ended;
  uint8_t destructor_rounds;
};

#pragma GCC visibility push(hidden)
extern struct process shstk_process;
extern __thread struct thread shstk_self;
#pragma GCC visibility pop

/* The software stack that the hooks use: the current context's, or shstk_soft_idle. */
EXPORTED extern __thread struct shstk_soft_stack *shstk_soft_current;

static inline struct context *current_context(void) {
  return shstk_self.context ? shstk_self.context : &shstk_self.own;
}

#define SIGNAL_STACK_BYTES ((size_t)256 << 10)

static inline bool on_signal_stack(uintptr_t address) {
  return shstk_self.signal_stack &&
         address - (uintptr_t)shstk_self.signal_stack - 1 < SIGNAL_STACK_BYTES;
}

/* Starts the runtime, once. Our constructor calls it, but another's may need it first. */
void shstk_start(void);

/* Prepares for the ends of threads, and for fork. */
void shstk_threads_start(void);

/* Gives the thread what it lacks of a record and a signal stack, and fills the record in. Safe in
 * a handler. */
void shstk_thread_register(void);

/* Arranges to clean up when the thread ends. Registering does so too, unless that could allocate.
 */
void shstk_thread_watch_end(void);

/* Copies the thread's current shadow stacks to its record, if it has one. It calls no library. */
void shstk_thread_publish(void);

/* Puts the thread's ID in its record again, if it has one. */
void shstk_thread_identify(void);

/* Gives the thread's record up. */
void shstk_thread_unregister(void);

/* Puts the runtime right in the child of a fork. */
void shstk_thread_forked(void);

/* The records of the registry. A claimed one has the tid RECORD_CLAIMED, until its thread sets it.
 * Claiming returns null if there is no memory. */
#define RECORD_CLAIMED (-1)
#define RECORD_RELEASED (-2)
struct shstk_thread *shstk_record_claim(void);
void shstk_record_release(struct shstk_thread *record);

/* What a record's `internal` words hold, so that others can clean up after its thread. */
enum record_resource {
  RECORD_SOFT_STACK,
  RECORD_SIGNAL_STACK,
  RECORD_PROCESS,
};

/* Releases every record but `kept`, with the stacks that we mapped for their threads. */
void shstk_records_release_others(const struct shstk_thread *kept);

#endif

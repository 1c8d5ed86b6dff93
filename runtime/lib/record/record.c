/* Sharing the crash record among threads and signals.
 *
 * Nothing tells a crash from a signal that the program will survive, and the handler is reached by
 * a tail call, so its return is not seen. Several threads may crash at once, and others may take
 * SIGSEGV as a matter of routine, as a garbage collector's barriers do. So the block starts with a
 * few places for signalled threads, and a signal takes the one whose loss matters least. The parts
 * of bystanders follow.
 *
 * A signal is routine if several have struck at its address before. It is recorded briefly, and
 * never displaces what may be a crash. */
#include "runtime/lib/record/record.h"

#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "runtime/abi/shstk.h"
#include "runtime/lib/record/part.h"

#define PLACES 4
#define FIRST_PLACE_BYTES ((uint32_t)128 << 10)
#define PLACE_BYTES ((uint32_t)24 << 10)
#define WORK_STACK_BYTES ((size_t)64 << 10)

#define SECOND INT64_C(1000000000)
/* By this time a reporter has stopped the threads, or the signal was survived. */
#define PLACE_LIFETIME (5 * SECOND)
#define SIGNALS_BEFORE_ROUTINE 4
/* Signals at ever new addresses are recorded thoroughly for one part in this many of the time, and
 * may run ahead of that share by this much. */
#define TIME_SHARE 32
#define TIME_CREDIT (4 * SECOND)

/* A fill takes milliseconds at most. Its thread may be stopped by a debugger, though. */
#define YIELDS_BEFORE_SLEEPING 64
#define MOST_MILLISECONDS_WAITED 2000

static char *block, *work_stack;

/* The ID of the process in which a thread is filling the block, or 0. The child of a fork inherits
 * it without that thread. It guards everything below. */
static long filler;

static struct place {
  int64_t time;
  bool is_routine;
} places[PLACES];

static struct { uint32_t tag, count; } sites[512];

static int64_t thorough_from;

struct fill {
  int32_t pid, tid;
  int number;
  const ucontext_t *context;
};

static struct shstk_part *part_at(size_t place) {
  size_t offset = place ? FIRST_PLACE_BYTES + (place - 1) * PLACE_BYTES : 0;
  return (struct shstk_part *)(block + sizeof(struct shstk_record_header) + offset);
}

/* A stray write may have reached the block, so each fill does this again. */
static void lay_out(void) {
  ((struct shstk_record_header *)block)->header = (struct shstk_header){
      SHSTK_CRASH_RECORD_MAGIC, SHSTK_CRASH_RECORD_VERSION, 0, block, CRASH_RECORD_BYTES};
  for (size_t place = 0; place < PLACES; place++)
    part_at(place)->size = place ? PLACE_BYTES : FIRST_PLACE_BYTES;
}

void *shstk_crash_record_open(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  work_stack = work_stack ?: shstk_map_guarded(WORK_STACK_BYTES);
  if (work_stack && !block && (block = shstk_map_guarded(CRASH_RECORD_BYTES))) {
    lay_out();
    shstk_part_prepare();
  }
  pthread_mutex_unlock(&mutex);
  return block;
}

static int64_t now(void) {
  struct timespec time = {0};
  SYSCALL(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
  return time.tv_sec * SECOND + time.tv_nsec;
}

static bool count_as_routine(uintptr_t pc) {
  uint64_t hash = pc * ODD_MIXER;
  __auto_type site = &sites[(hash >> 48) % (sizeof sites / sizeof *sites)];
  if (site->tag != (uint32_t)hash) {
    site->tag = (uint32_t)hash;
    site->count = 0;
  }
  site->count += site->count <= SIGNALS_BEFORE_ROUTINE;
  return site->count > SIGNALS_BEFORE_ROUTINE;
}

/* Takes the thread's own earlier signal out, and chooses a place: the first that is free, else the
 * oldest routine one, else the last. Returns PLACES if there is none. */
static size_t choose_place(const struct fill *fill, struct place fresh) {
  size_t free = PLACES, routine = PLACES;
  for (size_t place = PLACES; place--;) {
    struct shstk_part *part = part_at(place);
    if (part->pid != fill->pid || part->tid == fill->tid)
      part->role = SHSTK_PART_EMPTY;
    if (part->role == SHSTK_PART_EMPTY || fresh.time - places[place].time > PLACE_LIFETIME)
      free = place;
    else if (places[place].is_routine &&
             (routine == PLACES || places[place].time < places[routine].time))
      routine = place;
  }
  return free < PLACES ? free : routine < PLACES || fresh.is_routine ? routine : PLACES - 1;
}

static const struct shstk_registry *next_block(const struct shstk_registry *registry) {
  const struct shstk_registry *next = __atomic_load_n(&registry->next, __ATOMIC_ACQUIRE);
  bool is_sound = next && (uintptr_t)next % SHSTK_BLOCK_ALIGNMENT == 0 &&
                  shstk_readable((uintptr_t)next) && next->header.self == next;
  return is_sound ? next : NULL;
}

/* The thread's own pointer to it lies in thread-local storage, which an overflow can reach. */
static const struct shstk_thread *find_record(int32_t tid) {
  static const struct shstk_thread *recent[256];
  const struct shstk_thread **hint = &recent[(uint32_t)tid % (sizeof recent / sizeof(void *))];
  if (tid <= 0)
    return shstk_self.record; /* A sandbox keeps the ID from us. */
  if (*hint && (*hint)->tid == tid)
    return *hint;
  for (const struct shstk_registry *each = &shstk_registry; each; each = next_block(each))
    for (int i = 0; i < SHSTK_THREADS_PER_BLOCK; i++)
      if (each->threads[i].tid == tid)
        return *hint = &each->threads[i];
  return NULL;
}

static void publish(struct shstk_part *part, enum shstk_part_role role) {
  __atomic_store_n(&part->role, role, __ATOMIC_RELEASE);
}

/* The reporter may be stopping the process for another thread's crash, so the list is sound after
 * every store. */
static void add_bystanders(const struct fill *fill, const struct shstk_thread *own) {
  const size_t least_room = 4 * sizeof(struct shstk_part);
  struct shstk_part *part = part_at(PLACES);
  uint32_t left_out = 0;
  publish(part, SHSTK_PART_EMPTY);
  part->size = 0;
  for (const struct shstk_registry *each = &shstk_registry; each; each = next_block(each)) {
    for (int i = 0; i < SHSTK_THREADS_PER_BLOCK; i++) {
      const struct shstk_thread *record = &each->threads[i];
      int32_t tid = __atomic_load_n(&record->tid, __ATOMIC_ACQUIRE);
      size_t room = (size_t)(block + CRASH_RECORD_BYTES - (char *)(part + 1));
      if (tid <= 0 || record == own)
        continue;
      *part = (struct shstk_part){.pid = fill->pid, .tid = tid};
      uint32_t size = room < least_room ? 0 : shstk_part_add_bystander(part, room, record);
      left_out += !size;
      if (!size)
        continue;
      struct shstk_part *next = (struct shstk_part *)((char *)part + size);
      *next = (struct shstk_part){0};
      __atomic_store_n(&part->size, size, __ATOMIC_RELEASE);
      publish(part, SHSTK_PART_BYSTANDER);
      part = next;
    }
  }
  ((struct shstk_record_header *)block)->threads_left_out = left_out;
}

static void fill_in(void *argument) {
  const struct fill *fill = argument;
  struct place fresh = {now(), count_as_routine(arch_frame_of(fill->context).pc)};
  bool thorough = !fresh.is_routine && fresh.time >= thorough_from - TIME_CREDIT;
  lay_out();
  size_t place = choose_place(fill, fresh);
  if (place >= PLACES)
    return;
  places[place] = fresh;
  struct shstk_part *part = part_at(place);
  const struct shstk_thread *record = find_record(fill->tid);
  publish(part, SHSTK_PART_EMPTY);
  signal_fence();
  *part =
      (struct shstk_part){part->size, .pid = fill->pid, .tid = fill->tid, .signal = fill->number};
  shstk_part_add_self(part, record, fill->context, thorough);
  publish(part, SHSTK_PART_SIGNALLED);
  if (!thorough)
    return;
  add_bystanders(fill, record);
  thorough_from = MAX(thorough_from, fresh.time) + TIME_SHARE * (now() - fresh.time);
}

static bool take_turn(long pid) {
  for (int tries = 0; tries < YIELDS_BEFORE_SLEEPING + MOST_MILLISECONDS_WAITED; tries++) {
    if (__atomic_exchange_n(&filler, pid, __ATOMIC_ACQUIRE) != pid)
      return true;
    if (tries < YIELDS_BEFORE_SLEEPING)
      SYSCALL(SYS_sched_yield);
    else
      SYSCALL(SYS_nanosleep, &(struct timespec){.tv_nsec = SECOND / 1000});
  }
  return false;
}

void shstk_crash_record_fill(int number, const ucontext_t *context) {
  uint64_t mask = shstk_signals_block_all();
  struct fill fill = {(int32_t)SYSCALL(SYS_getpid), (int32_t)SYSCALL(SYS_gettid), number, context};
  if (take_turn(fill.pid)) {
    /* The kernel would put another signal on top of this one, if this left an alternate stack. */
    if (mask == MASK_UNCHANGED)
      fill_in(&fill);
    else
      shstk_arch_call_on_stack(&fill, fill_in, work_stack + WORK_STACK_BYTES);
    __atomic_store_n(&filler, 0, __ATOMIC_RELEASE);
  }
  shstk_signals_restore(mask);
}

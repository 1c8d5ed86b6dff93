/* glibc runs the function of a SIGEV_THREAD timer in a thread that it starts out of our sight, with
 * every signal blocked. So a relay comes first, and unblocks SIGSEGV. The timer's value is the
 * program's, so each function has a relay of its own, which is never given back: a thread may still
 * be starting when its timer is deleted. */
#include <time.h>

#include "runtime/lib/signals/signals.h"

REAL(timer_create);

typedef void notify_function(union sigval value);

#define FOR_EIGHT(each, high)                                                                      \
  each(high##0) each(high##1) each(high##2) each(high##3) each(high##4) each(high##5)              \
      each(high##6) each(high##7)
/* The numbers are octal. */
#define FOR_EACH_RELAY(each)                                                                       \
  FOR_EIGHT(each, 00) FOR_EIGHT(each, 01) FOR_EIGHT(each, 02) FOR_EIGHT(each, 03)
#define RELAY_COUNT 32

static notify_function *functions[RELAY_COUNT];

#define DEFINE_RELAY(index)                                                                        \
  static void relay_##index(union sigval value) {                                                  \
    shstk_mask_unblock_segv();                                                                     \
    functions[index](value);                                                                       \
  }
FOR_EACH_RELAY(DEFINE_RELAY)

#define NAME_RELAY(index) relay_##index,
static notify_function *const relays[RELAY_COUNT] = {FOR_EACH_RELAY(NAME_RELAY)};

/* When all relays are taken, this returns the program's function itself. */
static notify_function *relay_for(notify_function *function) {
  for (int i = 0; i < RELAY_COUNT; i++) {
    notify_function *found = NULL;
    if (__atomic_compare_exchange_n(&functions[i], &found, function, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE) ||
        found == function)
      return relays[i];
  }
  return function;
}

WRAPPER(int, timer_create, (clockid_t clock, struct sigevent *event, timer_t *timer)) {
  if (!shstk_process.catching_segv || !event || event->sigev_notify != SIGEV_THREAD ||
      !event->sigev_notify_function)
    return __real_timer_create(clock, event, timer);
  struct sigevent relayed = *event;
  relayed.sigev_notify_function = relay_for(event->sigev_notify_function);
  return __real_timer_create(clock, &relayed, timer);
}

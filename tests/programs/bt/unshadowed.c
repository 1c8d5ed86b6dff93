// Stack smashing with no shadow stack. Each scenario leaves a different amount to be deduced.
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static volatile int choice = 1, calls;

// From the saved frame pointer of the function that it stands in, through this many return
// addresses. The last word is `last`, and the others are text.
#define SMASH(count, last)                                                                         \
  do {                                                                                             \
    static uint64_t *volatile word, *volatile end;                                                 \
    word = __builtin_frame_address(0);                                                             \
    end = word;                                                                                    \
    for (int level = 1; level < (count); level++)                                                  \
      end = *(uint64_t **)end;                                                                     \
    while (word <= end)                                                                            \
      *word++ = 0x4141414141414141;                                                                \
    *word = (last);                                                                                \
  } while (0)

APART static void smash_for_twice(void) {
  SMASH(1, 0x4141414141414141);
}

APART static void call_twice(void) {
  if (!choice)
    smash_for_twice();
  calls++;
  smash_for_twice();
  calls++;
}

APART static void smash_for_either(void) {
  SMASH(2, 0x4141414141414141);
}

APART static void left(void) {
  smash_for_either();
  calls++;
}

APART static void right(void) {
  smash_for_either();
  calls--;
}

APART static void choose(void) {
  (choice ? left : right)();
  calls++;
}

// The address is canonical, so the return goes ahead.
APART static void smash_and_return(void) {
  SMASH(1, 0x414141414141);
}

APART static void call_once(void) {
  smash_and_return();
  calls++;
}

APART static void *work(void *unused) {
  call_twice();
  return unused;
}

int main(int argc, char **argv) {
  const char *scenario = argc > 1 ? argv[1] : "";
  if (strcmp(scenario, "several_calls") == 0)
    call_twice();
  else if (strcmp(scenario, "two_callers") == 0)
    choose();
  else if (strcmp(scenario, "wild_return") == 0)
    call_once();
  else if (pthread_create(&(pthread_t){0}, NULL, work, NULL) == 0)
    pause();
  return 0;
}

#include "scenario.h"

#include <sched.h>
#include <stdio.h>

extern const struct scenario __start_scenarios[], __stop_scenarios[];

int *volatile null_pointer;

#define UNSIGNED(word) ((word)&BY_MACHINE(UINTPTR_MAX, UINTPTR_MAX >> 16))

char *slot_above(const void *object, size_t size, const void *return_address) {
  uintptr_t *word = (uintptr_t *)(((uintptr_t)object + size + 7) & -(uintptr_t)8);
  while (UNSIGNED(*word) != (uintptr_t)return_address)
    word++;
  return (char *)word;
}

char *slot_below(const void *cfa, const void *return_address) {
  uintptr_t *word = (uintptr_t *)cfa - 1;
  while (UNSIGNED(*word) != (uintptr_t)return_address)
    word--;
  return (char *)word;
}

char *next_slot(const void *object, char *own_slot, const void *cfa) {
  extern const char __executable_start[], etext[];
  if (own_slot > (const char *)object)
    return own_slot;
  uintptr_t *word = (uintptr_t *)cfa;
  while (UNSIGNED(*word) < (uintptr_t)__executable_start || UNSIGNED(*word) > (uintptr_t)etext)
    word++;
  return (char *)word;
}

void fill(void *to, int byte, size_t size) {
  memset(to, byte, size);
}

void copy(void *to, const void *from, size_t size) {
  memcpy(to, from, size);
}

void crash_here(void) {
  CRASH(); // @crash_here
}

void handle(int number, void (*handler)(int), int flags) {
  sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

void wait_until_asleep(const volatile pid_t *tid) {
  for (char state = 0; state != 'S'; sched_yield()) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", *tid);
    FILE *file = fopen(path, "r");
    if (file) {
      if (fscanf(file, "%*d (%*[^)]) %c", &state) != 1)
        state = 0;
      fclose(file);
    }
  }
}

int main(int argc, char **argv) {
#ifdef HARDWARE
  enable_or_exit();
#endif
  char room_for_overflows[1024];
  ESCAPE(room_for_overflows);
  for (const struct scenario *scenario = __start_scenarios; scenario < __stop_scenarios; scenario++)
    if (argc > 1 && strcmp(argv[1], scenario->name) == 0)
      scenario->run(); // @main
  _exit(0);
}

#include "scenario.h"

#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>

extern const struct scenario __start_scenarios[], __stop_scenarios[];

int *volatile null_pointer;

char *slot_above(const void *object, size_t size, const void *return_address) {
  void **word = (void **)(((uintptr_t)object + size + 7) & -(uintptr_t)8);
  while (*word != return_address)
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

// With HARDWARE, turns the shadow stack on with no help from the runtime. It starts out empty, so
// this function must not return.
int main(int argc, char **argv) {
#ifdef HARDWARE
  long failure;
  __asm__ volatile("syscall"
                   : "=a"(failure)
                   : "0"(SYS_arch_prctl), "D"(0x5001), "S"(1)
                   : "rcx", "r11", "memory");
  if (failure)
    _exit(77);
#endif
  char room_for_overflows[1024];
  ESCAPE(room_for_overflows);
  for (const struct scenario *scenario = __start_scenarios; scenario < __stop_scenarios; scenario++)
    if (argc > 1 && strcmp(argv[1], scenario->name) == 0)
      scenario->run(); // @main
  _exit(0);
}

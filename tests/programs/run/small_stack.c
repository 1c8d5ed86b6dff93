/* small_stack SIZE HOW: a handler for SIGSEGV on a guarded alternate stack of that size. */
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "../runtime/machine.h"

#define GUARD_BYTES ANY_PAGE_BYTES

static stack_t own;
static sigjmp_buf recovery;
static char *volatile page;

/* As Rust's does for a stack overflow. */
static void give_up(int number) {
  (void)number;
  abort();
}

static void check_stack(int flags) {
  stack_t now;
  if (sigaltstack(NULL, &now) != 0 || now.ss_sp != own.ss_sp || now.ss_flags != flags)
    _Exit(3);
}

static void look_round(void) {
  char here;
  check_stack(SS_ONSTACK);
  if ((size_t)(&here - (char *)own.ss_sp) >= own.ss_size || sigaltstack(&own, NULL) == 0 ||
      errno != EPERM)
    _Exit(4);
}

static void repair(int number) {
  (void)number;
  look_round();
  mprotect(page, GUARD_BYTES, PROT_READ | PROT_WRITE);
}

static void escape(int number) {
  look_round();
  siglongjmp(recovery, number);
}

int main(int argc, char **argv) {
  own.ss_size = strtoul(argv[argc - 2], NULL, 10);
  page = mmap(NULL, GUARD_BYTES + own.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
              -1, 0);
  own.ss_sp = page + GUARD_BYTES;
  sigaltstack(&own, NULL);
  char how = argv[argc - 1][0];
  struct sigaction action = {.sa_handler = how == 'a'   ? give_up
                                           : how == 'r' ? repair
                                                        : escape,
                             .sa_flags = SA_ONSTACK};
  sigaction(SIGSEGV, &action, NULL);
  for (volatile int round = 0; round < 3; round++) {
    mprotect(page, GUARD_BYTES, PROT_NONE);
    if (!sigsetjmp(recovery, 1))
      *page = 1;
    check_stack(0);
  }
}

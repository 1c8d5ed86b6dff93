/* A program that is not linked with the runtime. A plugin or a library of its enables the shadow
 * stack, and then it and a later plugin each set a handler for SIGSEGV. With -DPLUGIN this is both
 * of those. */
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef PLUGIN

#if PLUGIN == 1
#include <shstk.h>

int enable(void) {
  return shstk_enable();
}

size_t depth(void) {
  void *frames[8];
  return shstk_capture(frames, 8);
}
#else
void set_handler(void (*handler)(int)) {
  signal(SIGSEGV, handler);
}
#endif

#else

static sigjmp_buf back;
static volatile int faults;

static void recover(int number) {
  (void)number;
  faults++;
  siglongjmp(back, 1);
}

/* The failing dlopen raises a SIGSEGV that is the runtime's, and the store one that is not. */
static void fail_and_fault(void) {
  if (!sigsetjmp(back, 1) && !dlopen("./absent.so", RTLD_NOW)) {
    printf("failed ");
    *(volatile int *)8 = 1;
  }
}

/* A compiler may otherwise keep the address that it has loaded for a call, and use it again. */
static __attribute__((noinline)) void exchange(struct sigaction *action, struct sigaction *old) {
  sigaction(SIGSEGV, action, old);
}

/* A slot in RELRO, which the program makes writable as a library that hooks calls would. */
static void *volatile hooked __attribute__((section(".data.rel.ro"))) = (void *)sigaltstack;

int main(void) {
  if (mprotect((void *)((long)&hooked & -getpagesize()), 1, PROT_READ | PROT_WRITE) != 0)
    return 1;
  struct sigaction action = {.sa_handler = recover}, old;
  exchange(NULL, &old); /* This call is bound before the runtime comes. */
  void *first = dlopen("./first.so", RTLD_NOW);
  if (((int (*)(void))dlsym(first, "enable"))() != 0)
    return 77;
  size_t (*depth)(void) = dlsym(first, "depth");
  size_t before = depth();
  hooked = NULL;
  exchange(&action, &old);
  fail_and_fault();
  ((void (*)(void (*)(int)))dlsym(dlopen("./second.so", RTLD_LAZY), "set_handler"))(recover);
  fail_and_fault();
  printf("%d\n", faults);
  return old.sa_handler != SIG_DFL || before == 0 || depth() != before;
}

#endif

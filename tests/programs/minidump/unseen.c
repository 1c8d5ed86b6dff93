// A program that survives its signals sees the same with the crash record as without it, and its
// handlers find the record filled. It exits with the number of the line that failed.
#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "crash_record.h"
#include "shstk.h"

#define CHECK(condition) ((condition) ? (void)0 : _exit(__LINE__))

static struct shstk_record_header *record;
static char *page;
static void *volatile caller, *volatile restorer;
static volatile int handled;

static int has_caller(const struct shstk_part *part) {
  const struct shstk_part_entry *entries = (const void *)(part + 1);
  for (uint32_t i = 0; i < part->entry_count; i++)
    if (entries[i].return_address == (uintptr_t)caller)
      return 1;
  return 0;
}

static void handle(int number, siginfo_t *info, void *context) {
  CHECK(errno == EDOM && info->si_signo == number && context);
  sigset_t mask;
  sigprocmask(SIG_BLOCK, NULL, &mask);
  CHECK(sigismember(&mask, number) && sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGUSR2));
  // No frame of the runtime's comes between the kernel and the handler.
  CHECK(!restorer || restorer == __builtin_return_address(0));
  restorer = __builtin_return_address(0);
  if (record) {
    const struct shstk_part *part = (const void *)(record + 1);
    CHECK(part->role == SHSTK_PART_SIGNALLED && part->signal == number && part->tid == getpid());
    CHECK(part->kind == SHSTK_KIND_SOFTWARE && has_caller(part));
  }
  mprotect(page, 1, PROT_READ | PROT_WRITE);
  handled++;
}

__attribute__((noinline)) static void provoke(int number) {
  int before = handled;
  caller = __builtin_return_address(0);
  mprotect(page, 1, PROT_NONE);
  *(volatile int *)&errno = EDOM;
  if (number == SIGSEGV)
    *(volatile char *)page = 1;
  else
    raise(number);
  CHECK(handled == before + 1 && errno == EDOM);
}

static struct sigaction install(int number, int flags) {
  struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | flags};
  sigaddset(&action.sa_mask, SIGUSR1);
  CHECK(sigaction(number, &action, NULL) == 0 && sigaction(number, NULL, &action) == 0);
  return action;
}

static int is_same(struct sigaction one, struct sigaction other) {
  return one.sa_sigaction == other.sa_sigaction && one.sa_flags == other.sa_flags &&
         memcmp(&one.sa_mask, &other.sa_mask, sizeof(uint64_t)) == 0;
}

int main(void) {
  page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct sigaction earlier = install(SIGSEGV, 0), now;
  provoke(SIGSEGV);

  size_t size;
  record = shstk_crash_record(&size);
  CHECK(record && record->header.size == size && shstk_crash_record(NULL) == record);
  CHECK(sigaction(SIGSEGV, NULL, &now) == 0 && is_same(now, earlier));
  CHECK(sigaction(SIGBUS, NULL, &now) == 0 && now.sa_handler == SIG_DFL);
  stack_t stack;
  CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
  for (int i = 0; i < 20; i++)
    provoke(SIGSEGV);

  static const int others[] = {SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
  for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
    CHECK(is_same(install(others[i], 0), earlier));
    provoke(others[i]);
  }

  memset(record, 0xff, size); // as a stray write might
  install(SIGSEGV, (int)SA_RESETHAND);
  provoke(SIGSEGV);
  CHECK(sigaction(SIGSEGV, NULL, &now) == 0 && now.sa_handler == SIG_DFL);
  return 0;
}

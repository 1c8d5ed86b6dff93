// Logs traces in the situation that its first argument names.
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shstk.h"

#define OPTIONS(...)                                                                               \
  (&(struct shstk_log_options){.size = sizeof(struct shstk_log_options), __VA_ARGS__})
#define KEPT __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

static char **operands;

KEPT static void inner(const struct shstk_log_options *options) {
  shstk_log_trace(STDOUT_FILENO, options); // @inner
}

KEPT static void descend(long depth, const struct shstk_log_options *options) {
  if (depth > 0)
    descend(depth - 1, options);
  else
    inner(options); // @descend
  NO_TAIL_CALL();
}

static long number(int index) {
  return strtol(operands[index], NULL, 10);
}

static void plain(void) {
  descend(0, NULL); // @plain
  NO_TAIL_CALL();
}

static void deep(void) {
  descend(number(0), OPTIONS(.max_frames = (unsigned)number(1), .prefix = operands[2]));
}

static void bare(void) {
  assert(shstk_log_modules(STDOUT_FILENO) == 0);
  descend(0, OPTIONS(.flags = SHSTK_LOG_BARE, .prefix = "12:00 ", .heading = "why", .skip = 1));
}

KEPT static size_t remember(void **frames, size_t max) {
  return shstk_capture(frames, max);
}

static void stored(void) {
  void *frames[2];
  size_t count = remember(frames, 2);
  descend(3, OPTIONS(.frames = frames, .frame_count = count));
}

static void handler(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)info;
  inner(OPTIONS(.context = context));
  inner(NULL);
  _exit(0);
}

KEPT static void trap(void) {
  __builtin_trap(); // @trap
}

// The handler has little more stack than the manual promises to use.
static void in_handler(void) {
  size_t size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 8192;
  char *guard = mmap(NULL, 4096 + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert(mprotect(guard, 4096, PROT_NONE) == 0);
  assert(sigaltstack(&(stack_t){.ss_sp = guard + 4096, .ss_size = size}, NULL) == 0);
  struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigaction(SIGILL, &action, NULL);
  sigaction(SIGTRAP, &action, NULL); // as on AArch64
  void (*volatile opaque)(void) = trap;
  opaque();
  NO_TAIL_CALL();
}

static void log_here(void) {
  inner(NULL);
  NO_TAIL_CALL();
}

static void *through_plugin(const char *path, void (*callback)(void)) {
  void *plugin = dlopen(path, RTLD_NOW);
  assert(plugin);
  ((void (*)(void (*)(void)))dlsym(plugin, "enter"))(callback);
  return plugin;
}

static void plugins(void) {
  for (char **path = operands; *path; path++)
    dlclose(through_plugin(*path, log_here));
}

static void log_often(void) {
  for (int i = 0; i < 200; i++)
    log_here();
}

static void workers(void) {
  for (char **path = operands; *path; path++)
    if (fork() == 0)
      _exit(!through_plugin(*path, log_often));
  while (wait(NULL) > 0) {
  }
}

static void *thread_body(void *depth) {
  for (int i = 0; i < 200; i++)
    descend((long)depth, NULL);
  return NULL;
}

static void threads(void) {
  pthread_t ids[4];
  for (long i = 0; i < 4; i++)
    pthread_create(&ids[i], NULL, thread_body, (void *)(i * 10));
  for (int i = 0; i < 4; i++)
    pthread_join(ids[i], NULL);
}

static void *churn(void *unused) {
  for (;;)
    dlclose(dlopen(operands[0], RTLD_NOW));
  return unused;
}

static void racing_dlclose(void) {
  static char text[1 << 14];
  pthread_t id;
  pthread_create(&id, NULL, churn, NULL);
  for (int i = 0; i < 2000; i++)
    assert(shstk_format_modules(text, sizeof text) > 0 && strstr(text, "libc.so"));
  _exit(0);
}

static void table(void) {
  static char text[1 << 16];
  assert(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open("/bin/sh", O_RDONLY), 0) != MAP_FAILED);
  for (char **path = operands; *path; path++)
    assert(dlopen(*path, RTLD_NOW) && unlink(*path) == 0);
  assert(shstk_log_modules(STDOUT_FILENO) == 0);
  assert(shstk_format_modules(text, sizeof text) == (int)strlen(text));
  fputs(text, stderr);
}

static void no_descriptors(void) {
  assert(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0}) == 0);
  assert(shstk_log_modules(STDERR_FILENO) == -EMFILE);
  log_here();
  NO_TAIL_CALL();
}

static void small_buffers(void) {
  static char whole[2048], text[2049];
  void *frames[8];
  const struct shstk_log_options *options =
      OPTIONS(.frames = frames, .frame_count = remember(frames, 8), .prefix = "> ");
  int length = shstk_format_trace(whole, sizeof whole, options);
  assert(length == (int)strlen(whole) && shstk_format_trace(NULL, 0, options) == length);
  for (int size = 1; size <= length + 1; size++) {
    memset(text, '#', sizeof text);
    assert(shstk_format_trace(text, (size_t)size, options) == length && text[size] == '#');
    const char *remark = strstr(text, "> ... cut: the buffer is full\n");
    if (remark)
      assert(!strncmp(text, whole, remark - text) && (remark == text || remark[-1] == '\n'));
    else
      assert(size > length ? !strcmp(text, whole) : size < 32 && !text[0]);
  }
}

// Every index, and addresses of every width, come out as printf would write them.
static void like_printf(void) {
  static void *frames[1024];
  static char text[1 << 16], expected[sizeof text];
  for (size_t i = 0; i < 1024; i++) {
    unsigned long power = 1UL << i / 4 % 64;
    frames[i] = (void *)(i % 4 == 3 ? 0xfedcba9876543210 / power : power + i % 4 - 1);
  }
  for (const char *const *prefix = (const char *[]){"", "> ", NULL}; *prefix; prefix++) {
    char *end = expected;
    for (size_t i = 0; i < 1024; i++)
      end += sprintf(end, "%s{{{bt:%zu:0x%lx:%s}}}\n", *prefix, i, (unsigned long)frames[i],
                     i ? "ra" : "pc");
    const struct shstk_log_options *options =
        OPTIONS(.flags = SHSTK_LOG_BARE | SHSTK_LOG_FIRST_PC, .frames = frames, .frame_count = 1024,
                .max_frames = 1024, .prefix = *prefix);
    assert(shstk_format_trace(text, sizeof text, options) == end - expected);
    assert(strcmp(text, expected) == 0);
  }
}

static void errors(void) {
  struct {
    struct shstk_log_options options;
    long later_member;
  } future = {{.size = sizeof future}, 0};
  static char huge[200000];
  memset(huge, 'x', sizeof huge - 1);
  errno = EDOM;
  assert(shstk_log_trace(-1, NULL) == -EBADF && shstk_log_modules(-1) == -EBADF);
  assert(shstk_log_trace(1, OPTIONS(.flags = 1 << 20)) == -EINVAL);
  assert(shstk_log_trace(1, OPTIONS(.max_frames = 1025)) == -EINVAL);
  assert(shstk_log_trace(1, OPTIONS(.heading = huge)) == -E2BIG);
  assert(shstk_log_trace(1, &(struct shstk_log_options){0}) == -EINVAL);
  assert(shstk_format_trace(NULL, 0, &future.options) > 0);
  future.later_member = 1;
  assert(shstk_format_trace(NULL, 0, &future.options) == -EINVAL);
  void *wild[] = {NULL, (void *)16, (void *)-16};
  assert(shstk_format_trace(NULL, 0, OPTIONS(.frames = wild, .frame_count = 3)) > 0);
  assert(errno == EDOM);
  assert(shstk_log_trace(open("/dev/full", O_WRONLY), NULL) == -ENOSPC);
}

#define SCENE(name)                                                                                \
  { #name, name }
static const struct {
  const char *name;
  void (*play)(void);
} scenes[] = {SCENE(plain),          SCENE(deep),    SCENE(bare),           SCENE(stored),
              SCENE(in_handler),     SCENE(plugins), SCENE(workers),        SCENE(threads),
              SCENE(racing_dlclose), SCENE(table),   SCENE(no_descriptors), SCENE(small_buffers),
              SCENE(like_printf),    SCENE(errors)};

int main(int count, char **arguments) {
  assert(count > 1 && (!getenv("HARDWARE") || shstk_enable() == 0));
  operands = arguments + 2;
  for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
    if (strcmp(arguments[1], scenes[i].name) == 0) {
      scenes[i].play(); // @main
      return 0;
    }
  }
  return 2;
}

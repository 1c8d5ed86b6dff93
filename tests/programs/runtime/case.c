/* cases [--enable] NAME. See case.h. */
#include "case.h"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

#include "registry.h"

#define MOST_FRAMES 1200

static struct {
  const char *name;
  void (*function)(void);
} cases[128];
static int case_count;

void case_add(const char *name, void (*function)(void)) {
  cases[case_count].name = name;
  cases[case_count++].function = function;
}

void fail(const char *file, int line, const char *what) {
  dprintf(STDERR_FILENO, "%s:%d: failed: %s\n", file, line, what);
  _exit(1);
}

bool hardware_is_on(void) {
  return hardware_pointer() != 0;
}

extern const char shstk_inline_enter[] __attribute__((weak, visibility("hidden")));

/* Where a direct call at this address would lead, or null. */
static const char *call_target(const unsigned char *at) {
  int32_t word;
#ifdef __aarch64__
  memcpy(&word, at, sizeof word);
  bool is_call = (uintptr_t)at % 4 == 0 && (uint32_t)word >> 26 == 0x25;
  return is_call ? (const char *)at + (int32_t)((uint32_t)word << 6) / 16 : NULL;
#else
  memcpy(&word, at + 1, sizeof word);
  return *at == 0xe8 ? (const char *)at + 5 + word : NULL;
#endif
}

static bool has_inline_code(const unsigned char *function) {
  for (const unsigned char *at = function; function && shstk_inline_enter; at++) {
    if (!call_target(at) && (at - function) % 256)
      continue;
    if (_Unwind_FindEnclosingFunction((void *)(at + 1)) != function)
      break;
    if (call_target(at) == shstk_inline_enter)
      return true;
  }
  return false;
}

static bool in_inline_module(const char *pc) {
  extern const char __executable_start[], etext[];
  return shstk_inline_enter && pc >= __executable_start && pc < etext;
}

struct truth {
  void *frames[MOST_FRAMES];
  size_t count;
  int seen;
  bool callee_is_recorded;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *argument) {
  struct truth *truth = argument;
  int interrupted = 0;
  void *pc = (void *)_Unwind_GetIPInfo(frame, &interrupted);
  if (!pc || truth->count == MOST_FRAMES)
    return _URC_NORMAL_STOP;
  if (truth->seen++ > 0 && !interrupted && (hardware_is_on() || truth->callee_is_recorded))
    truth->frames[truth->count++] = pc;
  const unsigned char *function = (void *)_Unwind_GetRegionStart(frame);
  truth->callee_is_recorded = has_inline_code(function) || (interrupted && in_inline_module(pc));
  /* One of glibc's own contexts starts with a call over two bytes, and has wrong rules there. */
  bool outermost = !interrupted && memcmp((char *)pc - 5, "\xe8\2\0\0\0\xeb", 6) == 0;
  return outermost ? _URC_NORMAL_STOP : _URC_NO_REASON;
}

FRAME void check_trace_at(const char *file, int line) {
  struct truth truth = {0};
  void *frames[MOST_FRAMES + 1];
  size_t count = shstk_capture(frames, MOST_FRAMES + 1);
  _Unwind_Backtrace(add_frame, &truth);
  if (count == truth.count + 1 && memcmp(frames + 1, truth.frames, truth.count * 8) == 0)
    return;
  for (size_t i = 0; i + 1 < count || i < truth.count; i++)
    dprintf(STDERR_FILENO, "captured %18p, true %18p\n", i + 1 < count ? frames[i + 1] : NULL,
            i < truth.count ? truth.frames[i] : NULL);
  fail(file, line, "the capture is the true chain");
}

FRAME void plain_call(void (*function)(void)) {
  function();
  NO_TAIL_CALL;
}

FRAME void plain_longjmp(void *buffer) {
  longjmp(buffer, 1);
}

int status_of(void (*function)(void)) {
  pid_t child = fork();
  if (child == 0) {
    function();
    _exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child);
  return status;
}

static void *call_in_thread(void *function) {
  ((void (*)(void))function)();
  return NULL;
}

void run_in_thread(void (*function)(void)) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, call_in_thread, function) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
}

int count_mappings(void) {
  char buffer[4096];
  int lines = 0, maps = open("/proc/self/maps", O_RDONLY);
  for (ssize_t size; (size = read(maps, buffer, sizeof buffer)) > 0;)
    while (size--)
      lines += buffer[size] == '\n';
  close(maps);
  return lines;
}

int count_records(void) {
  int count = 0;
  for (struct shstk_registry *block = &shstk_registry; block; block = block->next)
    for (int i = 0; i < SHSTK_THREADS_PER_BLOCK; i++)
      count += block->threads[i].tid > 0;
  return count;
}

struct shstk_thread *own_record(void) {
  int tid = gettid();
  for (struct shstk_registry *block = &shstk_registry; block; block = block->next)
    for (int i = 0; i < SHSTK_THREADS_PER_BLOCK; i++)
      if (block->threads[i].tid == tid)
        return &block->threads[i];
  return NULL;
}

void use_alternate_stack(void *memory, size_t size) {
  stack_t stack = {.ss_sp = memory, .ss_size = size, .ss_flags = memory ? 0 : SS_DISABLE};
  CHECK(sigaltstack(&stack, NULL) == 0);
}

void handle(int number, void (*handler)(int), int flags) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
  CHECK(sigaction(number, &action, NULL) == 0);
}

#ifdef __ARM_FEATURE_BTI_DEFAULT
/* The loader enforces BTI only where the system's start-up files are fit for it. So this does, for
 * the program and the runtime, from now until those files' destructors run. The program must have
 * been linked with -z now. */
static int protect_code(struct dl_phdr_info *module, size_t size, void *extra) {
  (void)size;
  bool is_ours = !*module->dlpi_name || strstr(module->dlpi_name, "libshstk.so");
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum;
       at++) {
    uintptr_t start = module->dlpi_addr + at->p_vaddr, page = start & -getauxval(AT_PAGESZ);
    if (is_ours && at->p_type == PT_LOAD && at->p_flags & PF_X)
      CHECK(mprotect((void *)page, start + at->p_memsz - page,
                     PROT_READ | PROT_EXEC | *(int *)extra) == 0);
  }
  return 0;
}

static void end_bti(void) {
  dl_iterate_phdr(protect_code, &(int){0});
}

static void start_bti(void) {
  atexit(end_bti);
  if (getauxval(AT_HWCAP2) & HWCAP2_BTI)
    dl_iterate_phdr(protect_code, &(int){PROT_BTI});
}
#else
static void start_bti(void) {}
#endif

int main(int argc, char **argv) {
  if (argc == 3)
    CHECK(strcmp(argv[1], "--enable") == 0 && shstk_enable() == 0);
  start_bti(); /* Not before, since enabling runs the system's libgcc, which is not fit for it. */
  for (int i = 0; i < case_count; i++) {
    if (strcmp(argv[argc - 1], cases[i].name) == 0) {
      cases[i].function();
      printf("passed %s\n", hardware_is_on() ? "with hardware" : "without hardware");
      return 0;
    }
  }
  fail(__FILE__, __LINE__, "there is such a case");
}

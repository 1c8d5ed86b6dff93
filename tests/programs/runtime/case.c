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

#include "../entries.h"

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

extern const char shstk_hook_enter[] __attribute__((weak, visibility("hidden")));
extern const char shstk_hook_exit[] __attribute__((weak, visibility("hidden")));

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

static bool has_gates(const unsigned char *function) {
  for (const unsigned char *at = function; function && shstk_hook_enter; at++) {
    if (!call_target(at) && (at - function) % 256)
      continue;
    if (_Unwind_FindEnclosingFunction((void *)(at + 1)) != function)
      break;
    if (call_target(at) == shstk_hook_enter)
      return true;
  }
  return false;
}

struct truth {
  void *frames[MOST_FRAMES];
  bool
      needs_entry[MOST_FRAMES]; /* the function that returns there is instrumented, and in a call */
  uintptr_t stack_pointers[MOST_FRAMES];
  size_t count;
  bool callee_needs_entry, ends_at_signal;
};

static bool follows_hook(const unsigned char *pc) {
  const char *called = call_target(pc - BY_MACHINE(5, 4));
  return called && (called == shstk_hook_enter || called == shstk_hook_exit);
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *argument) {
  struct truth *truth = argument;
  int interrupted = 0;
  void *pc = (void *)_Unwind_GetIPInfo(frame, &interrupted);
  if (!pc || truth->count == MOST_FRAMES)
    return _URC_NORMAL_STOP;
  truth->needs_entry[truth->count] = truth->callee_needs_entry && !interrupted;
  truth->stack_pointers[truth->count] = _Unwind_GetCFA(frame);
  truth->frames[truth->count++] = pc;
  truth->ends_at_signal = interrupted;
  truth->callee_needs_entry = !interrupted && !hardware_is_on() && !follows_hook(pc) &&
                              has_gates((void *)_Unwind_GetRegionStart(frame));
  /* One of glibc's own contexts starts with a call over two bytes, and has wrong CFI there. */
  bool outermost = !interrupted && memcmp((char *)pc - 5, "\xe8\2\0\0\0\xeb", 6) == 0;
  return outermost ? _URC_NORMAL_STOP : _URC_NO_REASON;
}

/* A function that a signal has interrupted may have its entry or not. */
static bool entries_agree(const struct truth *truth) {
  const struct shstk_soft_stack *stack = shstk_soft_stack;
  const struct shstk_soft_entry *end = end_of_entries(stack);
  for (size_t i = 0; i < truth->count; i++) {
    while (end > stack->first && !SHSTK_SOFT_SLOT(end[-1].slot))
      end--;
    bool matches = end > stack->first && end[-1].return_address == (uintptr_t)truth->frames[i] &&
                   SHSTK_SOFT_SLOT(end[-1].slot) < truth->stack_pointers[i];
    if (truth->needs_entry[i] && !matches)
      return false;
    end -= matches;
  }
  return end == stack->first || truth->count == MOST_FRAMES;
}

FRAME void check_trace_at(const char *file, int line, bool with_entries) {
  struct truth truth = {0};
  void *frames[MOST_FRAMES];
  size_t count = shstk_capture(frames, MOST_FRAMES);
  _Unwind_Backtrace(add_frame, &truth);
  /* libgcc stops where a signal has struck code with no CFI, as AArch64's PLT. */
  if (truth.ends_at_signal && count > truth.count) {
    count = truth.count;
    with_entries = false;
  }
  if (count != truth.count || memcmp(frames + 1, truth.frames + 1, (count - 1) * 8) != 0) {
    for (size_t i = 1; i < count || i < truth.count; i++)
      dprintf(STDERR_FILENO, "captured %18p, true %18p\n", i < count ? frames[i] : NULL,
              i < truth.count ? truth.frames[i] : NULL);
    fail(file, line, "the capture is the true chain");
  }
  if (with_entries && !hardware_is_on() && !entries_agree(&truth)) {
    for (size_t i = 0; i < truth.count; i++)
      dprintf(STDERR_FILENO, "frame %p, under %#lx\n", truth.frames[i], truth.stack_pointers[i]);
    for (const struct shstk_soft_entry *at = end_of_entries(shstk_soft_stack);
         at-- > shstk_soft_stack->first;)
      dprintf(STDERR_FILENO, "entry %#lx, at %#lx\n", at->return_address, at->slot);
    fail(file, line, "the entries are those of the live instrumented calls");
  }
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

/* No part of the project: a library to preload into any program. At allocations, it compares a
 * capture with libgcc's unwinder, and the shadow stack too. The functions of the modules under
 * $AUDIT_FOLDER must have recorded their return addresses, and nothing else may be there.
 *
 * A difference ends the process with status 99. At exit, the number of traces that had such a
 * function is appended to the file $AUDIT_LOG. */
#include <dlfcn.h>
#include <link.h>
#include <shstk.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <unwind.h>

#include "entries.h"

/* The first allocations are all audited, and then a sample. */
enum {
  MAX_FRAMES = 256,
  FIRST_ALLOCATIONS = 5000,
  SAMPLING_PERIOD = 61
};

struct trace {
  size_t count;
  void *frames[MAX_FRAMES];
};

struct truth {
  struct trace whole, recorded;
  bool callee_is_instrumented;
};

void *__libc_malloc(size_t size);
void *__libc_realloc(void *ptr, size_t size);

static const char *folder, *log_path;
static atomic_ulong allocations, agreed;
static __thread bool auditing __attribute__((tls_model("initial-exec")));

static bool is_instrumented(void *code) {
  struct dl_find_object object;
  if (_dl_find_object(code, &object) != 0)
    return false;
  const char *path = object.dlfo_link_map->l_name;
  return strncmp(*path ? path : (const char *)getauxval(AT_EXECFN), folder, strlen(folder)) == 0;
}

static _Unwind_Reason_Code expect_frame(struct _Unwind_Context *context, void *argument) {
  struct truth *truth = argument;
  char *address = (char *)_Unwind_GetIP(context);
  if (!address || truth->whole.count == MAX_FRAMES)
    return _URC_END_OF_STACK;
  truth->whole.frames[truth->whole.count++] = address;
  if (truth->callee_is_instrumented)
    truth->recorded.frames[truth->recorded.count++] = address;
  truth->callee_is_instrumented = is_instrumented(address - 1);
  return _URC_NO_REASON;
}

static void log_frames(const char *heading, void *const *frames, size_t count) {
  struct shstk_log_options options = {.size = sizeof options,
                                      .max_frames = MAX_FRAMES,
                                      .heading = heading,
                                      .frames = frames,
                                      .frame_count = count};
  shstk_log_trace(STDERR_FILENO, &options);
}

static void require_equal(const char *heading, const struct trace *found,
                          const struct trace *expected) {
  if (found->count == expected->count &&
      !memcmp(found->frames, expected->frames, found->count * sizeof *found->frames))
    return;
  log_frames(heading, found->frames, found->count);
  log_frames("audit: the unwinder expects", expected->frames, expected->count);
  _exit(99);
}

static void compare(void) {
  const struct shstk_soft_stack *stack = shstk_soft_stack;
  struct truth truth = {0};
  struct trace captured, entries = {0};
  _Unwind_Backtrace(expect_frame, &truth);
  if (stack) {
    captured.count = shstk_capture(captured.frames, MAX_FRAMES);
    captured.frames[0] = truth.whole.frames[0]; /* Each lies in this function. */
    require_equal("audit: the capture has", &captured, &truth.whole);
    const struct shstk_soft_entry *end = end_of_entries(stack);
    size_t most = truth.whole.count < MAX_FRAMES ? MAX_FRAMES : truth.recorded.count;
    while (end > stack->first && entries.count < most)
      entries.frames[entries.count++] = (void *)(--end)->return_address;
  }
  require_equal("audit: the shadow stack has", &entries, &truth.recorded);
  agreed += entries.count > 0;
}

static void audit(void) {
  if (!folder || auditing)
    return;
  auditing = true;
  unsigned long number = allocations++;
  if (number < FIRST_ALLOCATIONS || number % SAMPLING_PERIOD == 0)
    compare();
  auditing = false;
}

void *malloc(size_t size) {
  audit();
  return __libc_malloc(size);
}

void *realloc(void *ptr, size_t size) {
  audit();
  return __libc_realloc(ptr, size);
}

/* The settings are copied, since a program that sets its title overwrites the environment. */
__attribute__((constructor)) static void start(void) {
  log_path = strdup(getenv("AUDIT_LOG"));
  folder = strdup(getenv("AUDIT_FOLDER"));
}

__attribute__((destructor)) static void finish(void) {
  auditing = true;
  FILE *log = fopen(log_path, "a");
  if (log) {
    fprintf(log, "%lu\n", (unsigned long)agreed);
    fclose(log);
  }
}

/* No part of the project: a library to preload into any program. At allocations, it compares the
 * shadow stack with libgcc's unwinder. The functions of the modules under $AUDIT_FOLDER must have
 * recorded their return addresses, and nothing else may be there.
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

/* The first allocations are all audited, and then a sample. */
enum {
  MAX_FRAMES = 256,
  FIRST_ALLOCATIONS = 5000,
  SAMPLING_PERIOD = 61
};

struct trace {
  size_t count;
  void *frames[MAX_FRAMES];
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
  struct trace *trace = argument;
  char *address = (char *)_Unwind_GetIP(context);
  if (!address || trace->count == MAX_FRAMES)
    return _URC_END_OF_STACK;
  if (trace->callee_is_instrumented)
    trace->frames[trace->count++] = address;
  trace->callee_is_instrumented = is_instrumented(address - 1);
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

static void compare(void) {
  void *captured[1 + MAX_FRAMES];
  void **recorded = captured + 1; /* the first lies in this function */
  size_t count = shstk_capture(captured, 1 + MAX_FRAMES);
  count -= count > 0;
  struct trace expected = {0};
  _Unwind_Backtrace(expect_frame, &expected);
  if (count != expected.count || memcmp(recorded, expected.frames, count * sizeof *recorded) != 0) {
    log_frames("audit: the shadow stack has", recorded, count);
    log_frames("audit: the unwinder expects", expected.frames, expected.count);
    _exit(99);
  }
  agreed += count > 0;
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

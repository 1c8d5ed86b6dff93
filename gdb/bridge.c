// The trace engine, as functions that ctypes can call. shstk/engine.py is the only caller, and is
// installed with this library, so this is no public interface.
#include "coredump/check/hints.h"
#include "coredump/report/report.h"
#include "coredump/target/core.h"
#include "coredump/target/hold.h"
#include "coredump/target/proc.h"
#include "symbolize/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

// Open files and their indexes, which are worth keeping from one command to the next.
struct files {
  struct symbolizer *symbolizer;
  struct warnings warnings;
};

struct session {
  struct files *files;
  struct analysis *analysis;
  struct target *target;
  struct warnings warnings;
  char *executable;
  char *text;
};

enum text_kind {
  TEXT_REPORT,
  TEXT_JSON,
  TEXT_REFUSAL,
  TEXT_OVERWRITTEN,
  TEXT_WARNINGS,
};

// GDB runs Python on one thread.
static struct error last_error;

EXPORTED const char *bridge_error(void) {
  return last_error.message;
}

EXPORTED void bridge_close_files(struct files *files) {
  symbolizer_close(files->symbolizer);
  warnings_free(&files->warnings);
  free(files);
}

// `native_pid` is 0 unless the inferior is a process on this machine.
EXPORTED struct files *bridge_open_files(const char *sysroot, const char *const *debug_dirs,
                                         size_t debug_dir_count, int native_pid) {
  struct files *files = calloc(1, sizeof *files);
  if (!files) {
    (void)error_no_memory(&last_error);
    return NULL;
  }
  struct proc_path root;
  if (!sysroot && native_pid && proc_find_root(native_pid, &root))
    sysroot = root.text;
  files->symbolizer = symbolizer_open(
      &(struct sym_options){sysroot, debug_dirs, debug_dir_count, &files->warnings, &gdb_remedies},
      &last_error);
  if (files->symbolizer)
    return files;
  free(files);
  return NULL;
}

EXPORTED void bridge_close(struct session *session) {
  analysis_close(session->analysis);
  warnings_free(&session->warnings);
  free(session->executable);
  free(session->text);
  free(session);
}

EXPORTED struct session *bridge_open(struct files *files, const char *executable, int32_t thread,
                                     bool compare) {
  struct session *session = calloc(1, sizeof *session);
  if (!session) {
    (void)error_no_memory(&last_error);
    return NULL;
  }
  session->files = files;
  session->executable = executable ? strdup(executable) : NULL;
  session->analysis = analysis_open((struct analysis_options){thread, compare}, files->symbolizer,
                                    &session->warnings, &last_error);
  if (!session->analysis) {
    bridge_close(session);
    return NULL;
  }
  session->target = session->analysis->engine.target;
  session->target->executable = session->executable;
  target_set_machine(session->target, EM_X86_64, &last_error);
  return session;
}

// GDB would show what a core lacks as zeros, and before version 17 passes over the pointer's note.
EXPORTED bool bridge_read_core(struct session *session, const char *path) {
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0)
    return error_set(&last_error, ERROR_SYSTEM, "cannot open the core again: %s; put it back",
                     strerror(errno));
  struct input *input = input_open(fd, NULL, NULL, &last_error);
  return input && core_open(session->target, input, &last_error);
}

EXPORTED void bridge_set_memory(struct session *session,
                                size_t (*read)(void *, uint64_t, void *, size_t)) {
  session->target->memory.read = read;
}

EXPORTED bool bridge_read_native_layout(struct session *session, int tid) {
  proc_read_identity(tid, session->target);
  return proc_read_maps(tid, session->target, &last_error);
}

EXPORTED bool bridge_set_remote_layout(struct session *session, char *maps,
                                       const uint64_t *auxiliary_vector, size_t word_count) {
  target_set_landmarks(session->target, auxiliary_vector, word_count * WORD_BYTES);
  FILE *file = fmemopen(maps, strlen(maps), "r");
  return file ? proc_parse_maps(file, session->target, &last_error) : error_no_memory(&last_error);
}

// For a native thread, GDB is the tracer, so the kernel will give the pointer to this code too.
EXPORTED bool bridge_add_thread(struct session *session, int32_t tid,
                                const struct registers *registers, uint64_t thread_pointer,
                                uint64_t shadow_pointer, bool is_native) {
  struct thread *thread = target_add_thread(session->target, tid, &last_error);
  if (!thread)
    return false;
  thread->registers = *registers;
  thread->thread_pointer = thread_pointer;
  thread->shadow_pointer = shadow_pointer;
  thread->pointer_state = shadow_pointer ? POINTER_KNOWN : POINTER_UNKNOWN;
  if (is_native && !shadow_pointer)
    hold_read_shadow_pointer(thread);
  return true;
}

EXPORTED void bridge_set_signal(struct session *session, int number, int code, uint64_t address) {
  session->target->signal = (struct crash_signal){number, true, code, address};
}

// `find_file` gives the file in which GDB found an address, or NULL.
EXPORTED bool bridge_collect(struct session *session, const char *(*find_file)(uint64_t)) {
  for (size_t i = 0; i < session->target->mapping_count; i++) {
    struct mapping *mapping = &session->target->mappings[i];
    const char *path = find_file(mapping->range.start + range_size(mapping->range) / 2);
    if (path && !mapping_set_local_path(mapping, path, &last_error))
      return false;
  }
  return analysis_collect(session->analysis, &last_error);
}

EXPORTED bool bridge_may_have_refusal(const struct session *session) {
  return analysis_may_have_refusal(session->analysis);
}

EXPORTED bool bridge_finish(struct session *session) {
  if (!analysis_finish(session->analysis, &last_error))
    return false;
  for (size_t i = 0; i < session->files->warnings.count; i++)
    warnings_add(&session->warnings, "%s", session->files->warnings.messages[i]);
  return true;
}

// Escaped, and valid UTF-8. It lasts until the next call.
EXPORTED const char *bridge_text(struct session *session, enum text_kind kind,
                                 const struct report_options *options) {
  size_t size;
  free(session->text);
  session->text = NULL;
  FILE *out = open_memstream(&session->text, &size);
  if (!out) {
    (void)error_no_memory(&last_error);
    return NULL;
  }
  switch (kind) {
  case TEXT_REPORT:
    report_text(out, session->analysis, options);
    break;
  case TEXT_JSON:
    report_json(out, session->analysis, options);
    break;
  case TEXT_REFUSAL:
    report_refusal(out, session->analysis);
    break;
  case TEXT_OVERWRITTEN:
    report_overwritten_frames(out, session->analysis);
    break;
  case TEXT_WARNINGS:
    for (size_t i = 0; i < session->warnings.count; i++) {
      text_write_escaped(out, session->warnings.messages[i]);
      fputc('\n', out);
    }
  }
  return fclose(out) == 0 || error_no_memory(&last_error) ? session->text : NULL;
}

EXPORTED bool bridge_frame(struct session *session, size_t index, struct hint *out) {
  const struct trace *trace = &session->analysis->traces[0];
  if (index < trace->frames.count)
    *out = hint_for_frame(trace, index);
  return index < trace->frames.count;
}

EXPORTED bool bridge_hook_frame(struct session *session, size_t index, struct hint *out) {
  return hint_for_hook(&session->analysis->engine, &session->analysis->traces[0], index, out);
}

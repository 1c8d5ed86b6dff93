// The four ways to open a snapshot: a core or minidump, a stream, a process, and a caller's
// callbacks.
#include "coredump/library/boundary.h"
#include "coredump/library/snapshot.h"
#include "coredump/target/core_copy.h"
#include "coredump/target/live.h"
#include "coredump/target/minidump/minidump.h"
#include "coredump/target/proc.h"
#include "coredump/target/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

// Takes over the descriptor.
static bool read_core(struct shstk_snapshot *snapshot, int descriptor, struct error *error) {
  struct input *input =
      input_open(descriptor, snapshot->options.progress, snapshot->options.context, error);
  if (!input)
    return false;
  struct target *target = snapshot->analysis->engine.target;
  if (minidump_is_in(input))
    return minidump_open(target, input, &snapshot->file, error) &&
           snapshot_collect(snapshot, error);
  const struct core *core = core_open(target, input, error);
  if (!core)
    return false;
  input->progress = NULL; // a repair reads the core again, after the caller's context may be gone
  snapshot->file = core_as_dump_file(core);
  return snapshot_collect(snapshot, error);
}

static bool fill_from_path(struct shstk_snapshot *snapshot, const void *path, struct error *error) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return error_set(error, errno == ENOENT ? ERROR_ABSENT : ERROR_SYSTEM,
                     "cannot open it: %m; check the path and its permissions");
  return read_core(snapshot, descriptor, error);
}

struct shstk_snapshot *shstk_snapshot_open_core(struct shstk_reader *reader, const char *path,
                                                const struct shstk_snapshot_options *options,
                                                struct shstk_error *error) {
  return snapshot_open(reader, 0, fill_from_path, path, options, error);
}

static bool fill_from_stream(struct shstk_snapshot *snapshot, const void *descriptor,
                             struct error *error) {
  int copy = fcntl(*(const int *)descriptor, F_DUPFD_CLOEXEC, 0);
  return copy < 0 ? error_set(error, ERROR_SYSTEM, "cannot read it: %m")
                  : read_core(snapshot, copy, error);
}

struct shstk_snapshot *shstk_snapshot_open_stream(struct shstk_reader *reader, int descriptor,
                                                  const struct shstk_snapshot_options *options,
                                                  struct shstk_error *error) {
  return snapshot_open(reader, 0, fill_from_stream, &descriptor, options, error);
}

static bool collect_while_held(void *snapshot, struct error *error) {
  return snapshot_collect(snapshot, error);
}

static bool fill_from_process(struct shstk_snapshot *snapshot, const void *pid,
                              struct error *error) {
  return live_open(snapshot->analysis->engine.target, *(const int32_t *)pid, collect_while_held,
                   snapshot, error);
}

struct shstk_snapshot *shstk_snapshot_open_process(struct shstk_reader *reader, int32_t pid,
                                                   const struct shstk_snapshot_options *options,
                                                   struct shstk_error *error) {
  return snapshot_open(reader, pid, fill_from_process, &pid, options, error);
}

const char *shstk_register_name(uint16_t machine, size_t index) {
  const struct arch *arch = arch_for_machine(machine);
  return arch ? thread_register_name(arch, index) : NULL;
}

static bool read_layout(struct target *target, const struct shstk_target *given,
                        struct error *error) {
  if (!given->maps) {
    proc_read_identity(given->threads[0], target);
    return proc_read_maps(given->threads[0], target, error);
  }
  target_set_landmarks(target, given->auxiliary_vector,
                       given->auxiliary_vector_words * sizeof *given->auxiliary_vector);
  FILE *file = fmemopen((char *)given->maps, strlen(given->maps), "r");
  return file ? proc_parse_maps(file, target, error) : error_no_memory(error);
}

static bool add_thread(struct target *target, const struct shstk_target *given, size_t index,
                       struct error *error) {
  int32_t tid = given->threads[index];
  struct thread *thread = target_add_thread(target, tid, error);
  if (!thread)
    return false;
  if (given->thread_names && given->thread_names[index])
    snprintf(thread->name.text, sizeof thread->name.text, "%s", given->thread_names[index]);
  const char *name;
  uint64_t value;
  for (size_t i = 0; (name = shstk_register_name(given->machine, i)); i++)
    if (given->read_register(given->context, tid, name, &value))
      thread_set_register(target->arch, thread, i, value);
  // A debugger may give 0 for a pointer that it cannot read. Where the caller is the tracer, the
  // kernel gives the pointer to this code too.
  if (!thread->shadow_pointer)
    thread->pointer_state = POINTER_UNKNOWN;
  if (!thread->shadow_pointer && !given->maps)
    tracee_read_shadow_pointer(thread);
  return true;
}

static bool fill_from_callbacks(struct shstk_snapshot *snapshot, const void *input,
                                struct error *error) {
  const struct shstk_target *given = input;
  struct target *target = snapshot->analysis->engine.target;
  if (!given->read_memory || !given->read_register || !given->thread_count)
    return error_set(error, ERROR_USAGE, "a target needs read_memory, read_register and a thread");
  target->memory = (struct target_memory){.read = given->read_memory, .context = given->context};
  if (given->signal)
    target->signal =
        (struct crash_signal){given->signal, true, given->signal_code, given->fault_address};
  if (!target_set_machine(target, given->machine, error) || !read_layout(target, given, error))
    return false;
  for (size_t i = 0; i < given->thread_count; i++)
    if (!add_thread(target, given, i, error))
      return false;
  return snapshot_collect(snapshot, error);
}

struct shstk_snapshot *shstk_snapshot_open_target(struct shstk_reader *reader,
                                                  const struct shstk_target *target,
                                                  const struct shstk_snapshot_options *options,
                                                  struct shstk_error *public_error) {
  struct error error;
  struct shstk_target given;
  if (!SIZED_TAKE(&given, target, &error)) {
    error_publish(&error, public_error);
    return NULL;
  }
  pid_t local_tid = !given.maps && given.thread_count ? given.threads[0] : 0;
  return snapshot_open(reader, local_tid, fill_from_callbacks, &given, options, public_error);
}

// A minidump's threads: their registers, stacks and names, and the signal that stopped one.
#include "common/array.h"
#include "coredump/target/minidump/parts.h"

#include <signal.h>
#include <stdlib.h>

enum {
  LAST_SIGNAL = 64,
  HAS_GENERAL_REGISTERS = 2, // among a context's flags
  CODE_OF_LLDB = 0x4c4c4442, // "LLDB", from release 20
};

static bool read_context(struct minidump *dump, const struct arch *arch,
                         struct md_location location, struct registers *registers) {
  const struct minidump_context *layout = &arch->minidump;
  struct span bytes = minidump_bytes(&dump->file, location);
  struct span at_flags = span_from(bytes, layout->flags_offset);
  uint64_t flags = span_integer(&at_flags, sizeof(uint32_t));
  if (bytes.size < layout->size || !(flags & layout->flags) || !(flags & HAS_GENERAL_REGISTERS))
    return false;
  registers_load(registers, arch->abi.count, bytes.bytes, layout->offsets);
  return true;
}

// A dump that was asked for has a number that no signal has. LLDB records whatever stopped the
// program, a breakpoint too, and gives the program counter where the others give a code and an
// address.
static struct crash_signal read_signal(const struct md_exception *exception,
                                       const struct thread *thread) {
  int number = exception->signal;
  bool is_of_lldb =
      exception->code == CODE_OF_LLDB ||
      (!exception->code && exception->address == thread->registers.value[REGISTER_PC]);
  if (number < 0 || number > LAST_SIGNAL || number == SIGSTOP ||
      (is_of_lldb && (number == SIGTRAP || number == SIGINT)))
    return (struct crash_signal){0};
  return is_of_lldb ? (struct crash_signal){.number = number}
                    : (struct crash_signal){number, true, exception->code, exception->address};
}

// The list has the registers with which a thread waited in the crash handler, if the writer was
// another process. Those at the crash are in the exception.
static bool add_thread(struct minidump *dump, struct target *target, const struct md_thread *item,
                       const struct md_exception *exception, struct error *error) {
  struct thread *thread = target_add_thread(target, item->tid, error);
  if (!thread)
    return false;
  thread->thread_pointer = item->thread_pointer;
  struct md_location context = exception ? exception->context : item->context;
  bool is_known = read_context(dump, target->arch, context, &thread->registers);
  if (exception && !is_known) {
    warnings_add(target->warnings,
                 "the minidump lacks the registers at the crash, so thread %d may be shown in its "
                 "crash handler; get a fresh copy",
                 item->tid);
    read_context(dump, target->arch, context = item->context, &thread->registers);
  }
  if (exception) {
    target->signal = read_signal(exception, thread);
    target->signal.has_code &= is_known;
  }
  return (ARRAY_PUSH(dump->contexts, dump->context_count, context.offset) ||
          error_no_memory(error)) &&
         minidump_add_stack(dump, item->stack, error);
}

static bool add_crashed_thread(struct minidump *dump, struct target *target, struct span items,
                               struct error *error) {
  struct span stream = minidump_stream(&dump->file, STREAM_EXCEPTION);
  struct md_exception exception;
  if (!SPAN_READ(&stream, &exception))
    return true;
  struct md_thread item;
  while (SPAN_READ(&items, &item))
    if (item.tid == exception.tid)
      return add_thread(dump, target, &item, &exception, error);
  return !exception.context.size ||
         add_thread(dump, target, &(struct md_thread){.tid = exception.tid}, &exception, error);
}

static int compare_names(const void *left, const void *right) {
  const struct md_thread_name *a = left, *b = right;
  return (a->tid > b->tid) - (a->tid < b->tid);
}

static bool read_names(struct minidump *dump, struct target *target, struct error *error) {
  struct span items;
  if (!minidump_list(minidump_stream(&dump->file, STREAM_THREAD_NAMES),
                     sizeof(struct md_thread_name), MAX_THREADS, "threads", &items, error))
    return false;
  if (!items.size)
    return true;
  AUTO_FREE struct md_thread_name *names = malloc(items.size);
  if (!names)
    return error_no_memory(error);
  size_t count = items.size / sizeof *names;
  qsort(memcpy(names, items.bytes, items.size), count, sizeof *names, compare_names);
  ARRAY_FOR_EACH (thread, target->threads, target->thread_count) {
    const struct md_thread_name key = {.tid = thread->tid};
    const struct md_thread_name *found = bsearch(&key, names, count, sizeof key, compare_names);
    if (found)
      minidump_string(&dump->file, found->name, thread->name.text, sizeof thread->name.text);
  }
  return true;
}

bool minidump_read_threads(struct minidump *dump, struct target *target, struct error *error) {
  struct span items;
  struct md_thread item;
  if (!minidump_list(minidump_stream(&dump->file, STREAM_THREADS), sizeof item, MAX_THREADS,
                     "threads", &items, error) ||
      !add_crashed_thread(dump, target, items, error))
    return false;
  if (!items.size)
    target->doubt = dump->file.is_cut ? REASON_NOTES_TRUNCATED : REASON_NOTES_CORRUPT;
  bool has_crashed_thread = target->thread_count;
  while (SPAN_READ(&items, &item))
    if (!(has_crashed_thread && item.tid == target->threads[0].tid) &&
        !add_thread(dump, target, &item, NULL, error))
      return false;
  if (target->thread_count)
    return read_names(dump, target, error);
  return dump->file.is_cut
             ? error_set(error, ERROR_TRUNCATED,
                         "it is a minidump that is truncated before its threads; get a whole copy")
             : error_set(error, ERROR_CORRUPT,
                         "its list of threads is corrupt or missing; get a fresh copy");
}

#include "coredump/target/core_notes.h"

#include "coredump/target/elf_notes.h"
#include "coredump/target/registry_layout.h"
#include "coredump/target/x86.h"
#include "symbolize/base/array.h"

#include <signal.h>
#include <string.h>
#include <sys/procfs.h>

static bool read_thread(struct core_notes *notes, struct target *target, const struct note *note,
                        uint64_t file_offset, struct error *error) {
  struct elf_prstatus status;
  notes->thread_open = note->size >= sizeof status;
  if (!notes->thread_open) {
    target->doubt = REASON_THREAD_NOTE_CORRUPT;
    warnings_add(
        target->warnings,
        "a thread's note is corrupt, so that thread is missing; get a fresh copy of the core");
    return true;
  }
  memcpy(&status, note->data, sizeof status);
  struct thread *thread = target_add_thread(target, status.pr_pid, error);
  if (!thread)
    return false;
  uint64_t *offset = ARRAY_APPEND(notes->register_offsets, notes->register_offset_count);
  if (!offset)
    return error_no_memory(error);
  *offset = file_offset + note->offset + offsetof(struct elf_prstatus, pr_reg);

  struct user_regs_struct registers;
  memcpy(&registers, status.pr_reg, sizeof registers);
  x86_set_registers(thread, &registers);
  if (target->thread_count == 1 && !target->signal.number)
    target->signal.number = status.pr_cursig;
  return true;
}

static void read_shadow_pointer(const struct core_notes *notes, struct target *target,
                                const struct note *note) {
  if (!notes->thread_open || note->size < WORD_BYTES) {
    warnings_add(target->warnings, "a shadow stack pointer's note is corrupt and is ignored; get a "
                                   "fresh copy of the core");
    return;
  }
  struct thread *thread = &target->threads[target->thread_count - 1];
  memcpy(&thread->shadow_pointer, note->data, WORD_BYTES);
  // No shadow stack ends at address zero, so that says that the thread has none.
  thread->pointer_state = thread->shadow_pointer ? POINTER_KNOWN : POINTER_OFF;
}

static void read_signal(struct target *target, const struct note *note) {
  siginfo_t info;
  if (target->thread_count > 1 || note->size < sizeof info)
    return; // gcore writes one for every thread
  memcpy(&info, note->data, sizeof info);
  if (!target->signal.number || target->signal.number == info.si_signo)
    target->signal =
        (struct crash_signal){info.si_signo, true, info.si_code, (uintptr_t)info.si_addr};
}

static void read_command(struct target *target, const struct note *note) {
  struct elf_prpsinfo info;
  _Static_assert(sizeof info.pr_psargs < sizeof target->command, "room for the terminator");
  if (note->size < sizeof info)
    return;
  memcpy(&info, note->data, sizeof info);
  target->process_id = info.pr_pid;
  size_t length = strnlen(info.pr_psargs, sizeof info.pr_psargs);
  while (length && info.pr_psargs[length - 1] == ' ')
    length--;
  *(char *)mempcpy(target->command, info.pr_psargs, length) = '\0';
}

// NT_FILE: a header, a row for each mapping, then a path for each.
static bool read_files(struct target *target, const struct note *note, struct error *error) {
  struct {
    uint64_t count, page_size;
  } header;
  struct {
    struct range range;
    uint64_t page_offset;
  } row;
  if (note->size < sizeof header)
    return error_set(error, ERROR_CORRUPT, "it has no header");
  memcpy(&header, note->data, sizeof header);
  if (header.count > (note->size - sizeof header) / sizeof row)
    return error_set(error, ERROR_CORRUPT, "its count does not fit its size");
  if (!header.page_size || (header.page_size & (header.page_size - 1)))
    return error_set(error, ERROR_CORRUPT, "its page size is no power of two");

  const uint8_t *rows = note->data + sizeof header, *end = note->data + note->size;
  const uint8_t *path = rows + header.count * sizeof row;
  for (size_t i = 0; i < header.count; i++) {
    memcpy(&row, rows + i * sizeof row, sizeof row);
    const uint8_t *path_end = memchr(path, '\0', (size_t)(end - path));
    if (!path_end || path_end == path)
      return error_set(error, ERROR_CORRUPT, "a path is missing");
    if (row.range.start >= row.range.end || row.page_offset > UINT64_MAX / header.page_size)
      return error_set(error, ERROR_CORRUPT, "a mapping's bounds are impossible");
    if (!target_add_mapping(target, row.range, row.page_offset * header.page_size,
                            (const char *)path, error))
      return false;
    path = path_end + 1;
  }
  // With too small a count, the rows left over would have been taken for paths.
  if (!bytes_are_zero(path, (size_t)(end - path)))
    return error_set(error, ERROR_CORRUPT, "its count does not fit its paths");
  return true;
}

static void try_files(struct core_notes *notes, struct target *target, const struct note *note) {
  struct error problem;
  if (notes->has_files)
    return;
  notes->has_files = true;
  if (read_files(target, note, &problem))
    return;
  target_forget_mappings(target);
  warnings_add(target->warnings,
               "the core's list of mapped files (NT_FILE) is corrupt: %s; addresses in libraries "
               "have no names, so get a fresh copy",
               problem.message);
}

static bool read_note(struct core_notes *notes, struct target *target, const struct note *note,
                      uint64_t file_offset, struct error *error) {
  if (note_is(note, "CORE", NT_PRSTATUS))
    return read_thread(notes, target, note, file_offset, error);
  if (note_is(note, "LINUX", NOTE_SHADOW_POINTER))
    read_shadow_pointer(notes, target, note);
  else if (note_is(note, "CORE", NT_SIGINFO))
    read_signal(target, note);
  else if (note_is(note, "CORE", NT_PRPSINFO))
    read_command(target, note);
  else if (note_is(note, "CORE", NT_AUXV))
    target_set_landmarks(target, note->data, note->size);
  else if (note_is(note, "CORE", NT_FILE))
    try_files(notes, target, note);
  else if (strcmp(note->owner, "GDB") == 0)
    notes->written_by_gdb = true;
  else if (note_is(note, SHSTK_NOTE_OWNER, NOTE_REPAIRS))
    target->repaired = true;
  return true;
}

bool core_notes_read(struct core_notes *notes, struct target *target, const void *bytes,
                     size_t size, uint64_t file_offset, struct error *error) {
  struct note_reader reader;
  if (!notes_open(&reader, bytes, size, 4))
    return error_no_memory(error);
  bool fine = true;
  for (struct note note; fine && notes_next(&reader, &note);)
    fine = read_note(notes, target, &note, file_offset, error);
  size_t left = size - reader.offset;
  if (fine && !target->doubt && !bytes_are_zero((const char *)bytes + reader.offset, left)) {
    target->doubt = REASON_NOTES_CORRUPT;
    warnings_add(
        target->warnings,
        "the core's notes are corrupt, so threads may be missing; get a fresh copy of the core");
  }
  notes_close(&reader);
  return fine;
}

void core_notes_finish(const struct core_notes *notes, struct target *target) {
  if (!notes->has_files && !target->doubt)
    warnings_add(
        target->warnings,
        "the core has no list of mapped files (NT_FILE), so addresses in libraries have no "
        "names; the kernel leaves out one larger than kernel.core_file_note_size_limit");

  if (target->repaired)
    warnings_add(target->warnings,
                 "this core is a repaired copy; check the original to see the damage");

  // gcore records whatever stopped the program, a breakpoint too.
  int number = target->signal.number;
  if (number == SIGSTOP || (notes->written_by_gdb && (number == SIGTRAP || number == SIGINT)))
    target->signal = (struct crash_signal){0};

  // A writer that knows of the pointer saves it for every thread that has one.
  bool writer_knows = false;
  for (size_t i = 0; i < target->thread_count; i++)
    writer_knows |= target->threads[i].pointer_state != POINTER_UNKNOWN;
  for (size_t i = 0; i < target->thread_count; i++)
    if (writer_knows && !target->doubt && target->threads[i].pointer_state == POINTER_UNKNOWN)
      target->threads[i].pointer_state = POINTER_OFF;
}

#include "coredump/target/core_notes.h"

#include "common/array.h"
#include "coredump/target/core_headers.h"
#include "coredump/target/registry_layout.h"
#include "symbolize/elf/notes.h"

#include <signal.h>
#include <string.h>

// The notes that all of Linux's 64-bit architectures lay out alike. The host's own structs would do
// only for its own cores.

// NT_PRSTATUS. The general registers follow it, and then one more word.
struct status_note {
  int32_t signal_info[3];
  int16_t signal, padding;
  uint64_t pending_signals, blocked_signals;
  int32_t tid, parent, group, session;
  uint64_t times[8];
};

// NT_PRPSINFO
struct process_note {
  uint64_t state, flags;
  uint32_t uid, gid;
  int32_t pid, parent, group, session;
  char name[16], arguments[80];
};

// NT_SIGINFO
struct signal_note {
  int32_t number, error_number, code, padding;
  uint64_t address, rest[13];
};

static bool read_thread(struct core_notes *notes, struct target *target, const struct note *note,
                        uint64_t file_offset, struct error *error) {
  const struct arch *arch = target->arch;
  struct status_note status;
  notes->thread_open = note->size >= sizeof status + arch->regset_size + WORD_BYTES;
  if (!notes->thread_open) {
    target->doubt = REASON_THREAD_NOTE_CORRUPT;
    warnings_add(
        target->warnings,
        "a thread's note is corrupt, so that thread is missing; get a fresh copy of the core");
    return true;
  }
  memcpy(&status, note->data, sizeof status);
  struct thread *thread = target_add_thread(target, status.tid, error);
  if (!thread)
    return false;
  uint64_t *offset = ARRAY_APPEND(notes->register_offsets, notes->register_offset_count);
  if (!offset)
    return error_no_memory(error);
  *offset = file_offset + note->offset + sizeof status;

  thread_read_regset(arch, thread, NT_PRSTATUS, note->data + sizeof status, arch->regset_size);
  if (target->thread_count == 1 && !target->signal.number)
    target->signal.number = status.signal;
  return true;
}

// Such a note belongs to the thread before it.
static void read_regset(const struct core_notes *notes, struct target *target,
                        const struct note *note) {
  if (note->type == NT_PRSTATUS)
    return; // only the one whose owner is "CORE" counts
  bool is_sound = notes->thread_open &&
                  thread_read_regset(target->arch, &target->threads[target->thread_count - 1],
                                     note->type, note->data, note->size);
  if (!is_sound && note->type == target->arch->shadow_pointer.regset)
    warnings_add(target->warnings, "a shadow stack pointer's note is corrupt and is ignored; get a "
                                   "fresh copy of the core");
}

static void read_signal(struct target *target, const struct note *note) {
  struct signal_note info;
  if (target->thread_count > 1 || note->size < sizeof info)
    return; // gcore writes one for every thread
  memcpy(&info, note->data, sizeof info);
  if (!target->signal.number || target->signal.number == info.number)
    target->signal = (struct crash_signal){info.number, true, info.code, info.address};
}

static void read_command(struct core_notes *notes, struct target *target, const struct note *note) {
  struct process_note info;
  _Static_assert(sizeof info.arguments < sizeof target->command, "room for the terminator");
  if (note->size < sizeof info)
    return;
  memcpy(&info, note->data, sizeof info);
  target->process_id = info.pid;
  target->owner = info.uid;
  memcpy(notes->first_name.text, info.name, sizeof info.name);
  size_t length = strnlen(info.arguments, sizeof info.arguments);
  while (length && info.arguments[length - 1] == ' ')
    length--;
  *(char *)mempcpy(target->command, info.arguments, length) = '\0';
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
  target_set_page_size(target, header.page_size); // GDB's gcore gives 1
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
               "the core's list of mapped files (NT_FILE) is corrupt: %s; the loader's list is "
               "used instead, so get a fresh copy if names are missing",
               problem.message);
}

// NetBSD and OpenBSD leave the ELF header's field for the system blank, but sign their notes.
static const char *other_system(const struct note *note) {
  if (strcmp(note->owner, "NetBSD-CORE") == 0)
    return "NetBSD";
  return strcmp(note->owner, "FreeBSD") == 0 || strcmp(note->owner, "OpenBSD") == 0 ? note->owner
                                                                                    : NULL;
}

static bool read_note(struct core_notes *notes, struct target *target, const struct note *note,
                      uint64_t file_offset, struct error *error) {
  if (other_system(note))
    return core_refuse_system(other_system(note), error);
  if (note_is(note, "CORE", NT_PRSTATUS))
    return read_thread(notes, target, note, file_offset, error);
  if (strcmp(note->owner, "LINUX") == 0)
    read_regset(notes, target, note);
  else if (note_is(note, "CORE", NT_SIGINFO))
    read_signal(target, note);
  else if (note_is(note, "CORE", NT_PRPSINFO))
    read_command(notes, target, note);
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
  if (!notes_open(&reader, bytes, size))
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
  if (target->repaired)
    warnings_add(target->warnings,
                 "this core is a repaired copy; check the original to see the damage");

  // gcore records whatever stopped the program, a breakpoint too.
  int number = target->signal.number;
  if (number == SIGSTOP || (notes->written_by_gdb && (number == SIGTRAP || number == SIGINT)))
    target->signal = (struct crash_signal){0};

  // A core has only the first thread's name, and gcore puts the program's there.
  ARRAY_FOR_EACH (thread, target->threads, target->thread_count)
    if (thread->tid == target->process_id && !notes->written_by_gdb)
      thread->name = notes->first_name;

  // A writer that knows of the pointer saves it for every thread that has one.
  bool writer_knows = false;
  for (size_t i = 0; i < target->thread_count; i++)
    writer_knows |= target->threads[i].pointer_state != POINTER_UNKNOWN;
  for (size_t i = 0; i < target->thread_count; i++)
    if (writer_knows && !target->doubt && target->threads[i].pointer_state == POINTER_UNKNOWN)
      target->threads[i].pointer_state = POINTER_OFF;
}

// A core's notes: its threads, the signal, and the files that were mapped.
#ifndef COREDUMP_TARGET_CORE_NOTES_H
#define COREDUMP_TARGET_CORE_NOTES_H

#include "coredump/target/target.h"

enum {
  // The type of the note that lists a copy's repairs: "RPAR". GDB would take a small number for
  // one of the kernel's, whatever its owner.
  NOTE_REPAIRS = 0x52504152
};

// What carries over from one note segment to the next.
struct core_notes {
  uint64_t *register_offsets; // in the file, for each of the target's threads
  size_t register_offset_count;
  bool thread_open; // notes now belong to the last thread
  struct thread_name first_name;
  bool has_files;
  bool written_by_gdb;
};

// Reads one segment, which lies at `file_offset`. Fails only at a limit: what is corrupt is left
// out, with a warning.
bool core_notes_read(struct core_notes *notes, struct target *target, const void *bytes,
                     size_t size, uint64_t file_offset, struct error *error);

// Draws the conclusions that need every note.
void core_notes_finish(const struct core_notes *notes, struct target *target);

#endif

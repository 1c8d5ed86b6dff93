// ELF notes that lie in a buffer, not in a file.
#ifndef SYMBOLIZE_ELF_NOTES_H
#define SYMBOLIZE_ELF_NOTES_H

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

struct note {
  const char *owner; // "" unless properly ended
  uint32_t type;
  const uint8_t *data;
  size_t size;
  size_t offset; // of the data, in the buffer
};

struct note_reader {
  char *image;
  Elf *elf;
  Elf_Data *data;
  size_t offset; // of the next note
};

// Copies the buffer. False if memory runs out.
bool notes_open(struct note_reader *reader, const void *bytes, size_t size);
void notes_close(struct note_reader *reader);

// False at the end, or at a note that does not fit in what is left.
bool notes_next(struct note_reader *reader, struct note *note);

bool note_is(const struct note *note, const char *owner, uint32_t type);

#endif

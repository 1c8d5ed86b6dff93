// The copy has one more program header, for the note, which follows the table. To make room,
// everything after the original's table moves up by whole pages.
#include "coredump/target/core_copy.h"

#include "common/array.h"
#include "coredump/target/registry_layout.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
  CHUNK_BYTES = 1 << 20,
  FILE_BLOCK_BYTES = 4 << 10,
};

static uint64_t data_start(const struct core_headers *headers) {
  uint64_t start = UINT64_MAX;
  for (size_t i = 0; i < headers->count; i++)
    if (headers->segments[i].p_filesz)
      start = MIN(start, headers->segments[i].p_offset);
  return start;
}

static bool write_headers(const struct core *core, const char *text, int fd, uint64_t *shift,
                          struct error *error) {
  const struct core_headers *headers = &core->headers;
  size_t count = headers->count + 1, text_size = strlen(text);
  bool extended = count >= PN_XNUM;
  struct {
    Elf64_Nhdr header;
    char owner[8];
  } note = {{sizeof SHSTK_NOTE_OWNER, (Elf64_Word)text_size, NOTE_REPAIRS}, SHSTK_NOTE_OWNER};
  size_t table_end = sizeof(Elf64_Ehdr) + count * sizeof(Elf64_Phdr);
  Elf64_Phdr added = {
      .p_type = PT_NOTE,
      .p_offset = table_end + (extended ? sizeof(Elf64_Shdr) : 0),
      .p_filesz = sizeof note + roundup(text_size, 4),
      .p_align = 4,
  };
  size_t size = added.p_offset + added.p_filesz;
  *shift = roundup(size - MIN(size, data_start(headers)), core->target->page_size);

  Elf64_Ehdr file = headers->file;
  file.e_phoff = sizeof file;
  file.e_phnum = extended ? PN_XNUM : (Elf64_Half)count;
  file.e_shoff = extended ? table_end : 0;
  file.e_shentsize = extended ? sizeof(Elf64_Shdr) : 0;
  file.e_shnum = extended;
  file.e_shstrndx = SHN_UNDEF;

  AUTO_FREE char *bytes = calloc(1, size);
  if (!bytes)
    return error_no_memory(error);
  char *at = mempcpy(bytes, &file, sizeof file);
  for (size_t i = 0; i < headers->count; i++) {
    Elf64_Phdr segment = headers->segments[i];
    segment.p_offset += *shift;
    at = mempcpy(at, &segment, sizeof segment);
  }
  at = mempcpy(at, &added, sizeof added);
  if (extended)
    at = mempcpy(at, &(Elf64_Shdr){.sh_size = 1, .sh_info = (Elf64_Word)count}, sizeof(Elf64_Shdr));
  at = mempcpy(at, &note, sizeof note);
  mempcpy(at, text, text_size);
  return copy_write_at(fd, bytes, size, 0, error);
}

// Leaves out the pieces that are zero. They are cut at the file's block boundaries, where holes
// are.
static bool write_sparsely(int fd, const uint8_t *bytes, size_t size, uint64_t offset,
                           struct error *error) {
  size_t pending = 0; // the start of what is still to be written
  for (size_t at = 0, piece; at < size; at += piece) {
    piece = MIN(size - at, FILE_BLOCK_BYTES - (offset + at) % FILE_BLOCK_BYTES);
    if (!bytes_are_zero(bytes + at, piece))
      continue;
    if (!copy_write_at(fd, bytes + pending, at - pending, offset + pending, error))
      return false;
    pending = at + piece;
  }
  return copy_write_at(fd, bytes + pending, size - pending, offset + pending, error);
}

static bool copy_data(const struct core *core, int fd, uint64_t shift, struct error *error) {
  struct input *input = core->input;
  AUTO_FREE uint8_t *chunk = malloc(CHUNK_BYTES);
  if (!chunk)
    return error_no_memory(error);
  uint64_t end = MIN(input->size, input->expected_size);
  for (uint64_t at = data_start(&core->headers); (at = input_skip_hole(input, at)) < end;) {
    size_t size = MIN(CHUNK_BYTES, end - at);
    if (input_read(input, at, chunk, size) != size)
      return error_set(error, ERROR_SYSTEM, "it could not be read a second time: %s",
                       input->failure.kind ? input->failure.message : "it has shrunk");
    if (!write_sparsely(fd, chunk, size, at + shift, error))
      return false;
    at += size;
  }
  return ftruncate(fd, (off_t)(end + shift)) == 0 || copy_fail_to_write(error);
}

static bool write_copy(const void *core, const struct patch *patches, size_t count,
                       const char *description, int fd, struct error *error) {
  uint64_t shift;
  return write_headers(core, description, fd, &shift, error) && copy_data(core, fd, shift, error) &&
         copy_apply_patches(fd, patches, count, shift, error);
}

static bool locate_word(const void *core, uint64_t address, uint64_t *file_offset) {
  return core_file_offset(core, address, WORD_BYTES, file_offset);
}

static uint64_t locate_register(const void *context, size_t thread, unsigned number) {
  const struct core *core = context;
  return core->notes.register_offsets[thread] + core->target->arch->regset_offsets[number];
}

struct dump_file core_as_dump_file(const struct core *core) {
  return (struct dump_file){core, locate_word, locate_register, write_copy,
                            core->input->access == INPUT_ONCE};
}

#include "symbolize/elf/notes.h"

#include <stdlib.h>
#include <string.h>

// libelf walks notes only inside an ELF image, so they are copied in after this header.
static const Elf64_Ehdr blank_header = {
    .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
    .e_version = EV_CURRENT,
    .e_ehsize = sizeof(Elf64_Ehdr),
};

bool notes_open(struct note_reader *reader, const void *bytes, size_t size) {
  *reader = (struct note_reader){.image = malloc(sizeof blank_header + size)};
  if (!reader->image)
    return false;
  memcpy(mempcpy(reader->image, &blank_header, sizeof blank_header), bytes, size);
  reader->elf = elf_memory(reader->image, sizeof blank_header + size);
  // mold puts notes that are padded to 4 bytes in a segment that is aligned to 8. GNU's properties,
  // which ask for 8, read the same either way.
  reader->data = elf_getdata_rawchunk(reader->elf, sizeof blank_header, size, ELF_T_NHDR);
  if (reader->data)
    return true;
  notes_close(reader);
  return false;
}

void notes_close(struct note_reader *reader) {
  elf_end(reader->elf);
  free(reader->image);
}

bool notes_next(struct note_reader *reader, struct note *note) {
  GElf_Nhdr header;
  size_t name_offset, data_offset;
  size_t next = gelf_getnote(reader->data, reader->offset, &header, &name_offset, &data_offset);
  if (next <= reader->offset)
    return false;
  reader->offset = next;
  const char *bytes = reader->data->d_buf, *owner = bytes + name_offset;
  *note = (struct note){
      .owner = memchr(owner, '\0', header.n_namesz) ? owner : "",
      .type = header.n_type,
      .data = (const uint8_t *)bytes + data_offset,
      .size = header.n_descsz,
      .offset = data_offset,
  };
  return true;
}

bool note_is(const struct note *note, const char *owner, uint32_t type) {
  return note->type == type && strcmp(note->owner, owner) == 0;
}

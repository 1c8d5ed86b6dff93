#include "coredump/target/module_headers.h"

#include "coredump/target/elf_notes.h"
#include "coredump/target/registry_layout.h"
#include "symbolize/base/array.h"

#include <stdlib.h>

enum {
  MAX_SEGMENTS = 256,
  MAX_NOTE_SEGMENTS = 8,
  MAX_NOTE_BYTES = 4096,
};

struct image {
  struct module *module;
  struct target *target;
};

static bool image_read(struct image image, uint64_t address, void *buffer, size_t size) {
  if (image.module->file)
    return sym_file_read(image.module->file, address - image.module->bias, buffer, size);
  return target_read(image.target, address, buffer, size);
}

static void read_note(struct module *module, const struct note *note, uint64_t address) {
  struct shstk_registry_note registry;
  struct shstk_hooks_note hooks;
  if (note_is(note, ELF_NOTE_GNU, NT_GNU_BUILD_ID) && note->size <= sizeof module->build_id.bytes) {
    module->build_id.size = note->size;
    memcpy(module->build_id.bytes, note->data, note->size);
  } else if (note_is(note, SHSTK_NOTE_OWNER, SHSTK_NOTE_REGISTRY) &&
             note->size >= sizeof registry) {
    memcpy(&registry, note->data, sizeof registry);
    module->registry = address + registry.registry;
  } else if (note_is(note, SHSTK_NOTE_OWNER, SHSTK_NOTE_HOOKS) && note->size >= sizeof hooks &&
             module->hook_count < ARRAY_LENGTH(module->hooks)) {
    memcpy(&hooks, note->data, sizeof hooks);
    module->hooks[module->hook_count].entry =
        (struct range){address + hooks.entry, address + hooks.exit};
    module->hooks[module->hook_count++].exit =
        (struct range){address + hooks.exit, address + hooks.end};
  }
}

static void read_notes(struct image image, const Elf64_Phdr *segment) {
  uint8_t bytes[MAX_NOTE_BYTES];
  uint64_t address = image.module->bias + segment->p_vaddr;
  size_t size = segment->p_filesz < sizeof bytes ? segment->p_filesz : sizeof bytes;
  struct note_reader reader;
  if (!size || !image_read(image, address, bytes, size) ||
      !notes_open(&reader, bytes, size, segment->p_align))
    return;
  for (struct note note; notes_next(&reader, &note);)
    read_note(image.module, &note, address + note.offset);
  notes_close(&reader);
}

static bool read_segments(struct image image) {
  struct module *module = image.module;
  Elf64_Ehdr header;
  if (!image_read(image, module->range.start, &header, sizeof header) ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_phentsize != sizeof(Elf64_Phdr) || !header.e_phnum || header.e_phnum > MAX_SEGMENTS)
    return false;
  size_t size = header.e_phnum * sizeof(Elf64_Phdr);
  Elf64_Phdr *segments = malloc(size);
  if (!segments || !image_read(image, module->range.start + header.e_phoff, segments, size)) {
    free(segments);
    return false;
  }
  module->segments = segments;
  module->segment_count = header.e_phnum;
  return true;
}

void module_read_headers(struct module *module, struct target *target) {
  struct image image = {module, target};
  uint64_t first_address;
  if (module->file) {
    if (!sym_file_address(module->file, 0, &first_address))
      return;
    module->bias = module->range.start - first_address;
  }
  if (!read_segments(image))
    return;
  for (size_t i = module->segment_count; i-- > 0;) {
    const Elf64_Phdr *segment = &module->segments[i];
    if (segment->p_type == PT_LOAD) // the first one counts
      module->bias = module->range.start - (segment->p_vaddr - segment->p_offset);
  }
  for (size_t i = 0, notes = 0; i < module->segment_count; i++)
    if (module->segments[i].p_type == PT_NOTE && notes++ < MAX_NOTE_SEGMENTS)
      read_notes(image, &module->segments[i]);
}

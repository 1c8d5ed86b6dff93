#include "coredump/target/module_headers.h"

#include "common/array.h"
#include "coredump/target/runtime_notes.h"
#include "symbolize/elf/headers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  MAX_SEGMENTS = 256,
  MAX_NOTE_SEGMENTS = 16,
  MAX_NOTE_BYTES = 4096,
};

// From the module's file if that is open, else from memory.
static bool image_read(const struct module *module, struct target *target, uint64_t file_offset,
                       uint64_t address, void *buffer, size_t size) {
  return module->file ? sym_file_read_at_offset(module->file, file_offset, buffer, size)
                      : target_read(target, address, buffer, size);
}

static void read_notes(struct module *module, struct target *target, const Elf64_Phdr *segment) {
  uint8_t bytes[MAX_NOTE_BYTES];
  uint64_t address = module->bias + segment->p_vaddr;
  size_t size = MIN(segment->p_filesz, sizeof bytes);
  struct note_reader reader;
  if (!image_read(module, target, segment->p_offset, address, bytes, size)) {
    module->notes_need_file = true;
    return;
  }
  if (!size || !notes_open(&reader, bytes, size))
    return;
  for (struct note note; notes_next(&reader, &note);) {
    if (note_is(&note, ELF_NOTE_GNU, NT_GNU_BUILD_ID) && note.size <= sizeof module->build_id.bytes)
      module->build_id = build_id_from(note.data, note.size);
    const Elf64_Phdr *holder = module_segment_at(module, address);
    runtime_note_read(module, &note, address + note.offset, holder && (holder->p_flags & PF_W));
  }
  notes_close(&reader);
}

static void read_all_notes(struct module *module, struct target *target) {
  for (size_t i = 0, notes = 0; i < module->segment_count; i++)
    if (module->segments[i].p_type == PT_NOTE && notes++ < MAX_NOTE_SEGMENTS)
      read_notes(module, target, &module->segments[i]);
}

static bool read_segments(struct module *module, struct target *target, Elf64_Ehdr *header) {
  uint64_t start = module->range.start;
  uint8_t bytes[sizeof *header];
  if (!image_read(module, target, 0, start, bytes, sizeof bytes) ||
      elf_parse_header(bytes, sizeof bytes, header) != ELF_HEADER_SOUND ||
      header->e_phnum > MAX_SEGMENTS)
    return false;
  size_t size = header->e_phnum * sizeof(Elf64_Phdr);
  Elf64_Phdr *segments = malloc(size);
  if (!segments ||
      !image_read(module, target, header->e_phoff, start + header->e_phoff, segments, size)) {
    free(segments);
    return false;
  }
  module->segments = segments;
  module->segment_count = header->e_phnum;
  return true;
}

static const Elf64_Phdr *first_load(const struct module *module, uint32_t flags) {
  ARRAY_FOR_EACH (segment, module->segments, module->segment_count)
    if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags)
      return segment;
  return NULL;
}

void module_read_headers(struct module *module, struct target *target) {
  Elf64_Ehdr header;
  uint64_t first_address;
  if ((module->file && !sym_file_address(module->file, 0, &first_address)) ||
      !read_segments(module, target, &header))
    return;
  const Elf64_Phdr *first = first_load(module, 0);
  if (first)
    module->bias = module->range.start - (first->p_vaddr - first->p_offset);
  read_all_notes(module, target);
}

// By the file's own headers, since the same build may have been patched on one side alone.
void module_read_file_notes(struct module *module, struct target *target) {
  Elf64_Ehdr header;
  struct module image = {.range = module->range, .bias = module->bias, .file = module->file};
  if (!read_segments(&image, target, &header))
    return;
  read_all_notes(&image, target);
  free(image.segments);
  memcpy(module->hooks, image.hooks, sizeof module->hooks);
  module->hook_count = image.hook_count;
}

const Elf64_Phdr *module_segment_at(const struct module *module, uint64_t address) {
  ARRAY_FOR_EACH (segment, module->segments, module->segment_count)
    if (segment->p_type == PT_LOAD && address - module->bias - segment->p_vaddr < segment->p_memsz)
      return segment;
  return NULL;
}

bool module_has_executable_region(const struct module *module, const struct target *target) {
  const struct region *region = target_region(target, module->range.start);
  for (; region && region < target->regions + target->region_count; region++)
    if (region->range.start >= module->range.end || region->executable)
      return region->range.start < module->range.end;
  return false;
}

bool module_agrees_with(const struct module *module, const struct mapping *mapping) {
  ARRAY_FOR_EACH (segment, module->segments, module->segment_count)
    if (segment->p_type == PT_LOAD && module->bias + segment->p_vaddr - segment->p_offset ==
                                          mapping->range.start - mapping->file_offset)
      return true;
  return false;
}

static bool same_bytes(const struct module *module, struct target *target, size_t size) {
  uint8_t mapped[SMALLEST_PAGE], stored[SMALLEST_PAGE];
  size = MIN(size, sizeof mapped);
  return !target_read(target, module->range.start, mapped, size) ||
         (sym_file_read_at_offset(module->file, 0, stored, size) &&
          memcmp(mapped, stored, size) == 0);
}

// Stripping a file changes its headers, but not where its code lies.
static bool same_code_layout(const struct module *module, struct target *target) {
  Elf64_Ehdr mapped, stored;
  struct module image = {.file = module->file};
  if (!target_read(target, module->range.start, &mapped, sizeof mapped) ||
      !read_segments(&image, target, &stored))
    return true;
  const Elf64_Phdr *ours = first_load(module, PF_X), *theirs = first_load(&image, PF_X);
  bool same =
      mapped.e_entry == stored.e_entry &&
      (!ours || !theirs || ours->p_vaddr + ours->p_memsz == theirs->p_vaddr + theirs->p_memsz);
  free(image.segments);
  return same;
}

bool module_matches_file(const struct module *module, struct target *target) {
  const Elf64_Phdr *first = first_load(module, 0);
  if (!module->notes_need_file || !first)
    return same_code_layout(module, target);
  // Its build ID may be among the missing notes, so the file has to be the very one. Code can have
  // breakpoints in it, and data is relocated.
  size_t headers = sizeof(Elf64_Ehdr) + module->segment_count * sizeof(Elf64_Phdr);
  return same_bytes(module, target, first->p_flags & (PF_W | PF_X) ? headers : first->p_filesz);
}

#include "symbolize/elf/binary.h"

#include "common/paths.h"

#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// This sets a global of libelf's, so it is done before there can be threads that read it.
__attribute__((constructor)) static void start_libelf(void) {
  elf_version(EV_CURRENT);
}

static bool map_descriptor(struct binary *binary, int descriptor, struct error *error) {
  bool known = fstat(descriptor, &binary->status) == 0;
  size_t size = (size_t)binary->status.st_size;
  if (known && size == 0)
    return error_set(error, ERROR_TRUNCATED, "is empty");
  void *bytes = known ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : MAP_FAILED;
  if (bytes == MAP_FAILED) {
    path_explain_errno(error);
    return false;
  }
  binary->contents = (struct span){.bytes = bytes, .size = size};
  binary->mapped = true;
  return true;
}

static bool map_file(struct binary *binary, struct error *error) {
  int descriptor = path_open_regular(binary->path, error);
  if (descriptor < 0)
    return false;
  bool mapped = map_descriptor(binary, descriptor, error);
  close(descriptor);
  return mapped;
}

static bool index_code(struct binary *binary) {
  for (struct binary_section section = {0}; binary_next_section(binary, &section);) {
    const GElf_Shdr *header = &section.header;
    if ((header->sh_flags & SHF_EXECINSTR) &&
        !range_map_add(&binary->code, header->sh_addr, header->sh_addr + header->sh_size, 0))
      return false;
  }
  GElf_Phdr segment;
  for (size_t index = 0;
       !binary_has_sections(binary) && binary_next_segment(binary, PT_LOAD, &index, &segment);)
    if ((segment.p_flags & PF_X) &&
        !range_map_add(&binary->code, segment.p_vaddr, segment.p_vaddr + segment.p_memsz, 0))
      return false;
  range_map_sort(&binary->code);
  return true;
}

static bool read_headers(struct binary *binary, struct error *error) {
  struct span contents = binary->contents;
  if (contents.size < SELFMAG || memcmp(contents.bytes, ELFMAG, SELFMAG) != 0)
    return error_set(error, ERROR_UNSUPPORTED, "is not an ELF file");
  binary->elf = elf_memory((char *)contents.bytes, contents.size);
  GElf_Ehdr *header = &binary->header;
  if (!binary->elf || !gelf_getehdr(binary->elf, header))
    return error_set(error, ERROR_CORRUPT, "has a corrupt or truncated ELF header");
  if (header->e_ident[EI_DATA] != ELFDATA2LSB)
    return error_set(error, ERROR_UNSUPPORTED, "is for a big-endian machine");
  uint64_t table_size = (uint64_t)header->e_shnum * header->e_shentsize;
  if (span_slice(contents, header->e_shoff, table_size).overrun)
    return error_set(error, ERROR_TRUNCATED, "is truncated");
  const void *id = NULL;
  ssize_t id_size = dwelf_elf_gnu_build_id(binary->elf, &id);
  binary->build_id = build_id_from(id, id_size > 0 ? (size_t)id_size : 0);
  return index_code(binary) || error_set(error, ERROR_SYSTEM, "cannot be read (out of memory)");
}

// With no contents, it maps the file.
struct binary *binary_open_image(const char *name, void *contents, size_t size,
                                 struct error *error) {
  struct binary *binary = calloc(1, sizeof *binary);
  if (!binary || !(binary->path = strdup(name))) {
    error_record(error, ERROR_SYSTEM, "cannot be read (out of memory)");
    free(binary);
    free(contents);
    return NULL;
  }
  binary->contents = (struct span){.bytes = contents, .size = size};
  if ((contents || map_file(binary, error)) && read_headers(binary, error))
    return binary;
  binary_close(binary);
  return NULL;
}

struct binary *binary_open(const char *path, struct error *error) {
  return binary_open_image(path, NULL, 0, error);
}

void binary_close(struct binary *binary) {
  if (!binary)
    return;
  elf_end(binary->elf);
  if (binary->mapped)
    munmap((void *)binary->contents.bytes, binary->contents.size);
  else
    free((void *)binary->contents.bytes);
  range_map_free(&binary->code);
  free(binary->path);
  free(binary);
}

bool binary_is_stale(const struct binary *binary) {
  struct stat now;
  if (!binary || !binary->mapped || stat(binary->path, &now) != 0)
    return false;
  const struct stat *then = &binary->status;
  if (now.st_dev != then->st_dev || now.st_ino != then->st_ino)
    return !binary->build_id.size;
  return now.st_size != then->st_size || now.st_ctim.tv_sec != then->st_ctim.tv_sec ||
         now.st_ctim.tv_nsec != then->st_ctim.tv_nsec;
}

bool binary_next_section(const struct binary *binary, struct binary_section *section) {
  size_t names = 0;
  GElf_Shdr *header = &section->header;
  section->handle = elf_nextscn(binary->elf, section->handle);
  if (!section->handle || !gelf_getshdr(section->handle, header) ||
      elf_getshdrstrndx(binary->elf, &names) != 0)
    return false;
  const char *name = elf_strptr(binary->elf, names, header->sh_name);
  section->name = name ? name : "";
  section->contents = header->sh_type == SHT_NOBITS
                          ? (struct span){0}
                          : span_slice(binary->contents, header->sh_offset, header->sh_size);
  return true;
}

struct span binary_section(const struct binary *binary, const char *name) {
  for (struct binary_section section = {0}; binary_next_section(binary, &section);)
    if (strcmp(section.name, name) == 0)
      return section.contents;
  return (struct span){0};
}

bool binary_next_segment(const struct binary *binary, unsigned type, size_t *index,
                         GElf_Phdr *segment) {
  while (gelf_getphdr(binary->elf, (int)(*index)++, segment))
    if (segment->p_type == type)
      return true;
  return false;
}

struct span binary_constants_at(const struct binary *binary, uint64_t address) {
  GElf_Phdr segment;
  for (size_t index = 0; binary_next_segment(binary, PT_LOAD, &index, &segment);)
    if (!(segment.p_flags & PF_W) && address - segment.p_vaddr < segment.p_filesz)
      return span_from(span_slice(binary->contents, segment.p_offset, segment.p_filesz),
                       address - segment.p_vaddr);
  return (struct span){0};
}

bool binary_has_sections(const struct binary *binary) {
  return elf_nextscn(binary->elf, NULL) != NULL;
}

bool binary_has_dwarf(const struct binary *binary) {
  return binary_section(binary, ".debug_info").size || binary_section(binary, ".zdebug_info").size;
}

bool binary_lacks_code(const struct binary *binary) {
  for (struct binary_section section = {0}; binary_next_section(binary, &section);)
    if ((section.header.sh_flags & SHF_EXECINSTR) && section.header.sh_type == SHT_NOBITS)
      return true;
  return false;
}

bool binary_is_code(const struct binary *binary, uint64_t address) {
  return range_map_find(&binary->code, address) != NULL;
}

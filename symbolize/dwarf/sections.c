#include "symbolize/dwarf/sections.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const section_names[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = "debug_info",
    [DEBUG_STR] = "debug_str",
    [DEBUG_LINE] = "debug_line",
    [DEBUG_ABBREV] = "debug_abbrev",
    [DEBUG_RANGES] = "debug_ranges",
    [DEBUG_RNGLISTS] = "debug_rnglists",
    [DEBUG_STR_OFFSETS] = "debug_str_offsets",
    [DEBUG_ADDR] = "debug_addr",
    [DEBUG_ARANGES] = "debug_aranges",
    [DEBUG_LINE_STR] = "debug_line_str",
    [DEBUG_TYPES] = "debug_types",
    [DEBUG_LOC] = "debug_loc",
    [DEBUG_LOCLISTS] = "debug_loclists",
    [DEBUG_FRAME] = "debug_frame",
};

static bool is_named(const char *name, enum debug_section section, bool split) {
  if (*name++ != '.')
    return false;
  name += *name == 'z';
  size_t length = strlen(section_names[section]);
  return strncmp(name, section_names[section], length) == 0 &&
         strcmp(name + length, split ? ".dwo" : "") == 0;
}

void debug_sections_open(struct debug_sections *sections, const struct binary *binary, bool split) {
  *sections = (struct debug_sections){.machine = binary->header.e_machine};
  for (struct binary_section section = {0}; binary_next_section(binary, &section);) {
    for (enum debug_section i = 0; i < DEBUG_SECTION_COUNT; i++) {
      // Where a name repeats, type units have a section each, and the compilation unit comes last.
      if (section.header.sh_type != SHT_NOBITS && is_named(section.name, i, split)) {
        packed_section_close(&sections->packed[i]);
        packed_section_open(&sections->packed[i], binary, &section);
      }
    }
  }
}

void debug_sections_close(struct debug_sections *sections) {
  for (enum debug_section i = 0; i < DEBUG_SECTION_COUNT; i++)
    packed_section_close(&sections->packed[i]);
}

bool debug_sections_unpack(struct debug_sections *sections, enum debug_section first,
                           enum debug_section last) {
  return packed_sections_unpack(&sections->packed[first], last + 1 - first);
}

struct section_set debug_sections_contents(const struct debug_sections *sections) {
  struct section_set set = {.machine = sections->machine};
  for (enum debug_section i = 0; i < DEBUG_SECTION_COUNT; i++)
    set.of[i] = sections->packed[i].contents;
  // libdw 0.188 trusts that the last string in a section ends.
  set.of[DEBUG_STR] = span_whole_strings(set.of[DEBUG_STR]);
  set.of[DEBUG_LINE_STR] = span_whole_strings(set.of[DEBUG_LINE_STR]);
  return set;
}

enum {
  NAME_ROOM = 32,
  FIRST_DEBUG_SECTION = 2, // after the null section and that of the names
};

// The start of an ELF file that has each debug section, empty.
struct elf_headers {
  Elf64_Ehdr file;
  Elf64_Shdr sections[FIRST_DEBUG_SECTION + DEBUG_SECTION_COUNT];
  char names[1 + DEBUG_SECTION_COUNT][NAME_ROOM];
};

static void fill_headers(struct elf_headers *headers, uint16_t machine, const char *suffix) {
  *headers = (struct elf_headers){0};
  headers->file = (Elf64_Ehdr){
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_DYN,
      .e_machine = machine,
      .e_version = EV_CURRENT,
      .e_shoff = offsetof(struct elf_headers, sections),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = FIRST_DEBUG_SECTION + DEBUG_SECTION_COUNT,
      .e_shstrndx = 1,
  };
  headers->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                      .sh_offset = offsetof(struct elf_headers, names),
                                      .sh_size = sizeof headers->names};
  for (enum debug_section i = 0; i < DEBUG_SECTION_COUNT; i++) {
    snprintf(headers->names[1 + i], NAME_ROOM, ".%s%s", section_names[i], suffix);
    headers->sections[FIRST_DEBUG_SECTION + i] =
        (Elf64_Shdr){.sh_name = (1 + i) * NAME_ROOM, .sh_type = SHT_PROGBITS};
  }
}

// libdw asks for a section's converted data or for its raw data, depending on its version.
static bool attach_sections(Elf *elf, const struct section_set *set) {
  for (enum debug_section i = 0; i < DEBUG_SECTION_COUNT; i++) {
    Elf_Scn *section = elf_getscn(elf, FIRST_DEBUG_SECTION + i);
    Elf_Data *converted = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);
    if (!converted || !raw)
      return false;
    converted->d_buf = raw->d_buf = (void *)set->of[i].bytes;
    converted->d_size = raw->d_size = set->of[i].size;
  }
  return true;
}

bool dwarf_view_open(struct dwarf_view *view, const struct section_set *set) {
  *view = (struct dwarf_view){.headers = malloc(sizeof *view->headers)};
  if (!view->headers)
    return false;
  fill_headers(view->headers, set->machine, "");
  view->elf = elf_memory((char *)view->headers, sizeof *view->headers);
  if (view->elf && attach_sections(view->elf, set))
    view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
  if (!view->dwarf)
    dwarf_view_close(view);
  return view->dwarf != NULL;
}

void dwarf_view_close(struct dwarf_view *view) {
  dwarf_end(view->dwarf);
  elf_end(view->elf);
  free(view->headers);
  *view = (struct dwarf_view){0};
}

static bool write_all(int descriptor, struct span bytes) {
  while (bytes.size) {
    ssize_t written = write(descriptor, bytes.bytes, bytes.size);
    if (written <= 0)
      return false;
    span_take(&bytes, (uint64_t)written);
  }
  return true;
}

bool section_set_write_split(const struct section_set *set, int descriptor) {
  struct elf_headers headers;
  fill_headers(&headers, set->machine, ".dwo");
  uint64_t offset = sizeof headers;
  for (enum debug_section i = 0; i < DEBUG_SECTION_COUNT; i++) {
    headers.sections[FIRST_DEBUG_SECTION + i].sh_offset = offset;
    headers.sections[FIRST_DEBUG_SECTION + i].sh_size = set->of[i].size;
    offset += set->of[i].size;
  }
  bool written =
      write_all(descriptor, (struct span){.bytes = (void *)&headers, .size = sizeof headers});
  for (enum debug_section i = 0; written && i < DEBUG_SECTION_COUNT; i++)
    written = write_all(descriptor, set->of[i]);
  return written;
}

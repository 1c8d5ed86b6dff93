// libdw joins a skeleton only to a file that it opens itself, by the name in the skeleton. It knows
// no sysroot, would block on a FIFO, and before 0.191 cannot read a .dwp file. So we find the unit,
// copy its sections to a file in memory, and show libdw a stand-in skeleton that names that file.
#include "symbolize/dwarf/split.h"

#include "symbolize/dwarf/package.h"

#include <dwarf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// One DWARF 5 skeleton unit, laid out as its abbreviation says. libdw takes it for DWARF 4's too.
struct __attribute__((packed)) stand_in {
  uint32_t length;
  uint16_t version;
  uint8_t unit_type;
  uint8_t address_size;
  uint32_t abbreviation_offset;
  uint64_t id;
  uint8_t abbreviation;
  uint64_t low_pc;
  uint32_t address_base;
  char path[32];
};

// clang-format off
static const unsigned char stand_in_abbreviation[] = {
    1, DW_TAG_skeleton_unit, DW_CHILDREN_no,
    DW_AT_low_pc, DW_FORM_addr,
    DW_AT_addr_base, DW_FORM_sec_offset,
    DW_AT_dwo_name, DW_FORM_string,
    0, 0,
    0,
};
// clang-format on

struct split_link {
  struct split_link *older;
  struct stand_in stand_in;
  struct dwarf_view view;
};

struct join {
  struct split_files *files;
  Dwarf_Die *skeleton;
  uint64_t id;
  Dwarf_Die *unit;
};

static Dwarf_Attribute *either_attribute(Dwarf_Die *die, unsigned name, unsigned older_name,
                                         Dwarf_Attribute *attribute) {
  return dwarf_attr(die, name, attribute) ?: dwarf_attr(die, older_name, attribute);
}

// Read directly, because dwarf_formudata checks an offset against a section that may be absent.
static uint32_t base_offset(Dwarf_Attribute *attribute) {
  Dwarf_Word offset = 0;
  if (attribute && attribute->form == DW_FORM_sec_offset)
    attribute->form = DW_FORM_data4;
  if (attribute)
    attribute->code = DW_AT_const_value;
  return dwarf_formudata(attribute, &offset) == 0 ? (uint32_t)offset : 0;
}

static struct stand_in make_stand_in(const struct join *join, int descriptor) {
  Dwarf_Die *skeleton = join->skeleton;
  Dwarf_Attribute attribute;
  Dwarf_Addr low_pc = 0;
  dwarf_lowpc(skeleton, &low_pc);
  struct stand_in stand_in = {
      .length = sizeof stand_in - sizeof stand_in.length,
      .version = 5,
      .unit_type = DW_UT_skeleton,
      .address_size = sizeof stand_in.low_pc,
      .id = join->id,
      .abbreviation = 1,
      .low_pc = low_pc,
  };
  stand_in.address_base =
      base_offset(either_attribute(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &attribute));
  snprintf(stand_in.path, sizeof stand_in.path, "/proc/self/fd/%d", descriptor);
  return stand_in;
}

// A split unit of DWARF 4 counts its ranges from a base, which libdw would not take from a stand-in
// of DWARF 5. So it is shown the section from there on.
static struct span own_ranges(const struct join *join) {
  struct span all = join->files->sections->of[DEBUG_RANGES];
  Dwarf_Attribute attribute;
  size_t base = base_offset(dwarf_attr(join->skeleton, DW_AT_GNU_ranges_base, &attribute));
  return span_from(all, base);
}

static bool open_link(struct split_link *link, const struct join *join) {
  const struct section_set *real = join->files->sections;
  struct section_set set = {
      .machine = real->machine,
      .of = {
          [DEBUG_INFO] = {.bytes = (void *)&link->stand_in, .size = sizeof link->stand_in},
          [DEBUG_ABBREV] = {.bytes = stand_in_abbreviation, .size = sizeof stand_in_abbreviation},
          [DEBUG_ADDR] = real->of[DEBUG_ADDR],
          [DEBUG_RANGES] = own_ranges(join),
          [DEBUG_RNGLISTS] = real->of[DEBUG_RNGLISTS],
      }};
  Dwarf_CU *unit = NULL;
  return dwarf_view_open(&link->view, &set) &&
         dwarf_get_units(link->view.dwarf, NULL, &unit, NULL, NULL, NULL, join->unit) == 0 &&
         join->unit->addr != NULL; // libdw has compared the IDs
}

static bool join_sections(const struct join *join, const struct section_set *set) {
  struct split_link *link = calloc(1, sizeof *link);
  if (!link)
    return false;
  int descriptor = memfd_create("split unit", MFD_CLOEXEC);
  link->stand_in = make_stand_in(join, descriptor);
  bool joined =
      descriptor >= 0 && section_set_write_split(set, descriptor) && open_link(link, join);
  if (descriptor >= 0)
    close(descriptor);
  if (!joined) {
    dwarf_view_close(&link->view);
    free(link);
    return false;
  }
  link->older = join->files->links;
  join->files->links = link;
  return true;
}

static bool join_file(void *join, const struct binary *binary) {
  struct debug_sections sections;
  debug_sections_open(&sections, binary, true);
  bool joined = debug_sections_unpack(&sections, DEBUG_INFO, DEBUG_LOCLISTS);
  if (joined) {
    struct section_set set = debug_sections_contents(&sections);
    joined = join_sections(join, &set);
  }
  debug_sections_close(&sections);
  return joined;
}

static bool is_package(void *context, const struct binary *binary) {
  (void)context;
  return binary_section(binary, ".debug_cu_index").size > 0;
}

static bool open_package(struct split_files *files, struct split_request request) {
  if (!files->package_sought) {
    files->package_sought = true;
    request.accept = is_package;
    files->package = finder_find_package(files->finder, &request).binary;
    if (files->package)
      debug_sections_open(&files->package_sections, files->package, true);
  }
  return files->package &&
         debug_sections_unpack(&files->package_sections, DEBUG_INFO, DEBUG_LOCLISTS);
}

static bool join_package(const struct join *join) {
  struct section_set set = debug_sections_contents(&join->files->package_sections);
  struct span index = binary_section(join->files->package, ".debug_cu_index");
  return package_select_unit(index, join->id, &set) && join_sections(join, &set);
}

// dwarf_cu_info gives the ID without looking for the split unit, so long as that is not asked for.
bool split_files_join(struct split_files *files, Dwarf_Die *skeleton, Dwarf_Die *unit) {
  struct join join = {.files = files, .skeleton = skeleton, .unit = unit};
  Dwarf_Attribute attribute;
  struct split_request request = {
      .program = files->program,
      .debug_file = files->debug_file,
      .accept = join_file,
      .context = &join,
  };
  request.name =
      dwarf_formstring(either_attribute(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));
  request.directory = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
  if (!request.name || dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &join.id, NULL, NULL))
    return false;
  if (open_package(files, request) && join_package(&join))
    return true;
  struct binary *file = finder_find_split_unit(files->finder, &request).binary;
  binary_close(file);
  return file != NULL;
}

void split_files_close(struct split_files *files) {
  while (files->links) {
    struct split_link *link = files->links;
    files->links = link->older;
    dwarf_view_close(&link->view);
    free(link);
  }
  debug_sections_close(&files->package_sections);
  binary_close(files->package);
}

#include "symbolize/dwarf/debug_info.h"

#include "symbolize/dwarf/cache.h"
#include "symbolize/dwarf/split.h"

#include <dwarf.h>
#include <stdlib.h>

// A file's sections, and libdw's handle on them.
struct dwarf_file {
  struct debug_sections sections;
  struct section_set contents;
  struct dwarf_view view;
};

struct debug_info {
  const struct binary *binary;
  struct warnings *warnings;
  struct dwarf_file main;
  struct binary *supplement_binary;
  struct dwarf_file supplement;
  struct split_files split_files;
  struct range_map listed;   // to the offsets of units' DIEs, by .debug_aranges
  struct range_map unlisted; // the same, for the units that it leaves out
  bool unlisted_read;
  struct cache units; // by the address of their DIE
  struct unit *newest_unit;
  struct pool pool;
};

static void warn_of_damage(const struct debug_info *info, const struct binary *binary) {
  warnings_add(info->warnings,
               "names or lines are missing: the debug information in %s is corrupt, or of an "
               "unknown kind; supply a sound copy%s%s",
               binary->path, binary->build_id.size ? " with build ID " : "",
               build_id_format(&binary->build_id).text);
}

static bool dwarf_file_open(struct dwarf_file *file, const struct binary *binary) {
  debug_sections_open(&file->sections, binary, false);
  if (!debug_sections_unpack(&file->sections, DEBUG_INFO, DEBUG_TYPES))
    return false;
  file->contents = debug_sections_contents(&file->sections);
  // dwz may leave nothing but strings in its file, and libdw wants more than that.
  if (!file->contents.of[DEBUG_INFO].size && !file->contents.of[DEBUG_LINE].size)
    file->contents.of[DEBUG_LINE] = (struct span){.bytes = (const unsigned char *)"", .size = 1};
  return dwarf_view_open(&file->view, &file->contents);
}

static void dwarf_file_close(struct dwarf_file *file) {
  dwarf_view_close(&file->view);
  debug_sections_close(&file->sections);
}

static void open_supplement(struct debug_info *info, struct finder *finder,
                            struct found_file debug_file) {
  info->supplement_binary = finder_find_supplement(finder, debug_file).binary;
  if (!info->supplement_binary)
    return;
  if (dwarf_file_open(&info->supplement, info->supplement_binary))
    dwarf_setalt(info->main.view.dwarf, info->supplement.view.dwarf);
  else
    warn_of_damage(info, info->supplement_binary);
}

static void read_listed_units(struct debug_info *info) {
  Dwarf_Aranges *ranges = NULL;
  size_t count = 0;
  if (!info->main.contents.of[DEBUG_ARANGES].size ||
      dwarf_getaranges(info->main.view.dwarf, &ranges, &count) != 0)
    return;
  for (size_t i = 0; i < count; i++) {
    Dwarf_Addr start;
    Dwarf_Word size;
    Dwarf_Off offset;
    if (dwarf_getarangeinfo(dwarf_onearange(ranges, i), &start, &size, &offset) == 0 &&
        binary_is_code(info->binary, start))
      range_map_add(&info->listed, start, start + size, offset);
  }
  range_map_sort(&info->listed);
}

// Clang writes no .debug_aranges, and a program may mix its units with GCC's.
static void read_unlisted_units(struct debug_info *info) {
  info->unlisted_read = true;
  Dwarf_CU *unit = NULL;
  Dwarf_Die die;
  uint8_t type;
  int end;
  while (!(end = dwarf_get_units(info->main.view.dwarf, unit, &unit, NULL, &type, &die, NULL)))
    if (type == DW_UT_compile || type == DW_UT_skeleton)
      range_map_add_die(&info->unlisted, &die, info->binary, dwarf_dieoffset(&die));
  range_map_sort(&info->unlisted);
  if (end < 0)
    warn_of_damage(info, info->binary);
}

struct debug_info *debug_info_open(struct finder *finder, struct found_file program,
                                   struct found_file debug_file) {
  struct debug_info *info = calloc(1, sizeof *info);
  if (!info)
    return NULL;
  info->binary = debug_file.binary;
  info->warnings = finder->options.warnings;
  info->split_files = (struct split_files){.finder = finder,
                                           .program = program,
                                           .debug_file = debug_file,
                                           .sections = &info->main.contents};
  if (!dwarf_file_open(&info->main, info->binary)) {
    warn_of_damage(info, info->binary);
    debug_info_close(info);
    return NULL;
  }
  open_supplement(info, finder, debug_file);
  read_listed_units(info);
  return info;
}

void debug_info_close(struct debug_info *info) {
  if (!info)
    return;
  for (struct unit *unit = info->newest_unit; unit; unit = unit->older) {
    line_header_free(&unit->line_header);
    line_table_free(&unit->lines);
    function_index_free(&unit->functions);
  }
  split_files_close(&info->split_files);
  dwarf_file_close(&info->main);
  dwarf_file_close(&info->supplement);
  binary_close(info->supplement_binary);
  range_map_free(&info->listed);
  range_map_free(&info->unlisted);
  cache_free(&info->units);
  pool_free(&info->pool);
  free(info);
}

void debug_info_load_locations(struct debug_info *info) {
  if (!debug_sections_unpack(&info->main.sections, DEBUG_LOC, DEBUG_LOCLISTS))
    warn_of_damage(info, info->binary);
}

static bool read_lines(struct unit *unit, const struct section_set *sections) {
  struct debug_info *info = unit->info;
  Dwarf_Attribute attribute;
  Dwarf_Word offset;
  const char *directory = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
  if (!dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute))
    return true;
  if (dwarf_formudata(&attribute, &offset) == 0 &&
      line_header_read(&unit->line_header, sections, offset, directory))
    return line_table_read(&unit->lines, &unit->line_header, info->binary);
  line_header_free(&unit->line_header);
  return false;
}

static bool is_skeleton(Dwarf_Die *die) {
  return dwarf_hasattr(die, DW_AT_dwo_name) || dwarf_hasattr(die, DW_AT_GNU_dwo_name);
}

// Nothing here may ask libdw for an attribute that a skeleton inherits, such as its language: that
// would set off libdw's own search for the split unit.
static struct unit *read_unit(struct debug_info *info, const struct dwarf_file *file,
                              Dwarf_Die die) {
  struct unit *unit = pool_zeroed(&info->pool, 1, sizeof *unit);
  if (!unit)
    return NULL;
  *unit = (struct unit){.info = info, .older = info->newest_unit, .die = die};
  info->newest_unit = unit;
  cache_put(&info->units, die.addr, unit);
  if (!read_lines(unit, &file->contents))
    warn_of_damage(info, info->binary);
  if (!is_skeleton(&die)) {
    unit->is_assembly = dwarf_srclang(&die) == DW_LANG_Mips_Assembler;
  } else if (split_files_join(&info->split_files, &unit->die, &die)) {
    unit->die = die;
    cache_put(&info->units, die.addr, unit);
  }
  return unit;
}

static struct unit *unit_at_offset(struct debug_info *info, Dwarf_Off offset) {
  const void *address = span_from(info->main.contents.of[DEBUG_INFO], offset).bytes;
  struct unit *unit = (struct unit *)cache_get(&info->units, address);
  Dwarf_Die die;
  if (unit)
    return unit;
  if (dwarf_offdie(info->main.view.dwarf, offset, &die))
    return read_unit(info, &info->main, die);
  warn_of_damage(info, info->binary);
  return NULL;
}

struct unit *debug_info_find_unit(struct debug_info *info, uint64_t address) {
  const struct range_entry *range = range_map_find(&info->listed, address);
  if (!range && !info->unlisted_read && binary_is_code(info->binary, address))
    read_unlisted_units(info);
  if (!range)
    range = range_map_find(&info->unlisted, address);
  return range ? unit_at_offset(info, range->value) : NULL;
}

struct unit *debug_info_unit_of(struct debug_info *info, Dwarf_Die *die) {
  Dwarf_Die root;
  if (!dwarf_diecu(die, &root, NULL, NULL))
    return NULL;
  struct unit *unit = (struct unit *)cache_get(&info->units, root.addr);
  const Dwarf *dwarf = dwarf_cu_getdwarf(root.cu);
  if (!unit && dwarf == info->main.view.dwarf)
    return read_unit(info, &info->main, root);
  if (!unit && dwarf == info->supplement.view.dwarf)
    return read_unit(info, &info->supplement, root);
  return unit;
}

struct function *unit_find_function(struct unit *unit, uint64_t address,
                                    enum function_search search) {
  if (unit->searched < search) {
    unit->searched = search;
    function_index_read(&unit->functions, &unit->die, unit->info->binary, search);
  }
  return function_index_find(&unit->functions, &unit->lines, address);
}

const char *unit_file_path(struct unit *unit, uint64_t file) {
  return line_header_path(&unit->line_header, &unit->info->pool, file);
}

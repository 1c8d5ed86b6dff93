#include "symbolize/sym_file.h"

#include "symbolize/arch/machines.h"
#include "symbolize/elf/plt.h"
#include "symbolize/elf/symbol_names.h"

#include <stdlib.h>

struct sym_file *sym_file_create(struct finder *finder, struct found_file program) {
  struct sym_file *file = program.binary ? calloc(1, sizeof *file) : NULL;
  if (!file) {
    binary_close(program.binary);
    return NULL;
  }
  file->finder = finder;
  file->program = program;
  file->functions.program = program.binary;
  file->lacks_code = binary_lacks_code(program.binary);
  return file;
}

void sym_file_destroy(struct sym_file *file) {
  if (!file)
    return;
  free(file->locations);
  die_names_free(&file->names);
  dwarf_view_close(&file->frame_view);
  debug_sections_close(&file->frame_sections);
  if (file->eh_frame)
    dwarf_cfi_end(file->eh_frame);
  range_map_free(&file->functions.index);
  symbol_table_free(&file->symbols);
  debug_info_close(file->debug_info);
  binary_close(file->mini_debug);
  binary_close(file->debug_file.binary);
  binary_close(file->program.binary);
  free(file);
}

// The separate debug file if there is one, else the program.
static struct found_file debug_file(struct sym_file *file) {
  if (!file->debug_file_sought && !binary_has_dwarf(file->program.binary))
    file->debug_file = finder_find_debug_file(file->finder, file->program);
  file->debug_file_sought = true;
  return file->debug_file.binary ? file->debug_file : file->program;
}

// The file with the symbols that were stripped from the program, or NULL. Call it only once.
static const struct binary *open_stripped_symbols(struct sym_file *file) {
  const struct binary *program = file->program.binary;
  if (debug_file(file).binary != program)
    return file->debug_file.binary;
  struct span packed = binary_section(program, ".gnu_debugdata");
  struct error error;
  if (packed.size && !(file->mini_debug = binary_open_mini_debug(program, packed, &error)))
    warnings_add(file->finder->options.warnings,
                 "names are missing: the MiniDebugInfo in %s %s; supply its debug file",
                 program->path, error.message);
  return file->mini_debug;
}

struct debug_info *sym_file_debug_info(struct sym_file *file) {
  if (!file->debug_info_read && binary_has_dwarf(debug_file(file).binary))
    file->debug_info = debug_info_open(file->finder, file->program, debug_file(file));
  file->debug_info_read = true;
  return file->debug_info;
}

struct symbol_table *sym_file_symbols(struct sym_file *file) {
  if (!file->symbols_read) {
    file->symbols_read = true;
    symbol_table_add(&file->symbols, file->program.binary);
    const struct binary *more = open_stripped_symbols(file);
    if (more)
      symbol_table_add(&file->symbols, more);
    symbol_table_finish(&file->symbols, &file->functions);
  }
  return &file->symbols;
}

bool sym_file_symbol_at(struct sym_file *file, uint64_t address, struct sym_symbol *symbol) {
  const struct symbol *found = symbol_table_find(sym_file_symbols(file), address);
  if (found)
    *symbol = found->entry;
  return found != NULL;
}

const char *sym_file_import_at(const struct sym_file *file, uint64_t address) {
  return plt_slot_symbol(file->program.binary, address);
}

bool sym_file_address(const struct sym_file *file, uint64_t file_offset, uint64_t *address) {
  if (file->lacks_code) // a debug file's segments keep their addresses, but not their offsets
    return false;
  GElf_Phdr segment;
  for (size_t index = 0; binary_next_segment(file->program.binary, PT_LOAD, &index, &segment);) {
    if (file_offset - segment.p_offset < segment.p_filesz) {
      *address = segment.p_vaddr + (file_offset - segment.p_offset);
      return true;
    }
  }
  return false;
}

bool sym_file_lacks_code(const struct sym_file *file) {
  return file->lacks_code;
}

bool sym_file_code_address(const struct sym_file *file, uint64_t distance, bool starts_with_code,
                           uint64_t *address) {
  size_t index = 0;
  GElf_Phdr first;
  if (!binary_next_segment(file->program.binary, PT_LOAD, &index, &first) ||
      (starts_with_code && !(first.p_flags & PF_X)))
    return false;
  *address = first.p_vaddr + distance; // the first segment starts with the ELF header
  return binary_is_code(file->program.binary, *address);
}

bool sym_file_read(const struct sym_file *file, uint64_t address, void *buffer, size_t size) {
  struct span contents = binary_constants_at(file->program.binary, address);
  if (file->lacks_code || !contents.size || contents.size < size)
    return false;
  memcpy(buffer, contents.bytes, size);
  return true;
}

bool sym_file_read_at_offset(const struct sym_file *file, uint64_t file_offset, void *buffer,
                             size_t size) {
  struct span contents = span_slice(file->program.binary->contents, file_offset, size);
  if (!contents.overrun && size)
    memcpy(buffer, contents.bytes, size);
  return !contents.overrun;
}

struct span sym_file_contents(const struct sym_file *file, uint64_t file_offset, size_t size) {
  return file->lacks_code ? (struct span){.overrun = true}
                          : span_slice(file->program.binary->contents, file_offset, size);
}

bool sym_file_is_signal_trampoline(const struct sym_file *file, uint64_t address) {
  const struct binary *binary = file->program.binary;
  struct span wanted = machine_for(binary->header.e_machine)->signal_trampoline;
  struct span code = span_slice(binary_constants_at(binary, address), 0, wanted.size);
  return !file->lacks_code && code.size && memcmp(code.bytes, wanted.bytes, code.size) == 0;
}

const struct build_id *sym_file_build_id(const struct sym_file *file) {
  return &file->program.binary->build_id;
}

int64_t sym_file_time(const struct sym_file *file) {
  return file->program.binary->status.st_mtime;
}

bool sym_file_find_variable(const struct sym_file *file, const char *name, uint64_t *address) {
  return binary_find_variable(file->program.binary, name, address);
}

bool sym_file_slot_name(const struct sym_file *file, uint64_t slot, struct linked_name *name) {
  return !file->lacks_code && binary_slot_name(file->program.binary, slot, name);
}

enum export_kind sym_file_find_export(const struct sym_file *file, const struct linked_name *name,
                                      uint64_t *address) {
  return file->lacks_code ? EXPORT_UNKNOWN
                          : binary_find_export(file->program.binary, name, address);
}

const char *sym_file_variable_at(struct sym_file *file, uint64_t address) {
  const char *name = binary_variable_at(file->program.binary, address);
  if (!name && debug_file(file).binary)
    name = binary_variable_at(debug_file(file).binary, address);
  return name ? symbol_name_readable(&file->symbols.pool, name) : NULL;
}

Dwarf_CFI *sym_file_eh_frame(struct sym_file *file) {
  if (!file->eh_frame_read && !file->lacks_code)
    file->eh_frame = dwarf_getcfi_elf(file->program.binary->elf);
  file->eh_frame_read = true;
  return file->eh_frame;
}

// The CFI gets a view of their own, so that unwinding unpacks no other section.
static bool open_debug_frame(struct sym_file *file, const struct binary *binary) {
  debug_sections_close(&file->frame_sections);
  debug_sections_open(&file->frame_sections, binary, false);
  struct section_set set = {{[DEBUG_FRAME] = file->frame_sections.packed[DEBUG_FRAME].contents},
                            binary->header.e_machine};
  return set.of[DEBUG_FRAME].size &&
         debug_sections_unpack(&file->frame_sections, DEBUG_FRAME, DEBUG_FRAME) &&
         dwarf_view_open(&file->frame_view, &set);
}

Dwarf_CFI *sym_file_debug_frame(struct sym_file *file) {
  if (!file->debug_frame_read && !open_debug_frame(file, file->program.binary))
    open_debug_frame(file, debug_file(file).binary);
  file->debug_frame_read = true;
  return file->frame_view.dwarf ? dwarf_getcfi(file->frame_view.dwarf) : NULL;
}

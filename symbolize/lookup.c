// From an address to the calls in progress there, by DWARF where it knows and by symbols elsewhere.
#include "common/array.h"
#include "common/text.h"
#include "symbolize/sym_file.h"

#include <dwarf.h>
#include <stdlib.h>

static struct symbol *find_symbol(struct sym_file *file, uint64_t address) {
  return symbol_table_find(sym_file_symbols(file), address);
}

static struct unit *find_unit(struct sym_file *file, uint64_t address) {
  struct debug_info *info = sym_file_debug_info(file);
  return info ? debug_info_find_unit(info, address) : NULL;
}

// Whether the symbols show that the address lies in the few bytes that align the next function.
static bool is_padding(struct sym_file *file, uint64_t address) {
  const uint64_t alignment = 16;
  const struct symbol *before = find_symbol(file, (address & -alignment));
  return before && !find_symbol(file, address);
}

static struct function *find_function(struct sym_file *file, struct unit *unit, uint64_t address) {
  struct function *function = unit_find_function(unit, address, SEARCH_NAMESPACES);
  if (function || is_padding(file, address))
    return function;
  return unit_find_function(unit, address, SEARCH_EVERYWHERE);
}

// Whether a demangled name is that of a function with this unqualified name.
static bool declares(const char *demangled, const char *name) {
  size_t length = strcspn(name, "<"), size = strlen(demangled);
  for (size_t at = 0; at + length <= size; at++)
    if ((!at || strchr(": ", demangled[at - 1])) && memcmp(demangled + at, name, length) == 0 &&
        strchr("(<[", demangled[at + length]))
      return true;
  return false;
}

// A symbol has the parameter types that a DIE without a linkage name lacks. But a linker that folds
// identical functions leaves several symbols at one address, so it must agree with the DIE.
static const char *name_from_symbol(struct sym_file *file, const char *name, uint64_t address) {
  struct symbol *symbol = find_symbol(file, address);
  const char *readable = symbol ? symbol_table_name(&file->symbols, symbol) : NULL;
  if (!readable || strncmp(symbol->entry.name, "_Z", 2) != 0 || strncmp(readable, "_Z", 2) == 0)
    return NULL;
  return declares(readable, name) ? readable : NULL;
}

const char *sym_file_function_name(struct sym_file *file, Dwarf_Die *function) {
  if (dwarf_tag(function) == DW_TAG_inlined_subroutine)
    return die_names_of_call(&file->names, function);
  struct declaration declaration;
  declaration_read(&declaration, function);
  const char *name = NULL;
  Dwarf_Addr base, start, end;
  if (declaration.scoped && declaration.name && !declaration.linkage_name &&
      dwarf_ranges(function, 0, &base, &start, &end) > 0)
    name = name_from_symbol(file, declaration.name, start);
  return name ?: die_names_get(&file->names, &declaration);
}

static uint32_t number_attribute(Dwarf_Die *die, unsigned name, uint32_t otherwise) {
  Dwarf_Attribute attribute;
  Dwarf_Word value;
  return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? (uint32_t)value
                                                                         : otherwise;
}

static void describe_call(struct sym_file *file, struct inlined_call *call) {
  call->name = die_names_of_call(&file->names, &call->die);
  call->call_file = number_attribute(&call->die, DW_AT_call_file, UINT32_MAX);
  call->call_line = number_attribute(&call->die, DW_AT_call_line, 0);
  call->described = true;
}

// Adds a location for each call that is inlined at the address. `place` is the file and line of the
// address; the result is the file and line, in `function`, of the outermost inlined call.
static struct sym_location add_inlined_calls(struct sym_file *file, struct unit *unit,
                                             struct function *function, uint64_t address,
                                             struct sym_location place) {
  struct inlined_call *call = function_find_call(function, file->program.binary, address);
  for (; call; call = call->caller ? &function->calls[call->caller - 1] : NULL) {
    if (!call->described)
      describe_call(file, call);
    place.function = call->name;
    ARRAY_PUSH(file->locations, file->location_count, place);
    place = (struct sym_location){.file = unit_file_path(unit, call->call_file),
                                  .line = call->call_line};
  }
  return place;
}

size_t sym_file_lookup(struct sym_file *file, uint64_t address,
                       const struct sym_location **locations) {
  file->location_count = 0;
  struct sym_location place = {0};
  struct line_row row = {0};
  struct unit *unit = find_unit(file, address);
  if (unit && line_table_find(&unit->lines, address, &row))
    place = (struct sym_location){.file = unit_file_path(unit, row.file), .line = row.line};

  // The assembler writes a DIE for each alias, and the symbols tell better which to show.
  bool use_dies = unit && !(unit->is_assembly && find_symbol(file, address));
  struct function *function = use_dies ? find_function(file, unit, address) : NULL;
  if (function) {
    place = add_inlined_calls(file, unit, function, address, place);
    if (!function->name && (function->name = sym_file_function_name(file, &function->die)))
      function->folded_with =
          symbol_table_folded_name(sym_file_symbols(file), address, function->name);
    place.function = function->name;
    place.folded_with = function->folded_with;
  }
  struct symbol *symbol = place.function ? NULL : find_symbol(file, address);
  if (symbol) {
    // A function without rows, as from a top-level asm, is not on the last line of the one before.
    if (!function && row.address < symbol->entry.address)
      place = (struct sym_location){0};
    place.function = symbol_table_name(&file->symbols, symbol);
    if (place.function)
      place.folded_with = symbol_table_folded_name(&file->symbols, address, place.function);
  }
  if (place.function || place.file || file->location_count)
    ARRAY_PUSH(file->locations, file->location_count, place);
  *locations = file->locations;
  return file->location_count;
}

// Keeps the outer calls that another address has too. The innermost loses its line if that differs.
static size_t keep_shared_calls(struct sym_file *file, struct sym_location *calls, size_t count,
                                uint64_t other_address) {
  const struct sym_location *other;
  size_t other_count = sym_file_lookup(file, other_address, &other), shared = 0;
  for (bool agree = true; agree && shared < count; shared++) {
    struct sym_location *own = &calls[count - 1 - shared];
    const struct sym_location *theirs =
        shared < other_count ? &other[other_count - 1 - shared] : NULL;
    if (shared && !(theirs && strings_equal(own->function, theirs->function)))
      break;
    agree = theirs && own->line == theirs->line && strings_equal(own->file, theirs->file);
    own->line = agree ? own->line : 0;
  }
  memmove(calls, calls + count - shared, shared * sizeof *calls);
  return shared;
}

struct sym_location *sym_file_find_calls(struct sym_file *file, const struct sym_question *question,
                                         size_t *count) {
  const struct sym_location *found;
  *count = sym_file_lookup(file, question->address, &found);
  struct sym_location *calls = *count ? calloc(*count, sizeof *calls) : NULL;
  if (!calls) {
    *count = 0;
    return NULL;
  }
  memcpy(calls, found, *count * sizeof *calls);
  if (question->in_epilogue && *count > 1) {
    *calls = found[*count - 1];
    calls->line = 0;
    *count = 1;
  }
  ARRAY_FOR_EACH (pc, question->other_pcs, question->other_pc_count)
    *count = keep_shared_calls(file, calls, *count, question->address + (*pc - question->pc));
  return calls;
}

bool sym_file_function_die(struct sym_file *file, uint64_t address, Dwarf_Die *die) {
  struct unit *unit = find_unit(file, address);
  const struct function *function = unit ? find_function(file, unit, address) : NULL;
  if (!function)
    return false;
  debug_info_load_locations(file->debug_info);
  *die = function->die;
  return true;
}

const char *sym_file_declaring_file(struct sym_file *file, Dwarf_Die *die) {
  Dwarf_Die holder = *die;
  Dwarf_Attribute attribute;
  Dwarf_Word number;
  if (!file->debug_info || !die_find_attribute(&holder, DW_AT_decl_file, &attribute) ||
      dwarf_formudata(&attribute, &number) != 0)
    return NULL;
  struct unit *unit = debug_info_unit_of(file->debug_info, &holder);
  return unit ? unit_file_path(unit, number) : NULL;
}

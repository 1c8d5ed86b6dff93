// The tail calls that DWARF lists for a function.
#include "common/array.h"
#include "symbolize/sym_file.h"

#include <dwarf.h>

// Each of these attributes has one name in DWARF 5, and another as GNU's extension to DWARF 4.
static bool has_either(Dwarf_Die *die, unsigned standard, unsigned extension) {
  return dwarf_hasattr(die, standard) || dwarf_hasattr(die, extension);
}

static bool add_call(Dwarf_Die *call, struct sym_tail_calls *calls) {
  Dwarf_Attribute attribute;
  Dwarf_Addr end;
  unsigned name = dwarf_tag(call) == DW_TAG_call_site ? DW_AT_call_return_pc : DW_AT_low_pc;
  if (calls->count == ARRAY_LENGTH(calls->ends) ||
      dwarf_formaddr(dwarf_attr(call, name, &attribute), &end) != 0)
    return false;
  calls->ends[calls->count++] = end;
  return true;
}

static bool add_calls_within(Dwarf_Die *parent, struct sym_tail_calls *calls, unsigned depth) {
  Dwarf_Die die;
  bool fine = depth <= MAX_DIE_DEPTH;
  for (int end = dwarf_child(parent, &die); fine && !end; end = dwarf_siblingof(&die, &die)) {
    if (has_either(&die, DW_AT_call_tail_call, DW_AT_GNU_tail_call))
      fine = add_call(&die, calls);
    else if (dwarf_tag(&die) != DW_TAG_subprogram)
      fine = add_calls_within(&die, calls, depth + 1);
  }
  return fine;
}

bool sym_file_tail_calls(struct sym_file *file, uint64_t address, struct sym_tail_calls *calls) {
  struct debug_info *info = sym_file_debug_info(file);
  struct unit *unit = info ? debug_info_find_unit(info, address) : NULL;
  if (!unit)
    return false;
  struct function *function = unit_find_function(unit, address, SEARCH_NAMESPACES)
                                  ?: unit_find_function(unit, address, SEARCH_EVERYWHERE);
  calls->count = 0;
  return function &&
         (has_either(&function->die, DW_AT_call_all_calls, DW_AT_GNU_all_call_sites) ||
          has_either(&function->die, DW_AT_call_all_tail_calls, DW_AT_GNU_all_tail_call_sites)) &&
         add_calls_within(&function->die, calls, 0);
}

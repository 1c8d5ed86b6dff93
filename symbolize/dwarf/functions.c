#include "symbolize/dwarf/functions.h"

#include "common/array.h"

#include <dwarf.h>
#include <stdlib.h>

bool range_map_add_die(struct range_map *map, Dwarf_Die *die, const struct binary *binary,
                       size_t value) {
  // These look only at the abbreviation, which is far quicker than asking for the ranges.
  if (!dwarf_hasattr(die, DW_AT_low_pc) && !dwarf_hasattr(die, DW_AT_ranges))
    return false;
  size_t before = map->count;
  Dwarf_Addr base, start, end;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
    if (binary_is_code(binary, start))
      range_map_add(map, start, end, value);
  return map->count > before;
}

static void add_function(struct function_index *index, Dwarf_Die *die,
                         const struct binary *binary) {
  size_t before = index->ranges.count;
  if (range_map_add_die(&index->ranges, die, binary, index->count) &&
      !ARRAY_PUSH(index->functions, index->count, (struct function){.die = *die}))
    index->ranges.count = before;
}

static void find_functions(struct function_index *index, Dwarf_Die *parent,
                           const struct binary *binary, enum function_search search,
                           unsigned depth) {
  Dwarf_Die die;
  if (depth > MAX_DIE_DEPTH || dwarf_child(parent, &die) != 0)
    return;
  do {
    int tag = dwarf_tag(&die);
    if (tag == DW_TAG_subprogram)
      add_function(index, &die, binary);
    if (search == SEARCH_EVERYWHERE || tag == DW_TAG_namespace || tag == DW_TAG_module)
      find_functions(index, &die, binary, search, depth + 1);
  } while (dwarf_siblingof(&die, &die) == 0);
}

void function_index_read(struct function_index *index, Dwarf_Die *unit, const struct binary *binary,
                         enum function_search search) {
  function_index_free(index);
  find_functions(index, unit, binary, search, 0);
  range_map_sort(&index->ranges);
}

void function_index_free(struct function_index *index) {
  for (size_t i = 0; i < index->count; i++) {
    struct function *function = &index->functions[i];
    for (size_t call = 0; call < function->call_count; call++)
      range_map_free(&function->calls[call].callees.ranges);
    range_map_free(&function->callees.ranges);
    free(function->calls);
  }
  free(index->functions);
  range_map_free(&index->ranges);
  *index = (struct function_index){0};
}

static int64_t distance_from_line(struct function *function, uint32_t line) {
  int declared = 0;
  dwarf_decl_line(&function->die, &declared);
  return llabs((int64_t)line - declared);
}

// gold keeps the DIEs of all the functions that it folds into one. The name must go with the lines.
struct function *function_index_find(const struct function_index *index,
                                     const struct line_table *lines, uint64_t address) {
  const struct range_entry *range = range_map_find(&index->ranges, address);
  if (!range)
    return NULL;
  struct function *best = &index->functions[range->value];
  uint64_t start = range->start;
  struct line_row row;
  while ((range = range_map_next(&index->ranges, address, range)) && range->start == start &&
         line_table_find(lines, start, &row)) {
    struct function *other = &index->functions[range->value];
    if (distance_from_line(other, row.line) < distance_from_line(best, row.line))
      best = other;
  }
  return best;
}

// Adds the calls that were inlined directly into a function or a call, looking through its blocks.
static void find_calls(struct function *function, Dwarf_Die *parent, const struct binary *binary,
                       size_t caller, struct range_map *ranges, unsigned depth) {
  Dwarf_Die die;
  if (depth > MAX_DIE_DEPTH || dwarf_child(parent, &die) != 0)
    return;
  do {
    int tag = dwarf_tag(&die);
    if (tag == DW_TAG_inlined_subroutine) {
      struct inlined_call *call = ARRAY_APPEND(function->calls, function->call_count);
      if (!call)
        return;
      *call = (struct inlined_call){.die = die, .caller = caller};
      if (!range_map_add_die(ranges, &die, binary, function->call_count - 1)) {
        call->callees.read = true;
        find_calls(function, &die, binary, function->call_count, ranges, depth + 1);
      }
    } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
               tag == DW_TAG_catch_block) {
      find_calls(function, &die, binary, caller, ranges, depth + 1);
    }
  } while (dwarf_siblingof(&die, &die) == 0);
}

static struct callees *callees_of(struct function *function, size_t caller) {
  return caller ? &function->calls[caller - 1].callees : &function->callees;
}

// Finds the call that is inlined directly into `caller` at an address. Both are 1 + an index in the
// function's calls; 0 is the function itself as `caller`, and no call as the result.
static size_t find_callee(struct function *function, const struct binary *binary, size_t caller,
                          uint64_t address) {
  if (!callees_of(function, caller)->read) {
    struct callees callees = {.read = true}; // apart, because the calls move as they grow
    Dwarf_Die die = caller ? function->calls[caller - 1].die : function->die;
    find_calls(function, &die, binary, caller, &callees.ranges, 0);
    range_map_sort(&callees.ranges);
    *callees_of(function, caller) = callees;
  }
  const struct range_map *ranges = &callees_of(function, caller)->ranges;
  size_t last = 0;
  for (const struct range_entry *range = range_map_find(ranges, address); range;
       range = range_map_next(ranges, address, range))
    last = range->value + 1 > last ? range->value + 1 : last;
  return last;
}

struct inlined_call *function_find_call(struct function *function, const struct binary *binary,
                                        uint64_t address) {
  size_t innermost = 0, callee;
  for (unsigned depth = 0;
       depth < MAX_DIE_DEPTH && (callee = find_callee(function, binary, innermost, address));
       depth++)
    innermost = callee;
  return innermost ? &function->calls[innermost - 1] : NULL;
}

#include "symbolize/locals/locals.h"

#include "common/array.h"
#include "symbolize/cfi/expression.h"
#include "symbolize/dwarf/die_names.h"
#include "symbolize/locals/types.h"
#include "symbolize/sym_file.h"

#include <dwarf.h>

enum {
  MAX_SCOPE_DEPTH = 64
};

struct collector {
  struct sym_file *file;
  uint64_t address;
  struct expression_inputs frame;
  bool has_frame_base;
  uint64_t frame_base;
  const char *holder;
  struct sym_local *locals;
  size_t count;
};

struct scope {
  const char *function;
  bool active;
  int depth;
};

static bool add_to_register(const struct collector *collector, uint64_t dwarf_number,
                            int64_t offset, uint64_t *sum) {
  bool is_known = expression_register(&collector->frame, dwarf_number, sum);
  *sum += (uint64_t)offset;
  return is_known;
}

static bool find_frame_base(Dwarf_Die *function, const struct collector *collector, uint64_t cfa,
                            uint64_t *base) {
  Dwarf_Attribute attribute;
  Dwarf_Op *ops;
  size_t count;
  if (dwarf_getlocation_addr(dwarf_attr_integrate(function, DW_AT_frame_base, &attribute),
                             collector->address, &ops, &count, 1) != 1 ||
      count != 1)
    return false;
  if (ops->atom == DW_OP_call_frame_cfa) {
    *base = cfa;
    return cfa != 0;
  }
  uint64_t number = (uint64_t)(ops->atom - DW_OP_reg0);
  int64_t offset = 0;
  expression_register_offset(ops, &number, &offset);
  return add_to_register(collector, number, offset, base);
}

static bool points_into_frame(const struct register_abi *abi, uint64_t dwarf_number) {
  unsigned number = register_from_dwarf(abi, dwarf_number);
  return number == REGISTER_SP || number == REGISTER_FP || number == abi->base_pointer;
}

// A variable has one home in the frame, so any of its locations that is in the frame will do.
static bool find_home(Dwarf_Die *variable, const struct collector *collector, uint64_t *address) {
  Dwarf_Attribute attribute;
  Dwarf_Addr base, start, end;
  Dwarf_Op *ops;
  size_t count;
  if (!dwarf_attr(variable, DW_AT_location, &attribute))
    return false;
  for (ptrdiff_t next = 0;
       (next = dwarf_getlocations(&attribute, next, &base, &start, &end, &ops, &count)) > 0;) {
    uint64_t number;
    int64_t offset;
    if (count == 1 && ops->atom == DW_OP_fbreg) {
      *address = collector->frame_base + ops->number;
      return collector->has_frame_base;
    }
    if (count == 1 && expression_register_offset(ops, &number, &offset) &&
        points_into_frame(collector->frame.abi, number))
      return add_to_register(collector, number, offset, address);
  }
  return false;
}

static void add_variable(struct collector *collector, Dwarf_Die *variable, struct scope scope) {
  Dwarf_Die type;
  Dwarf_Word size = 0;
  Dwarf_Attribute attribute;
  uint64_t address = 0;
  Dwarf_Die declaration = *variable;
  const char *name = die_find_attribute(&declaration, DW_AT_name, &attribute)
                         ? dwarf_formstring(&attribute)
                         : NULL;
  if (!name || dwarf_hasattr(variable, DW_AT_declaration) || !type_of(variable, &type))
    return;
  // The address and the bounds of such an array are kept in the frame or in registers, where its
  // own overflow destroys them.
  if (!type_has_variable_length(&type) &&
      (!find_home(variable, collector, &address) || dwarf_aggregate_size(&type, &size) != 0 ||
       address + size <= address))
    return;
  struct sym_local *local = ARRAY_APPEND(collector->locals, collector->count);
  if (!local)
    return;
  *local = (struct sym_local){
      .range = {address, address + size},
      .name = name,
      .function = scope.function,
      .holder = collector->holder,
      .in_scope = scope.active,
  };
  local->is_buffer = type_holds_array(&type, &local->element_size);
  type_format(&type, local->type, sizeof local->type);
  int line;
  if (dwarf_decl_line(variable, &line) == 0)
    local->line = (unsigned)line;
  local->file = sym_file_declaring_file(collector->file, variable);
}

static void collect(struct collector *collector, Dwarf_Die *parent, struct scope scope) {
  Dwarf_Die child;
  if (scope.depth++ == MAX_SCOPE_DEPTH || dwarf_child(parent, &child) != 0)
    return;
  do {
    int tag = dwarf_tag(&child);
    if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
      add_variable(collector, &child, scope);
    } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) {
      struct scope inner = scope;
      inner.active &= dwarf_haspc(&child, collector->address) == 1;
      if (tag == DW_TAG_inlined_subroutine)
        inner.function = sym_file_function_name(collector->file, &child);
      collect(collector, &child, inner);
    }
  } while (dwarf_siblingof(&child, &child) == 0);
}

size_t sym_file_locals(struct sym_file *file, uint64_t address, const struct register_abi *abi,
                       const struct registers *registers, uint64_t cfa, struct sym_local **locals) {
  struct collector collector = {file, address, .frame = {.abi = abi, .registers = registers}};
  Dwarf_Die function;
  if (sym_file_function_die(file, address, &function)) {
    collector.has_frame_base = find_frame_base(&function, &collector, cfa, &collector.frame_base);
    collector.holder = sym_file_function_name(file, &function);
    collect(&collector, &function, (struct scope){collector.holder, true, 0});
  }
  *locals = collector.locals;
  return collector.count;
}

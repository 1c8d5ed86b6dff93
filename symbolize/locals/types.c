#include "symbolize/locals/types.h"

#include "symbolize/dwarf/die_names.h"

#include <dwarf.h>
#include <inttypes.h>
#include <stdio.h>

enum {
  MAX_TYPE_DEPTH = 8,
  MAX_MEMBERS_VISITED = 4096,
};

bool type_of(Dwarf_Die *die, Dwarf_Die *type) {
  Dwarf_Attribute attribute;
  Dwarf_Die declaration = *die;
  // libdw would follow a reference to a DWARF 5 supplementary file into the wrong file.
  return die_find_attribute(&declaration, DW_AT_type, &attribute) &&
         dwarf_whatform(&attribute) != DW_FORM_ref_sup4 && dwarf_formref_die(&attribute, type);
}

// Finds the array that the type is, or the last one that it holds.
static bool find_array(Dwarf_Die *type, int depth, int *visits_left, Dwarf_Die *array) {
  Dwarf_Die plain, member, member_type;
  if (depth == MAX_TYPE_DEPTH || dwarf_peel_type(type, &plain) != 0)
    return false;
  if (dwarf_tag(&plain) == DW_TAG_array_type) {
    *array = plain;
    return true;
  }
  bool found = false;
  for (int status = dwarf_child(&plain, &member); status == 0 && --*visits_left > 0;
       status = dwarf_siblingof(&member, &member)) {
    int tag = dwarf_tag(&member);
    if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) && type_of(&member, &member_type))
      found |= find_array(&member_type, depth + 1, visits_left, array);
  }
  return found;
}

bool type_holds_array(Dwarf_Die *type, uint64_t *element_size) {
  Dwarf_Die array, element;
  if (!find_array(type, 0, &(int){MAX_MEMBERS_VISITED}, &array))
    return false;
  if (!type_of(&array, &element) || dwarf_aggregate_size(&element, element_size) != 0)
    *element_size = 0;
  return true;
}

static bool find_length(Dwarf_Die *bound, Dwarf_Word *length) {
  Dwarf_Attribute attribute;
  if (dwarf_formudata(dwarf_attr(bound, DW_AT_count, &attribute), length) == 0)
    return true;
  if (dwarf_formudata(dwarf_attr(bound, DW_AT_upper_bound, &attribute), length) != 0)
    return false;
  ++*length;
  return true;
}

bool type_has_variable_length(Dwarf_Die *type) {
  Dwarf_Die array, bound;
  Dwarf_Word length;
  if (dwarf_peel_type(type, &array) != 0 || dwarf_tag(&array) != DW_TAG_array_type)
    return false;
  for (int status = dwarf_child(&array, &bound); status == 0;
       status = dwarf_siblingof(&bound, &bound))
    if (!find_length(&bound, &length))
      return true;
  return false;
}

static void write_bounds(FILE *out, Dwarf_Die *array) {
  Dwarf_Die bound;
  for (int status = dwarf_child(array, &bound); status == 0;
       status = dwarf_siblingof(&bound, &bound)) {
    Dwarf_Word length;
    if (find_length(&bound, &length))
      fprintf(out, "[%" PRIu64 "]", length);
    else
      fputs("[]", out);
  }
}

static void write_type(FILE *out, Dwarf_Die *type, int depth) {
  static const char *const prefixes[] = {
      [DW_TAG_structure_type] = "struct ",  [DW_TAG_union_type] = "union ",
      [DW_TAG_enumeration_type] = "enum ",  [DW_TAG_const_type] = "const ",
      [DW_TAG_volatile_type] = "volatile ",
  };
  int tag = dwarf_tag(type);
  if (tag > 0 && tag <= DW_TAG_volatile_type && prefixes[tag])
    fputs(prefixes[tag], out);

  Dwarf_Die inner;
  const char *name = dwarf_diename(type);
  if (name)
    fputs(name, out);
  else if (tag == DW_TAG_subroutine_type)
    fputs("function", out);
  else if (depth < MAX_TYPE_DEPTH && type_of(type, &inner))
    write_type(out, &inner, depth + 1);
  else
    fputs(dwarf_haschildren(type) ? "{...}" : "void", out);

  if (tag == DW_TAG_pointer_type && !name)
    fputs(" *", out);
  else if (tag == DW_TAG_array_type)
    write_bounds(out, type);
}

void type_format(Dwarf_Die *type, char *text, size_t capacity) {
  text[0] = text[capacity - 1] = '\0';
  FILE *out = fmemopen(text, capacity - 1, "w");
  if (!out)
    return;
  write_type(out, type, 0);
  fclose(out);
}

#include "symbolize/dwarf/die_names.h"

#include "common/array.h"
#include "symbolize/elf/symbol_names.h"

#include <dwarf.h>
#include <string.h>

enum {
  MAX_REFERENCES = 16,
  MAX_SCOPES = 64,
};

static const char *string_attribute(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_hasattr(die, name) ? dwarf_formstring(dwarf_attr(die, name, &attribute)) : NULL;
}

static bool resolve_reference(Dwarf_Attribute reference, Dwarf_Die *die) {
  // libdw 0.188 follows DWARF 5's references to a supplement within the wrong file.
  if (reference.form == DW_FORM_ref_sup4 || reference.form == DW_FORM_ref_sup8)
    reference.form = DW_FORM_GNU_ref_alt;
  Dwarf_Die target;
  if (!reference.valp || !dwarf_formref_die(&reference, &target))
    return false;
  *die = target;
  return true;
}

static bool follow(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute reference;
  return dwarf_attr(die, name, &reference) && resolve_reference(reference, die);
}

bool die_find_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *attribute) {
  for (unsigned i = 0; !dwarf_attr(die, name, attribute); i++)
    if (i == MAX_REFERENCES ||
        !(follow(die, DW_AT_abstract_origin) || follow(die, DW_AT_specification)))
      return false;
  return true;
}

// A unit that dwz made names no language, and counts as having scopes.
static bool has_scopes(Dwarf_Die *die) {
  enum {
    LANGUAGE_C17 = 0x2c
  };
  Dwarf_Die unit;
  int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
  return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
         language != DW_LANG_C11 && language != LANGUAGE_C17 && language != DW_LANG_Mips_Assembler;
}

struct declaration_reader {
  struct declaration *declaration;
  Dwarf_Attribute reference; // to the next DIE
};

static int note_attribute(Dwarf_Attribute *attribute, void *context) {
  struct declaration_reader *reader = context;
  struct declaration *declaration = reader->declaration;
  unsigned code = attribute->code;
  if (code == DW_AT_name && !declaration->name)
    declaration->name = dwarf_formstring(attribute);
  if ((code == DW_AT_linkage_name || code == DW_AT_MIPS_linkage_name) && !declaration->linkage_name)
    declaration->linkage_name = dwarf_formstring(attribute);
  if (code == DW_AT_abstract_origin || code == DW_AT_specification)
    reader->reference = *attribute;
  return DWARF_CB_OK;
}

void declaration_read(struct declaration *declaration, Dwarf_Die *function) {
  *declaration = (struct declaration){.die = *function};
  Dwarf_Die *die = &declaration->die;
  for (unsigned i = 0; i < MAX_REFERENCES; i++) {
    struct declaration_reader reader = {.declaration = declaration};
    dwarf_getattrs(die, note_attribute, &reader, 0);
    if (!resolve_reference(reader.reference, die))
      break;
  }
  declaration->scoped = has_scopes(die);
  if (!declaration->linkage_name && declaration->name && strncmp(declaration->name, "_Z", 2) == 0)
    declaration->linkage_name = declaration->name; // mangled by hand, or by the assembler
}

// DIEs do not point to their parents. They lie in order, though, so a DIE is within the last child
// that starts at or before it.
struct children {
  size_t count;
  void *addresses[];
};

static const struct children *children_of(struct die_names *names, Dwarf_Die *parent) {
  const struct children *known = cache_get(&names->children, parent->addr);
  if (known)
    return known;
  AUTO_FREE void **addresses = NULL;
  size_t count = 0;
  Dwarf_Die die;
  for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die))
    if (!ARRAY_PUSH(addresses, count, die.addr))
      return NULL;
  size_t size = count * sizeof *addresses;
  struct children *children = count ? pool_zeroed(&names->pool, 1, sizeof *children + size) : NULL;
  if (children) {
    children->count = count;
    memcpy(children->addresses, addresses, size);
    cache_put(&names->children, parent->addr, children);
  }
  return children;
}

static bool step_towards(struct die_names *names, Dwarf_Die *die, const Dwarf_Die *target) {
  const struct children *children = children_of(names, die);
  if (!children || children->addresses[0] > target->addr)
    return false;
  void *const *child = children->addresses;
  for (size_t count = children->count; count > 1; count -= count / 2)
    child += child[count / 2] <= target->addr ? count / 2 : 0;
  return dwarf_die_addr_die(dwarf_cu_getdwarf(die->cu), *child, die) != NULL;
}

static bool is_scope(int tag) {
  return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
         tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

// The nearest namespace, class or function around a DIE.
static bool find_scope(struct die_names *names, Dwarf_Die *inner, Dwarf_Die *scope) {
  bool found = false;
  Dwarf_Die die;
  if (!dwarf_diecu(inner, &die, NULL, NULL))
    return false;
  while (step_towards(names, &die, inner) && die.addr != inner->addr) {
    if (is_scope(dwarf_tag(&die))) {
      *scope = die;
      found = true;
    }
  }
  return found;
}

static bool has_call_operator(Dwarf_Die *type) {
  Dwarf_Die die;
  for (int end = dwarf_child(type, &die); !end; end = dwarf_siblingof(&die, &die)) {
    const char *name = string_attribute(&die, DW_AT_name);
    if (name && strncmp(name, "operator()", strlen("operator()")) == 0)
      return true;
  }
  return false;
}

// Names an unnamed scope as the demangler would, but for what only a linkage name records.
static const char *placeholder(Dwarf_Die *scope) {
  if (dwarf_tag(scope) == DW_TAG_namespace)
    return "(anonymous namespace)";
  return has_call_operator(scope) ? "{lambda}" : "{unnamed type}";
}

static const char *full_name(struct die_names *names, struct declaration *declaration,
                             unsigned depth);

static const char *qualify(struct die_names *names, struct declaration *declaration,
                           unsigned depth) {
  const char *name = declaration->name;
  Dwarf_Die scope;
  if (!name && dwarf_tag(&declaration->die) != DW_TAG_subprogram && depth > 0)
    name = placeholder(&declaration->die);
  if (!name || depth > MAX_SCOPES || !find_scope(names, &declaration->die, &scope))
    return name;
  struct declaration outer;
  follow(&scope, DW_AT_signature); // with type units, what stands here is only a stub
  declaration_read(&outer, &scope);
  const char *prefix = full_name(names, &outer, depth + 1);
  return prefix ? pool_format(&names->pool, "%s::%s", prefix, name) : name;
}

static const char *full_name(struct die_names *names, struct declaration *declaration,
                             unsigned depth) {
  const char *linkage_name = declaration->linkage_name;
  const void *key = linkage_name ? (const void *)linkage_name : declaration->die.addr;
  const char *name = cache_get(&names->names, key);
  if (name)
    return name;
  if (linkage_name)
    name = symbol_name_demangled(&names->pool, linkage_name);
  if (!name)
    name = qualify(names, declaration, depth) ?: linkage_name;
  cache_put(&names->names, key, name);
  return name;
}

const char *die_names_get(struct die_names *names, struct declaration *declaration) {
  // In C a linkage name is an assembler label, such as glibc's __GI_raise for raise.
  if (!declaration->scoped)
    return declaration->name ?: declaration->linkage_name;
  return full_name(names, declaration, 0);
}

// The names are cached, because a few functions account for most inlined calls.
const char *die_names_of_call(struct die_names *names, Dwarf_Die *call) {
  Dwarf_Die origin = *call;
  follow(&origin, DW_AT_abstract_origin);
  const char *name = cache_get(&names->origins, origin.addr);
  if (!name) {
    struct declaration declaration;
    declaration_read(&declaration, &origin);
    name = die_names_get(names, &declaration);
    cache_put(&names->origins, origin.addr, name);
  }
  return name;
}

void die_names_free(struct die_names *names) {
  pool_free(&names->pool);
  cache_free(&names->names);
  cache_free(&names->origins);
  cache_free(&names->children);
}

#include "symbolize/elf/symbol_table.h"

#include "common/array.h"
#include "common/text.h"
#include "symbolize/arch/machines.h"
#include "symbolize/elf/dynamic.h"
#include "symbolize/elf/plt.h"
#include "symbolize/elf/symbol_names.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
  VERSION_HIDDEN = 0x8000
};

// A walk over the defined, named symbols of a file's tables. Set the binary, and zero the rest.
struct symbol_walk {
  const struct binary *binary;
  struct binary_section section;
  Elf_Data *data;
  struct span names;
  struct span versions;
  int index;
  GElf_Sym symbol;
  const char *name;
};

static bool open_next_section(struct symbol_walk *walk) {
  const struct binary *binary = walk->binary;
  const GElf_Shdr *header = &walk->section.header;
  while (binary_next_section(binary, &walk->section)) {
    GElf_Shdr names;
    if ((header->sh_type != SHT_SYMTAB && header->sh_type != SHT_DYNSYM) ||
        !gelf_getshdr(elf_getscn(binary->elf, header->sh_link), &names) ||
        names.sh_type != SHT_STRTAB)
      continue;
    walk->data = elf_getdata(walk->section.handle, NULL);
    walk->names = span_slice(binary->contents, names.sh_offset, names.sh_size);
    walk->versions =
        header->sh_type == SHT_DYNSYM ? binary_section(binary, ".gnu.version") : (struct span){0};
    return true;
  }
  return false;
}

static bool walk_next_table(struct symbol_walk *walk) {
  walk->index = 0;
  if (binary_has_sections(walk->binary)) {
    if (!open_next_section(walk))
      return false;
  } else if (walk->data || !(walk->data = binary_dynamic_symbols(walk->binary, &walk->names))) {
    return false;
  }
  walk->names = span_whole_strings(walk->names);
  return true;
}

static bool walk_next_symbol(struct symbol_walk *walk) {
  while (gelf_getsym(walk->data, ++walk->index, &walk->symbol)) {
    size_t name = walk->symbol.st_name;
    if (walk->symbol.st_shndx != SHN_UNDEF && name && name < walk->names.size) {
      walk->name = (const char *)walk->names.bytes + name;
      return true;
    }
  }
  return false;
}

static bool is_code_symbol(const struct binary *binary, const GElf_Sym *symbol) {
  unsigned type = GELF_ST_TYPE(symbol->st_info);
  return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
         symbol->st_shndx != SHN_ABS && binary_is_code(binary, symbol->st_value);
}

static void add_symbols(struct symbol_table *table, struct symbol_walk *walk) {
  bool seen_local = false; // locals come first
  while (walk_next_symbol(walk)) {
    if (!is_code_symbol(walk->binary, &walk->symbol) ||
        machine_is_mapping_symbol(walk->binary->header.e_machine, walk->name))
      continue;
    struct symbol *symbol = ARRAY_APPEND(table->symbols, table->count);
    if (!symbol)
      return;
    struct span version = span_from(walk->versions, 2 * (uint64_t)walk->index);
    symbol->entry = (struct sym_symbol){walk->name, walk->symbol.st_value, walk->symbol.st_size};
    symbol->binding = GELF_ST_BIND(walk->symbol.st_info);
    symbol->is_function = GELF_ST_TYPE(walk->symbol.st_info) != STT_NOTYPE;
    symbol->is_ifunc = GELF_ST_TYPE(walk->symbol.st_info) == STT_GNU_IFUNC;
    symbol->old_version = span_integer(&version, 2) & VERSION_HIDDEN;
    seen_local |= symbol->binding == STB_LOCAL;
    symbol->among_locals = seen_local;
  }
}

void symbol_table_add(struct symbol_table *table, const struct binary *binary) {
  for (struct symbol_walk walk = {.binary = binary}; walk_next_table(&walk);)
    add_symbols(table, &walk);
}

bool binary_find_variable(const struct binary *binary, const char *name, uint64_t *address) {
  for (struct symbol_walk walk = {.binary = binary}; walk_next_table(&walk);) {
    while (walk_next_symbol(&walk)) {
      *address = walk.symbol.st_value;
      if (GELF_ST_TYPE(walk.symbol.st_info) == STT_OBJECT && strcmp(walk.name, name) == 0)
        return true;
    }
  }
  return false;
}

const char *binary_variable_at(const struct binary *binary, uint64_t address) {
  for (struct symbol_walk walk = {.binary = binary}; walk_next_table(&walk);)
    while (walk_next_symbol(&walk))
      if (GELF_ST_TYPE(walk.symbol.st_info) == STT_OBJECT &&
          address - walk.symbol.st_value < walk.symbol.st_size)
        return walk.name;
  return NULL;
}

// A symbol without a size, as from assembly, runs up to the next sign of another function. But
// where static functions were stripped one of them may follow unseen, so there it names one byte.
static uint64_t infer_size(const struct symbol_table *table, const struct symbol *symbol) {
  uint64_t address = symbol->entry.address;
  const struct range_entry *section = range_map_find(&table->functions->program->code, address);
  if (!section || !symbol->among_locals)
    return 1;
  const struct range_entry *next = range_map_above(&table->ranges, address);
  uint64_t end = eh_frame_next_function(table->functions, address);
  return MIN(MIN(end, section->end), next ? next->start : UINT64_MAX) - address;
}

static void index_symbols(struct symbol_table *table) {
  table->ranges.count = 0;
  for (size_t i = 0; i < table->count; i++) {
    const struct sym_symbol *entry = &table->symbols[i].entry;
    range_map_add(&table->ranges, entry->address, entry->address + (entry->size ?: 1), i);
  }
  range_map_sort(&table->ranges);
}

void symbol_table_finish(struct symbol_table *table, struct eh_frame_functions *functions) {
  table->functions = functions;
  plt_index_sections(functions->program, &table->plt_sections);
  index_symbols(table);
}

void symbol_table_free(struct symbol_table *table) {
  free(table->symbols);
  range_map_free(&table->ranges);
  range_map_free(&table->plt_sections);
  pool_free(&table->pool);
}

// Lower is better: `malloc` rather than `__libc_malloc`, `free` rather than `cfree`, and in
// a resolver its own name rather than its IFUNC's. A sanitizer's interceptor goes by its own name,
// and not by that of the function which it stands in for.
static uint64_t alias_rank(const struct symbol *symbol) {
  const char *name = symbol->entry.name;
  size_t length = strcspn(name, "@");
  bool old_version = symbol->old_version || (name[length] == '@' && name[length + 1] != '@');
  uint64_t rank = !symbol->is_function;
  rank = rank << 1 | symbol->is_ifunc;
  rank = rank << 1 | !starts_with(name, "__interceptor_");
  rank = rank << 1 | (symbol->binding == STB_LOCAL);
  rank = rank << 1 | old_version;
  rank = rank << 8 | MIN(strspn(name, "_"), UINT8_MAX);
  rank = rank << 1 | (symbol->binding == STB_WEAK);
  return rank << 32 | MIN(length, UINT32_MAX);
}

static struct symbol *best_of(struct symbol *best, struct symbol *other) {
  return !best || alias_rank(other) < alias_rank(best) ? other : best;
}

// Returns the best of the innermost symbols that cover the address, or NULL.
static struct symbol *find_among(const struct symbol_table *table, uint64_t address,
                                 bool only_ifuncs) {
  struct symbol *best = NULL;
  for (const struct range_entry *range = range_map_find(&table->ranges, address);
       range && (!best || range->start == best->entry.address);
       range = range_map_next(&table->ranges, address, range))
    if (only_ifuncs ? table->symbols[range->value].is_ifunc
                    : table->symbols[range->value].entry.size != 0)
      best = best_of(best, &table->symbols[range->value]);
  return best;
}

static struct symbol *find_sized(const struct symbol_table *table, uint64_t address) {
  return find_among(table, address, false);
}

// Looks at the nearest symbols below the address. If one of them has a size, it ended too soon.
static struct symbol *find_sizeless(struct symbol_table *table, uint64_t address) {
  const struct range_entry *above = range_map_above(&table->ranges, address);
  size_t end = above ? (size_t)(above - table->ranges.ranges) : table->ranges.count;
  const struct range_entry *ranges = table->ranges.ranges;
  struct symbol *best = NULL;
  for (size_t i = end; i-- > 0 && ranges[i].start == ranges[end - 1].start;) {
    struct symbol *symbol = &table->symbols[ranges[i].value];
    if (symbol->entry.size)
      return NULL;
    if (address - symbol->entry.address < infer_size(table, symbol))
      best = best_of(best, symbol);
  }
  // A label within a function says nothing about what follows that function.
  return best && !find_sized(table, best->entry.address) ? best : NULL;
}

// The stub of one of the program's own IFUNCs has no target's name. lld may put the IFUNC's symbol
// on the stub, and mold a label such as "f$pltgot". Otherwise it lies at the resolver.
static const char *ifunc_stub_name(struct symbol_table *table, const struct plt_stub *stub) {
  const struct range_entry *label = range_map_find(&table->ranges, stub->address);
  bool labelled = label && table->symbols[label->value].is_function;
  const struct symbol *symbol =
      labelled ? &table->symbols[label->value] : find_among(table, stub->resolver, true);
  const char *name = symbol ? symbol->entry.name : NULL;
  return name ? pool_format(&table->pool, "%.*s@plt", (int)strcspn(name, "@$"), name) : NULL;
}

static void add_stubs(struct symbol_table *table) {
  AUTO_FREE struct plt_stub *stubs = NULL;
  size_t count = plt_read_stubs(table->functions->program, &stubs);
  ARRAY_FOR_EACH (stub, stubs, count) {
    const char *name = stub->target ? pool_format(&table->pool, "%s@plt", stub->target)
                                    : ifunc_stub_name(table, stub);
    struct symbol *symbol = name ? ARRAY_APPEND(table->symbols, table->count) : NULL;
    if (symbol)
      *symbol = (struct symbol){.entry = {name, stub->address, stub->size}, .is_function = true};
  }
  index_symbols(table);
}

struct symbol *symbol_table_find(struct symbol_table *table, uint64_t address) {
  struct symbol *symbol = find_sized(table, address);
  if (!symbol && !table->has_stubs && range_map_find(&table->plt_sections, address)) {
    table->has_stubs = true;
    add_stubs(table);
    symbol = find_sized(table, address);
  }
  return symbol ?: find_sizeless(table, address);
}

const char *symbol_table_name(struct symbol_table *table, struct symbol *symbol) {
  if (!symbol->readable_name)
    symbol->readable_name = symbol_name_readable(&table->pool, symbol->entry.name);
  return symbol->readable_name;
}

// A symbol table does not tell a folded function from a second name of one function. Libraries make
// such aliases weak, versioned, or reserved by a leading underscore. In C++ and Rust, whose mangled
// names start so and are often weak, an alias demangles to the same text.
static bool may_be_alias(const struct symbol *symbol) {
  const char *name = symbol->entry.name;
  bool is_mangled = name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
  return !symbol->is_function || symbol->is_ifunc || symbol->old_version || strpbrk(name, "@$") ||
         (!is_mangled && (name[0] == '_' || symbol->binding == STB_WEAK));
}

const char *symbol_table_folded_name(struct symbol_table *table, uint64_t address,
                                     const char *shown) {
  const struct range_entry *first = range_map_find(&table->ranges, address);
  if (!first || !range_map_next(&table->ranges, address, first))
    return NULL;
  const char *other = NULL;
  bool has_shown = false;
  for (const struct range_entry *range = first; range && range->start == first->start;
       range = range_map_next(&table->ranges, address, range)) {
    struct symbol *symbol = &table->symbols[range->value];
    const char *name = may_be_alias(symbol) ? NULL : symbol_table_name(table, symbol);
    if (name && strcmp(name, shown) == 0)
      has_shown = true;
    else if (name && !other)
      other = name;
    else if (name && strcmp(name, other) != 0 && shown[0] != '_')
      return other; // two names prove the folding, even if DWARF spells the one shown differently
  }
  return has_shown ? other : NULL;
}

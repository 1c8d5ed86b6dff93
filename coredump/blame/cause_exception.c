// An exception of C++ that ended in std::terminate: its type by its type_info, and its text by what
// the machine code of its own what() would return.
#include "common/array.h"
#include "coredump/blame/cause_parts.h"
#include "coredump/blame/thrown.h"
#include "coredump/walk/values.h"
#include "symbolize/elf/demangle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  MAX_DEPTH = 32,  // of frames, from abort through a handler of the program's own
  MAX_BASES = 256, // that are visited, in all
  WHAT_SLOT = 2,   // in std::exception's virtual table, after the two destructors
  IS_VIRTUAL = 1,  // among the flags of a base class, which lie below its offset
  OFFSET_SHIFT = 8,
};

// A class's std::type_info. Which fields follow the name depends on the class of that object.
struct type_info {
  uint64_t virtual_table, name;
  union {
    uint64_t sole_base;
    struct {
      uint32_t flags, base_count;
    };
  };
};

struct base_class {
  uint64_t type_info;
  int64_t offset_and_flags;
};

// A constant string is seldom in the core, and comes from its module's file. One that is too long
// ends in dots.
static bool read_string(struct modules *modules, uint64_t address, char *text, size_t size) {
  for (size_t length = 0; length < size; length++) {
    if (!modules_read_code(modules, address + length, text + length, 1)) {
      *text = '\0';
      return false;
    }
    if (!text[length])
      return true;
  }
  memcpy(text + size - sizeof "...", "...", sizeof "...");
  return true;
}

// GCC puts a star before the name of a type that has no linkage.
static bool read_type_name(struct modules *modules, uint64_t type_info, char *text, size_t size) {
  uint64_t address;
  char first;
  if (!target_read_word(modules->target, type_info + offsetof(struct type_info, name), &address) ||
      !modules_read_code(modules, address, &first, 1))
    return false;
  return read_string(modules, address + (first == '*'), text, size) && *text;
}

static bool is_type(struct modules *modules, uint64_t type_info, const char *mangled) {
  char name[64];
  return read_type_name(modules, type_info, name, sizeof name) && strcmp(name, mangled) == 0;
}

// Returns the address of the std::exception within an object of this type, or 0.
static uint64_t find_standard_base(struct modules *modules, struct thrown part, unsigned *visits) {
  struct target *target = modules->target;
  struct type_info type;
  uint64_t kind;
  if (is_type(modules, part.type_info, "St9exception"))
    return part.object;
  if (++*visits > MAX_BASES || !target_read(target, part.type_info, &type, sizeof type) ||
      !target_read_word(target, type.virtual_table - WORD_BYTES, &kind))
    return 0;
  // The second is libstdc++'s own subclass of the first, for the failures of streams.
  if (is_type(modules, kind, "N10__cxxabiv120__si_class_type_infoE") ||
      is_type(modules, kind, "St19__iosfail_type_info"))
    return find_standard_base(modules, (struct thrown){part.object, type.sole_base}, visits);
  if (!is_type(modules, kind, "N10__cxxabiv121__vmi_class_type_infoE"))
    return 0;
  uint64_t found = 0;
  struct base_class base;
  for (size_t i = 0; !found && i < MIN(type.base_count, MAX_BASES); i++) {
    if (!target_read(target, part.type_info + sizeof type + i * sizeof base, &base, sizeof base))
      return 0;
    uint64_t offset = (uint64_t)(base.offset_and_flags >> OFFSET_SHIFT), table;
    if (base.offset_and_flags & IS_VIRTUAL && !(target_read_word(target, part.object, &table) &&
                                                target_read_word(target, table + offset, &offset)))
      return 0;
    found =
        find_standard_base(modules, (struct thrown){part.object + offset, base.type_info}, visits);
  }
  return found;
}

static void read_what(struct engine *engine, struct thrown thrown, struct crash_cause *cause) {
  uint64_t object = find_standard_base(&engine->modules, thrown, &(unsigned){0}), table, what;
  if (!object || !target_read_word(engine->target, object, &table) ||
      !target_read_word(engine->target, table + (uint64_t)WHAT_SLOT * WORD_BYTES, &what))
    return;
  struct traced_value text = value_of_result(&engine->sites, what, object);
  if (text.known && !text.is_base)
    read_string(&engine->modules, text.number, cause->message, sizeof cause->message);
}

// The demangler takes symbols alone, so the type is made into the symbol of its name.
static bool name_type(struct modules *modules, uint64_t type_info, struct crash_cause *cause) {
  static const char prefix[] = "_ZTS", words[] = "typeinfo name for ";
  char symbol[2 * sizeof cause->exception_type] = "_ZTS", *mangled = symbol + strlen(prefix);
  if (!read_type_name(modules, type_info, mangled, sizeof symbol - strlen(prefix)))
    return false;
  AUTO_FREE char *readable = demangle(symbol);
  bool is_demangled = readable && strncmp(readable, words, strlen(words)) == 0;
  snprintf(cause->exception_type, sizeof cause->exception_type, "%.*s",
           (int)sizeof cause->exception_type - 1,
           is_demangled ? readable + strlen(words) : mangled);
  return true;
}

// The index of the frame, or 0. The runtimes' own functions go to the handler without
// std::terminate, by way of functions that have no dynamic symbol.
static size_t find_terminate(const struct frames *frames) {
  static const char *const names[] = {"_ZSt9terminatev",       "__cxa_call_terminate",
                                      "__cxa_call_unexpected", "__gxx_personality_v0",
                                      "__cxa_throw",           "__cxa_rethrow"};
  for (size_t i = 1; i < MIN(frames->count, MAX_DEPTH) && !frames->items[i].is_restorer; i++)
    ARRAY_FOR_EACH (name, names, ARRAY_LENGTH(names))
      if (site_is_named(frames->items[i].site, *name))
        return i;
  return 0;
}

bool cause_is_uncaught_exception(struct engine *engine, const struct trace *trace,
                                 struct crash_cause *cause) {
  size_t index = find_terminate(&trace->frames);
  struct thrown thrown;
  if (!index || !thrown_find(engine, trace, index, &thrown) ||
      !name_type(&engine->modules, thrown.type_info, cause))
    return false;
  cause->kind = SHSTK_CRASH_UNCAUGHT_EXCEPTION;
  cause->terminate_frame = index;
  read_what(engine, thrown, cause);
  return true;
}

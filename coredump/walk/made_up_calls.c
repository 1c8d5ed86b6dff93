#include "coredump/walk/made_up_calls.h"

#include "common/array.h"

#include <stdlib.h>
#include <string.h>

enum {
  LINK_SAVE_BYTES = 16,          // that the handler pushes, with the link register at their start
  MAX_SEARCHED_BYTES = 64 << 10, // of a function, for an instruction that takes its own label
};

// A function that is written in assembly has a suffix, such as ".abi0".
static bool is_in_runtime(const struct site *site, const char *function) {
  static const char package[] = "runtime.";
  struct sym_symbol symbol;
  if (!site->has_rules || !site->file ||
      !sym_file_symbol_at(site->file, site_file_address(site), &symbol) ||
      strncmp(symbol.name, package, strlen(package)) != 0)
    return false;
  const char *name = symbol.name + strlen(package);
  size_t length = strlen(function);
  return strncmp(name, function, length) == 0 &&
         (!name[length] || strcmp(name + length, ".abi0") == 0);
}

bool go_is_outermost(const struct site *site) {
  return is_in_runtime(site, "goexit") || is_in_runtime(site, "rt0_go") ||
         is_in_runtime(site, "mcall") || (!site->exact && is_in_runtime(site, "clone"));
}

static void undo_link_save(struct target *target, struct step *step) {
  uint64_t link;
  if (target->arch->pushed_by_call)
    return;
  if (target_read_word(target, step->cfa, &link))
    register_set(&step->caller, target->arch->abi.return_address, link);
  register_set(&step->caller, REGISTER_SP, step->cfa + LINK_SAVE_BYTES);
}

struct label {
  uint64_t address;
  bool is_taken;
};

static void note_reference(void *context, uint64_t from, uint64_t to, enum reference_kind kind) {
  struct label *label = context;
  (void)from;
  label->is_taken |= kind == REFERENCE_ADDRESS && to == label->address;
}

// Whether the function at the site computes that very address. An overwrite is most unlikely to
// leave such a one.
static bool is_taken_label(struct engine *engine, const struct site *site) {
  struct range range;
  if (!site->has_rules || !site_function_range(site, &range) || !range_holds(range, site->pc) ||
      range_size(range) > MAX_SEARCHED_BYTES)
    return false;
  struct label label = {.address = site->pc};
  AUTO_FREE uint8_t *bytes = malloc(range_size(range));
  if (bytes && modules_read_code(&engine->modules, range.start, bytes, range_size(range)))
    engine->target->arch->instructions->find_references(
        (struct span){.bytes = bytes, .size = range_size(range)}, range.start, !site->module->bias,
        note_reference, &label);
  return label.is_taken;
}

struct site *made_up_caller(struct engine *engine, const struct site *site, struct step *step) {
  struct site *caller = sites_get(&engine->sites, step->found, false);
  if (is_in_runtime(caller, "goexit"))
    return caller;
  bool panics = is_in_runtime(site, "sigpanic") || is_in_runtime(site, "sigpanic0");
  bool follows_call = sites_could_return_to(&engine->sites, step->found);
  if (!panics && !is_in_runtime(site, "asyncPreempt"))
    return !follows_call && site->has_rules && is_taken_label(engine, caller) ? caller : NULL;
  undo_link_save(engine->target, step);
  // After a call through a nil pointer, the handler lets that call stand for its own.
  bool was_calling = panics && follows_call && !site_callee(caller);
  return was_calling ? caller : sites_get(&engine->sites, step->found, true);
}

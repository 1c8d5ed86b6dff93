#include "coredump/walk/sites.h"

#include "common/array.h"
#include "coredump/arch/flow/layout.h"
#include "coredump/walk/without_cfi.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare_sites(const void *left, const void *right) {
  const struct site *a = left, *b = right;
  if (a->pc != b->pc)
    return a->pc < b->pc ? -1 : 1;
  if (a->other_pc_count != b->other_pc_count)
    return a->other_pc_count < b->other_pc_count ? -1 : 1;
  if (a->other_pc_count)
    return memcmp(a->other_pcs, b->other_pcs, a->other_pc_count * sizeof *a->other_pcs);
  return a->exact != b->exact ? a->exact - b->exact : a->in_epilogue - b->in_epilogue;
}

static void free_site(void *item) {
  struct site *site = item;
  sym_rules_close(&site->rules);
  free(site->locations);
  free(site->other_pcs);
  free(site);
}

void sites_open(struct sites *sites, struct modules *modules) {
  *sites = (struct sites){.modules = modules, .nowhere = {.owner = sites}};
  bounds_open(&sites->bounds, modules, &sites->out_of_memory);
}

void sites_close(struct sites *sites) {
  tdestroy(sites->tree, free_site);
  bounds_close(&sites->bounds);
  jit_interface_close(&sites->jit_interface);
  perf_map_close(&sites->perf_map);
}

uint64_t site_file_address(const struct site *site) {
  return site->offset - !site->exact;
}

bool site_is_generated(const struct site *site) {
  const struct region *region = target_region(site->owner->modules->target, site_address(site));
  return region && region->executable &&
         (!site->module || (!site->module->segment_count && !site->module->file));
}

// CFI is always right at a call, so it can be out of date only at an exact address.
static bool rules_are_stale(struct site *site) {
  if (!site_arch(site)->rules_may_be_stale || !site->exact || site->rules.outermost ||
      site->rules.signal_frame)
    return false;
  const struct code_facts *facts = site_facts(site);
  if (!facts->has_frame_size)
    return false;
  if (site->rules.cfa_register == REGISTER_FP)
    return facts->frame_pointer_is_callers;
  return site->rules.cfa_register == REGISTER_SP &&
         (uint64_t)site->rules.cfa_offset != facts->frame_size;
}

static void locate(struct site *site, struct modules *modules) {
  site->module = modules_find(modules, site_address(site));
  if (!site->module)
    return;
  struct sym_file *file = module_file(modules, site->module);
  site->has_offset = module_file_address(modules, site->module, site_address(site), &site->offset);
  site->offset += !site->exact;
  site->file = site->has_offset ? file : NULL;
  site->has_rules = site->file && sym_rules_open(file, &site_arch(site)->abi,
                                                 site_file_address(site), &site->rules);
  site->has_stale_rules = site->has_rules && rules_are_stale(site);
  site->has_rules &= !site->has_stale_rules;
}

// Sites are kept from one sample to the next, while a JIT compiler may use their addresses again.
static bool may_ask_jit(const struct site *site) {
  return site_is_generated(site) && !site->owner->modules->target->is_sampled;
}

static void locate_generated(struct site *site, struct sites *sites) {
  site->jit_file = jit_interface_file(&sites->jit_interface, sites->modules, site_address(site));
  site->has_rules = site->jit_file && sym_rules_open(site->jit_file, &site_arch(site)->abi,
                                                     site_address(site), &site->rules);
}

static struct site *intern(struct site key) {
  struct sites *sites = key.owner;
  struct site **found = tfind(&key, &sites->tree, compare_sites);
  if (found)
    return *found;
  struct site *site = malloc(sizeof *site);
  if (site)
    *site = key;
  if (!site || !tsearch(site, &sites->tree, compare_sites)) {
    free(site);
    sites->out_of_memory = true;
    return &sites->nowhere;
  }
  locate(site, sites->modules);
  if (may_ask_jit(site))
    locate_generated(site, sites);
  sites->stray_count += !site->module || !modules_hold_code(sites->modules, site_address(site));
  return site;
}

struct site *sites_get(struct sites *sites, uint64_t pc, bool exact) {
  return intern((struct site){.pc = pc, .exact = exact, .owner = sites});
}

struct site *sites_get_one_of(struct sites *sites, const uint64_t *pcs, size_t count) {
  struct site key = {.pc = pcs[0], .other_pc_count = count - 1, .owner = sites};
  if (count == 1)
    return intern(key);
  key.other_pcs = calloc(key.other_pc_count, sizeof *pcs);
  sites->out_of_memory |= !key.other_pcs;
  if (!key.other_pcs)
    return &sites->nowhere;
  memcpy(key.other_pcs, pcs + 1, key.other_pc_count * sizeof *pcs);
  struct site *site = intern(key);
  if (site->other_pcs != key.other_pcs)
    free(key.other_pcs);
  return site;
}

struct site *site_in_epilogue(struct site *site) {
  return intern((struct site){
      .pc = site->pc, .exact = site->exact, .in_epilogue = true, .owner = site->owner});
}

static void name_generated(struct site *site, struct sites *sites) {
  struct sym_question question = {.address = site_address(site)};
  if (site->jit_file)
    site->locations = sym_file_find_calls(site->jit_file, &question, &site->location_count);
  const char *name =
      site->locations ? NULL : perf_map_name(&sites->perf_map, sites->modules, question.address);
  if (name && (site->locations = calloc(1, sizeof *site->locations)))
    site->locations->function = name;
}

size_t site_locations(struct site *site, const struct sym_location **locations) {
  static const struct sym_location blank;
  if (!site->location_count && may_ask_jit(site))
    name_generated(site, site->owner);
  if (!site->location_count && site->file) {
    struct sym_question question = {site_file_address(site), site->in_epilogue, site->other_pcs,
                                    site->other_pc_count, site->pc};
    site->locations = sym_file_find_calls(site->file, &question, &site->location_count);
  }
  site->location_count = site->location_count ?: 1;
  *locations = site->locations ?: &blank;
  return site->location_count;
}

const char *site_function(struct site *site) {
  const struct sym_location *locations;
  size_t count = site_locations(site, &locations);
  return locations[count - 1].function;
}

bool site_function_range(const struct site *site, struct range *range) {
  return site->file && bounds_find(&site->owner->bounds, site->module, site_address(site), range);
}

uint64_t site_function_offset(const struct site *site) {
  struct range range;
  if (site->file && sym_code_range(site->file, site_file_address(site), &range))
    return range.start;
  return site->has_offset ? site->offset : 0;
}

static const char *site_symbol(const struct site *site) {
  struct sym_symbol symbol;
  bool found = site->file && sym_file_symbol_at(site->file, site_file_address(site), &symbol);
  return found ? symbol.name : "";
}

// A version, "@plt" or a suffix such as ".cold" is no part of the name.
static bool is_one_of(const char *symbol, const char *const *names, size_t count) {
  size_t length = strcspn(symbol, ".@");
  for (size_t i = 0; i < count; i++)
    if (strncmp(symbol, names[i], length) == 0 && !names[i][length])
      return true;
  return false;
}

bool site_is_named(const struct site *site, const char *name) {
  return is_one_of(site_symbol(site), &name, 1);
}

bool site_is_protector_failure(struct site *site) {
  static const char *const names[] = {"__stack_chk_fail", "__stack_chk_fail_local"};
  return is_one_of(site_symbol(site), names, ARRAY_LENGTH(names));
}

// AArch64's unwinder lands with two instructions after its epilogue, where the CFI has no frame.
static bool saves_exception_data(const struct site *site) {
  const uint64_t landing_bytes = 8;
  struct range range;
  if (site->exact && site_is_based_on(site, REGISTER_SP) && !site->rules.cfa_offset &&
      site_function_range(site, &range) && site->pc - range.start > landing_bytes)
    site = sites_get(site->owner, site->pc - landing_bytes, false);
  return site->has_rules && site->rules.saves_exception_data;
}

static bool lands_exceptions(const struct site *site, const char *symbol) {
  static const char *const names[] = {"_Unwind_RaiseException", "_Unwind_Resume",
                                      "_Unwind_Resume_or_Rethrow", "_Unwind_ForcedUnwind"};
  return *symbol ? is_one_of(symbol, names, ARRAY_LENGTH(names)) : saves_exception_data(site);
}

bool site_lands_exceptions(struct site *site) {
  return lands_exceptions(site, site_symbol(site));
}

bool site_is_changing_frames(struct site *site) {
  // Those of the C library, the runtime's wrappers of them, and Boost.Context's.
  static const char *const names[] = {
      "longjmp",           "_longjmp",           "siglongjmp",
      "__longjmp",         "__longjmp_cancel",   "__longjmp_chk",
      "____longjmp_chk",   "__libc_longjmp",     "__libc_siglongjmp",
      "setcontext",        "swapcontext",        "__wrap_longjmp",
      "__wrap__longjmp",   "__wrap_siglongjmp",  "__wrap___longjmp_chk",
      "__wrap_setcontext", "__wrap_swapcontext", "jump_fcontext",
      "ontop_fcontext",
  };
  const char *symbol = site_symbol(site);
  return is_one_of(symbol, names, ARRAY_LENGTH(names)) || lands_exceptions(site, symbol) ||
         (site_is_based_on(site, REGISTER_SP) && site_facts(site)->switches_stack);
}

// The cold part of a function starts with the frame already built.
static void find_entry_size(const struct site *site, struct function_code *function) {
  uint64_t start = function->range.start - (site->pc - site->offset);
  const struct arch *arch = site_arch(site);
  struct sym_rules rules;
  bool has_rules = sym_rules_open(site->file, &arch->abi, start, &rules);
  function->has_entry_size = !has_rules || rules.cfa_register == REGISTER_SP;
  function->entry_size = has_rules ? (uint32_t)rules.cfa_offset : arch->pushed_by_call;
  sym_rules_close(&rules);
}

void site_scan(struct site *site, branch_visitor *visit, void *context, struct code_facts *facts) {
  struct function_code function = {.visit = visit, .context = context};
  *facts = (struct code_facts){0};
  if (site_is_generated(site) && !site->has_rules)
    facts->layout = without_cfi_look_ahead(&site->owner->bounds, site->pc);
  if (!site_function_range(site, &function.range))
    return;
  if (site_lacks_cfi(site))
    return without_cfi_scan(&site->owner->bounds, function, site_address(site), facts);
  find_entry_size(site, &function);
  code_scan(site->owner->modules, function, site_address(site), facts);
}

const struct code_facts *site_facts(struct site *site) {
  if (!site->scanned)
    site_scan(site, NULL, NULL, &site->facts);
  site->scanned = true;
  return &site->facts;
}

bool site_lacks_cfi(const struct site *site) {
  return site->file && !site->has_rules && !site->has_stale_rules &&
         modules_hold_code(site->owner->modules, site_address(site));
}

const struct frame_layout *site_layout(struct site *site) {
  return site_lacks_cfi(site) ? &site_facts(site)->layout : NULL;
}

bool site_is_described(struct site *site) {
  const struct frame_layout *layout = site_layout(site);
  return layout ? layout->known && !layout->is_guess : site->has_rules;
}

bool site_counts_from(struct site *site, unsigned number) {
  const struct frame_layout *layout = site_layout(site);
  return layout ? layout->known && layout->base == number && !layout->loads_cfa
                : site_is_based_on(site, number);
}

bool sites_share_function(struct site *a, struct site *b) {
  return a->module == b->module && range_holds(site_facts(a)->range, site_address(b));
}

static enum answer follows_call(struct site *site) {
  if (!site->call_sought)
    site->follows_call = CODE_ASK(site->owner->modules, follows_call, site->pc, &site->callee);
  site->call_sought = true;
  return site->follows_call;
}

bool sites_could_return_to(struct sites *sites, uint64_t word) {
  return (modules_hold_code(sites->modules, word - 1) &&
          follows_call(sites_get(sites, word, false)) != ANSWER_NO) ||
         code_is_trampoline(sites->modules, word);
}

struct site *site_callee(struct site *caller) {
  struct modules *modules = caller->owner->modules;
  if (follows_call(caller) != ANSWER_YES || !modules_hold_code(modules, caller->callee))
    return NULL;
  return sites_get(caller->owner, code_stub_target(modules, caller->callee) ?: caller->callee,
                   true);
}

uint64_t site_slot_depth(const struct arch *arch, struct site *site) {
  if (arch->pushed_by_call || !site)
    return arch->pushed_by_call;
  return (site->has_rules ? site->rules.return_slot_depth : 0)
             ?: site_facts(site)->return_slot_depth;
}

bool site_returns_by_link(struct site *site) {
  return !site_arch(site)->pushed_by_call && site->exact && site_facts(site)->returns_by_link;
}

uint64_t site_frame_size(struct site *site) {
  if (site_is_based_on(site, REGISTER_SP))
    return site->rules.outermost ? 0 : (uint64_t)site->rules.cfa_offset;
  return site_facts(site)->frame_size;
}

struct sym_caller site_saved_registers(struct site *site, uint64_t cfa) {
  struct sym_caller caller = {0};
  if (site->has_rules && cfa)
    sym_rules_caller(&site->rules, &(struct registers){0},
                     target_word_reader(site->owner->modules->target), cfa, &caller);
  const struct frame_layout *layout = cfa ? site_layout(site) : NULL;
  for (unsigned number = 0; layout && number < KEPT_REGISTERS; number++)
    caller.saved_at[number] = layout_slot(layout, &(struct registers){0}, cfa, number);
  return caller;
}

bool site_is_at_return(const struct site *site) {
  struct modules *modules = site->owner->modules;
  return site->exact && (CODE_ASK(modules, is_return, site->pc) == ANSWER_YES ||
                         code_checks_signature(modules, site->pc));
}

bool site_is_restorer(const struct site *site) {
  return site->has_rules ? site->rules.signal_frame
                         : CODE_ASK(site->owner->modules, is_signal_trampoline, site->pc);
}

uint64_t site_callee_slot_depth(struct site *caller) {
  const struct arch *arch = site_arch(caller);
  return arch->pushed_by_call ?: site_slot_depth(arch, site_callee(caller));
}

bool site_calls_jump(struct site *caller) {
  struct site *callee = site_callee(caller);
  return callee && site_facts(callee)->jumps_up;
}

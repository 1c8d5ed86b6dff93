#include "coredump/blame/writes/body.h"

#include "common/array.h"
#include "coredump/blame/plain_name.h"
#include "symbolize/system_code.h"

#include <stdlib.h>
#include <string.h>

enum {
  MAX_POINTS = 1 << 16
};

static const char *symbol_at(const struct site *site) {
  struct sym_symbol symbol;
  return site->file && sym_file_symbol_at(site->file, site->offset, &symbol) ? symbol.name : NULL;
}

// A function of the program that has a source file is followed, whatever its name is.
static struct callee describe_callee(struct site *site, const char *symbol) {
  static const struct library_function harmless = {.content = CONTENT_NONE};
  struct callee callee = {.name = symbol ?: symbol_at(site)};
  const char *module = site->module ? site->module->path : NULL, *own = symbol_at(site);
  bool is_stub = own && strstr(own, "@plt"), is_system = module_is_system(module);
  if (callee.name) {
    const struct sym_location *locations;
    callee.library = library_function_find(plain_name(callee.name).text);
    callee.is_checked = strstr(callee.name, "_chk");
    if (callee.library && !symbol && !is_stub && !is_system &&
        (site_locations(site, &locations), locations->file))
      callee.library = NULL;
    // The streams and strings of C++ do write to their callers' buffers.
    if (!callee.library && is_system && strncmp(callee.name, "_Z", 2) != 0)
      callee.library = &harmless;
  }
  if (!callee.library && !is_stub && !is_system && site->module)
    callee.function = function_at(site->owner, site->pc);
  return callee;
}

struct callee callee_at(struct sites *sites, uint64_t address) {
  return describe_callee(sites_get(sites, address, true), NULL);
}

static struct callee find_callee(struct graph_function *caller, const struct effect *effect) {
  struct sites *sites = caller->sites;
  bool is_unbound;
  struct branch branch = {.target = effect->target, .through = effect->through};
  uint64_t target = branch_follow(sites->modules, &branch, &is_unbound);
  const char *symbol = NULL;
  if (effect->through) {
    struct site *start = sites_get(sites, caller->range.start, true);
    symbol = sym_file_import_at(start->file, effect->through - (start->pc - start->offset));
  } else if (target != effect->target) {
    symbol = symbol_at(sites_get(sites, effect->target, true));
    // With -fno-plt, a function that only makes a tail call looks like a stub.
    if (symbol && !strstr(symbol, "@plt"))
      return callee_at(sites, effect->target);
  }
  struct callee callee = describe_callee(sites_get(sites, is_unbound ? 0 : target, true), symbol);
  callee.is_unbound = is_unbound;
  return callee;
}

struct callee callee_through(struct graph_function *caller, uint64_t word) {
  return find_callee(caller, &(struct effect){.through = word});
}

static bool may_return(struct sites *sites, const struct point *call) {
  const struct callee *callee = &call->callee;
  if (callee->library)
    return callee->library->result != RESULT_NEVER;
  return !callee->function ||
         callees_outlook(&sites->bounds.callees, callee->function->range.start).returns !=
             ANSWER_NO;
}

static bool add_part(struct body *body, struct range range) {
  struct modules *modules = body->function->sites->modules;
  AUTO_FREE uint8_t *bytes = code_read_function(modules, range);
  for (uint64_t at = range.start; bytes && at < range.end;) {
    struct point *point = body->count < MAX_POINTS ? ARRAY_APPEND(body->points, body->count) : NULL;
    if (!point)
      return false;
    modules->target->arch->instructions->describe_data(bytes + (at - range.start), range.end - at,
                                                       at, &point->data);
    at = point->data.effect.next;
  }
  return bytes;
}

static int compare_points(const void *left, const void *right) {
  const struct effect *a = left, *b = right;
  return (a->address >= b->next) - (a->next <= b->address);
}

struct point *body_find(const struct body *body, uint64_t address) {
  struct effect key = {.address = address, .next = address + 1};
  return bsearch(&key, body->points, body->count, sizeof *body->points, compare_points);
}

static bool add_parts(struct body *body) {
  struct graph_function *function = body->function;
  struct function_list cold = {0};
  bool is_read = add_part(body, function->range);
  for (size_t i = 0, count = body->count; i < count; i++) {
    uint64_t target = effect_jump_target(&body->points[i].data.effect);
    struct graph_function *part = target ? function_at(function->sites, target) : NULL;
    if (part && part != function && !function_list_holds(&cold, part) &&
        function_read(part)->is_cold && !part->is_plt &&
        !code_stub_target(function->sites->modules, target))
      is_read &= function_list_add(&cold, part) && add_part(body, part->range);
  }
  free(cold.items);
  if (!is_read || !body->points)
    return false;
  qsort(body->points, body->count, sizeof *body->points, compare_points);
  return true;
}

static void connect(struct body *body, struct point *point) {
  const struct effect *effect = &point->data.effect;
  uint64_t target = effect_jump_target(effect);
  point->target = target ? body_find(body, target) : NULL;
  if (point->target)
    point->target->is_label = true;
  point->by_table = effect->control == CONTROL_JUMP && !target && !effect->through;
  point->is_call = effect->control == CONTROL_CALL
                       ? !effect->calls_hook
                       : !point->target && (target || effect->control == CONTROL_JUMP);
  if (point->is_call)
    point->callee = find_callee(body->function, effect);
  point->goes_on = effect_goes_on(effect) && point + 1 < body->points + body->count &&
                   point[1].data.effect.address == effect->next &&
                   (effect->control != CONTROL_CALL || !point->is_call ||
                    may_return(body->function->sites, point));
}

// A case of a switch starts where control cannot run on from the code before, but for padding.
static void find_cases(struct body *body) {
  bool is_reached = false;
  ARRAY_FOR_EACH (point, body->points, body->count) {
    is_reached |= point->is_label;
    point->is_case = !is_reached && !effect_is_padding(&point->data.effect);
    point->is_label |= point->is_case;
    is_reached = (is_reached || point->is_case) && point->goes_on;
  }
}

struct body *body_open(struct graph_function *function) {
  struct body *body = calloc(1, sizeof *body);
  if (!body)
    return NULL;
  body->function = function;
  if (!add_parts(body) || !(body->entry = body_find(body, function->range.start))) {
    body_close(body);
    return NULL;
  }
  body->entry->is_label = true;
  ARRAY_FOR_EACH (point, body->points, body->count)
    connect(body, point);
  find_cases(body);
  return body;
}

void body_close(struct body *body) {
  if (body)
    free(body->points);
  free(body);
}

struct search {
  const struct body *body;
  bool *is_seen;
  const struct point **pending;
  size_t count;
  bool has_cases;
};

static void visit(struct search *search, const struct point *point) {
  bool *is_seen = &search->is_seen[point - search->body->points];
  if (!*is_seen)
    search->pending[search->count++] = point;
  *is_seen = true;
}

static void visit_successors(struct search *search, const struct point *point) {
  if (point->goes_on)
    visit(search, point + 1);
  if (point->target)
    visit(search, point->target);
  if (!point->by_table || search->has_cases)
    return;
  search->has_cases = true;
  ARRAY_FOR_EACH (other, search->body->points, search->body->count)
    if (other->is_case)
      visit(search, other);
}

bool body_leads_to(const struct body *body, const struct point *from, const struct point *to,
                   const struct point *avoided) {
  AUTO_FREE bool *is_seen = calloc(body->count, sizeof *is_seen);
  AUTO_FREE const struct point **pending = calloc(body->count, sizeof(struct point *));
  if (!is_seen || !pending)
    return true;
  struct search search = {body, is_seen, .pending = pending};
  visit_successors(&search, from);
  while (search.count && !is_seen[to - body->points]) {
    const struct point *point = pending[--search.count];
    if (point != avoided)
      visit_successors(&search, point);
  }
  return is_seen[to - body->points];
}

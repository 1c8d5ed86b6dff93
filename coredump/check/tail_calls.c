#include "coredump/check/tail_calls.h"

#include "common/array.h"
#include "coredump/walk/call_graph.h"

enum {
  MAX_VISITS = 256 // of functions, in one search
};

struct search {
  struct sites *sites;
  struct graph_function *goal;
  struct tail_calls path;  // being tried, in the order of its jumps
  struct tail_calls first; // path that reached the goal
  size_t head, tail;       // how many jumps at each end of `first` all such paths share
  bool has_arrived;
  unsigned visits;
};

static bool is_goal(const struct search *search, struct graph_function *function) {
  if (function == search->goal || !function_read(search->goal)->is_cold)
    return function == search->goal;
  ARRAY_FOR_EACH (jump, function_read(function)->jumps, function->jump_count)
    if (range_holds(search->goal->range, *jump))
      return true;
  return false;
}

static void arrive(struct search *search) {
  const struct tail_calls *path = &search->path, *first = &search->first;
  if (!search->has_arrived) {
    search->first = *path;
    search->head = search->tail = path->count;
    search->has_arrived = true;
  }
  size_t head = 0, tail = 0;
  while (head < search->head && head < path->count && path->ends[head] == first->ends[head])
    head++;
  while (tail < search->tail && tail < path->count &&
         path->ends[path->count - 1 - tail] == first->ends[first->count - 1 - tail])
    tail++;
  search->head = head;
  search->tail = tail;
}

static void note_jump(void *context, const struct branch *branch) {
  struct branch *wanted = context;
  if (branch->next == wanted->next && !branch->is_call && !branch->falls)
    *wanted = *branch;
}

// As branch_follow, for the jump that ends at this address.
static uint64_t follow_jump(struct sites *sites, uint64_t end, bool *is_unbound) {
  struct branch jump = {.next = end};
  struct code_facts facts;
  site_scan(sites_get(sites, end, false), note_jump, &jump, &facts);
  return branch_follow(sites->modules, &jump, is_unbound);
}

static bool is_on_path(const struct tail_calls *path, uint64_t end) {
  ARRAY_FOR_EACH (each, path->ends, path->count)
    if (*each == end)
      return true;
  return false;
}

// Tries every path from the function at this address. False if some cannot be followed.
static bool explore(struct search *search, uint64_t address) {
  struct graph_function *function = address ? function_at(search->sites, address) : NULL;
  if (!function || ++search->visits > MAX_VISITS)
    return false;
  if (is_goal(search, function)) {
    arrive(search);
    return true;
  }
  const struct site *site = sites_get(search->sites, address, true);
  struct sym_tail_calls calls;
  if (!site->file || !sym_file_tail_calls(site->file, site->offset, &calls))
    return false;
  struct tail_calls *path = &search->path;
  ARRAY_FOR_EACH (offset, calls.ends, calls.count) {
    uint64_t end = *offset + site->pc - site->offset;
    bool is_unbound; // so the jump has never been made
    uint64_t target = follow_jump(search->sites, end, &is_unbound);
    if (is_unbound || is_on_path(path, end))
      continue;
    if (path->count == MAX_TAIL_CALLS)
      return false;
    path->ends[path->count++] = end;
    if (!explore(search, target))
      return false;
    path->count--;
  }
  return true;
}

struct tail_calls tail_calls_between(struct site *caller, struct site *callee) {
  struct tail_calls certain = {0};
  const struct site *named = site_callee(caller);
  struct search search = {.sites = caller->owner, .goal = function_of(callee)};
  if (!named || !search.goal || caller->other_pc_count || !explore(&search, named->pc))
    return certain;
  for (size_t i = search.first.count; i-- > 0;)
    if (i < search.head || i >= search.first.count - search.tail)
      certain.ends[certain.count++] = search.first.ends[i];
  return certain;
}

#include "coredump/walk/callers.h"

#include "common/array.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum {
  MAX_MODULE_BYTES = 256 << 20,
  MAX_JUMPERS = 512,
  NEIGHBOURHOOD = 192, // a short jump, or a fall through padding, comes from no further away
};

// Bytes that look like a use of an address. Branches are checked when they are asked about.
struct reference {
  uint32_t to, from; // from the module's start
};

#define FROM_POINTER UINT32_MAX

struct module_index {
  const struct module *module;
  bool is_whole;
  size_t count;
  struct reference references[]; // by `to`
};

struct indexer {
  const struct module *module;
  struct range code;
  struct reference *references;
  size_t count;
  bool failed;
};

static void note_reference(void *context, uint64_t from, uint64_t to, bool is_branch) {
  struct indexer *indexer = context;
  if (!range_holds(indexer->code, to))
    return;
  uint64_t start = indexer->module->range.start;
  struct reference reference = {(uint32_t)(to - start),
                                is_branch ? (uint32_t)(from - start) : FROM_POINTER};
  indexer->failed |= !ARRAY_PUSH(indexer->references, indexer->count, reference);
}

// This finds initialized pointers, the addends of relocations and the values of exported symbols
// alike, for each is an aligned word that holds an address as the file numbers it.
static void note_words(struct indexer *indexer, struct span bytes, uint64_t address) {
  for (size_t at = -address % WORD_BYTES; at + WORD_BYTES <= bytes.size; at += WORD_BYTES) {
    uint64_t word;
    memcpy(&word, bytes.bytes + at, sizeof word);
    note_reference(indexer, 0, word + indexer->module->bias, false);
  }
}

static bool scan_module(struct indexer *indexer, const struct instruction_set *instructions) {
  const struct module *module = indexer->module;
  uint64_t total = 0;
  indexer->code = (struct range){UINT64_MAX, 0};
  ARRAY_FOR_EACH (segment, module->segments, module->segment_count) {
    total += segment->p_type == PT_LOAD ? segment->p_filesz : 0;
    uint64_t start = segment->p_vaddr + module->bias;
    if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
      indexer->code = (struct range){indexer->code.end ? indexer->code.start : start,
                                     start + segment->p_filesz};
  }
  if (total > MAX_MODULE_BYTES || range_size(module->range) >= FROM_POINTER || !indexer->code.end)
    return false;
  ARRAY_FOR_EACH (segment, module->segments, module->segment_count) {
    struct span bytes = sym_file_contents(module->file, segment->p_offset, segment->p_filesz);
    if (segment->p_type != PT_LOAD)
      continue;
    if (bytes.overrun)
      return false;
    note_words(indexer, bytes, segment->p_vaddr);
    if (segment->p_flags & PF_X)
      instructions->find_references(bytes, segment->p_vaddr + module->bias, module->bias == 0,
                                    note_reference, indexer);
  }
  return !indexer->failed;
}

static int compare_references(const void *left, const void *right) {
  const struct reference *a = left, *b = right;
  return (a->to > b->to) - (a->to < b->to);
}

static int compare_indexes(const void *left, const void *right) {
  const struct module_index *a = left, *b = right;
  return (a->module > b->module) - (a->module < b->module);
}

// NULL if the module cannot be indexed.
static const struct module_index *index_of(struct sites *sites, const struct module *module) {
  struct module_index **found =
      tfind(&(struct module_index){.module = module}, &sites->graph.indexes, compare_indexes);
  if (found)
    return (*found)->is_whole ? *found : NULL;
  struct indexer indexer = {.module = module};
  bool is_whole = scan_module(&indexer, sites->modules->target->arch->instructions);
  AUTO_FREE struct reference *references = indexer.references;
  size_t count = is_whole ? indexer.count : 0;
  struct module_index *index = malloc(sizeof *index + count * sizeof *references);
  if (index)
    *index = (struct module_index){module, is_whole, count};
  if (!index || !tsearch(index, &sites->graph.indexes, compare_indexes)) {
    free(index);
    sites->out_of_memory = true;
    return NULL;
  }
  if (count)
    qsort(memcpy(index->references, references, count * sizeof *references), count,
          sizeof *references, compare_references);
  sites->graph.gave_up |= !is_whole;
  return is_whole ? index : NULL;
}

static const struct reference *first_reference(const struct module_index *index, uint64_t address) {
  size_t low = 0;
  for (size_t high = index->count; low < high;) {
    size_t middle = low + (high - low) / 2;
    if (index->references[middle].to < address - index->module->range.start)
      low = middle + 1;
    else
      high = middle;
  }
  return &index->references[low];
}

struct finder {
  struct sites *sites;
  struct function_list jumpers; // the function, and all that lead to it by jumps
  struct call_site **calls;
  size_t call_count;
  bool by_pointer, is_orphan;
};

// Records the calls and jumps that lead from one function into another, once in each search.
// False if there are none, or they are the same function. `from` may be NULL.
static bool examine(struct finder *finder, struct graph_function *from,
                    const struct graph_function *to, size_t search) {
  if (!from || from->last_search == search)
    return false;
  from->last_search = search;
  bool any = false;
  finder->by_pointer |= !function_read(from)->is_understood;
  ARRAY_FOR_EACH (jump, from->jumps, from->jump_count)
    any |= range_holds(to->range, *jump);
  if (any && (finder->jumpers.count == MAX_JUMPERS || !function_list_add(&finder->jumpers, from)))
    finder->by_pointer = true;
  ARRAY_FOR_EACH (call, from->calls, from->call_count) {
    if (!range_holds(to->range, call->target))
      continue;
    finder->by_pointer |= !ARRAY_PUSH(finder->calls, finder->call_count, call);
    any = true;
  }
  return any && from != to;
}

static void find_ways_into(struct finder *finder, const struct module_index *index,
                           const struct graph_function *function) {
  uint64_t base = index->module->range.start;
  struct range range = function->range;
  size_t search = ++finder->sites->graph.searches;
  bool any = false;
  for (const struct reference *reference = first_reference(index, range.start);
       reference < index->references + index->count && base + reference->to < range.end;
       reference++) {
    struct graph_function *source =
        reference->from == FROM_POINTER ? NULL : function_at(finder->sites, base + reference->from);
    finder->by_pointer |= !source && base + reference->to == range.start;
    any |= examine(finder, source, function, search);
  }
  for (uint64_t at = range.start - NEIGHBOURHOOD; at < range.end + NEIGHBOURHOOD;) {
    struct graph_function *neighbour = function_at(finder->sites, at);
    any |= examine(finder, neighbour, function, search);
    at = neighbour && neighbour->range.end > at ? neighbour->range.end : at + 1;
  }
  finder->is_orphan |= !any && !finder->by_pointer;
  finder->by_pointer |= !any;
}

const struct ways_in *callers_of(struct graph_function *function) {
  static const struct ways_in unknown = {.by_pointer = true, .is_orphan = true};
  if (function->ways_in)
    return function->ways_in;
  const struct module_index *index = index_of(function->sites, function->module);
  struct finder finder = {.sites = function->sites};
  if (!index || !function_list_add(&finder.jumpers, function))
    return &unknown;
  for (size_t i = 0; i < finder.jumpers.count; i++) {
    const struct graph_function *jumper = finder.jumpers.items[i];
    if (jumper->module == function->module)
      find_ways_into(&finder, index, jumper);
  }
  size_t size = finder.call_count * sizeof(struct call_site *);
  function->ways_in = malloc(sizeof *function->ways_in + size);
  if (function->ways_in) {
    *function->ways_in = (struct ways_in){finder.by_pointer, finder.is_orphan, finder.call_count};
    if (size)
      memcpy(function->ways_in->calls, finder.calls, size);
  }
  free(finder.calls);
  free(finder.jumpers.items);
  return function->ways_in ?: &unknown;
}

// The ways by which a call may still reach a function that no branch names.
struct detours {
  bool pointer, table, stub;
};

static enum link find_link(struct site *caller, struct graph_function *callee,
                           struct detours *detours) {
  struct graph_function *owner = function_of(caller);
  if (!owner || !callee || caller->exact || !function_read(owner)->is_understood)
    return LINK_POSSIBLE;
  const struct call_site *call = call_before(caller);
  if (!call)
    return LINK_NONE;
  struct graph_function *first = call->callee;
  if (first == callee || (first && function_list_holds(function_jump_closure(first), callee)))
    return LINK_DIRECT;
  if (call->target && !first)
    return LINK_POSSIBLE;
  *detours = (struct detours){
      .pointer = !first || (first->closure_is_open && !call->is_unbound),
      .table = first && first->closure_has_table,
      .stub = call->is_unbound || function_read(callee)->may_be_stub,
  };
  return detours->pointer || detours->table || detours->stub ? LINK_UNLIKELY : LINK_NONE;
}

enum link callers_link(struct site *caller, struct site *callee) {
  struct graph_function *function = function_of(callee);
  struct detours detours;
  enum link link = find_link(caller, function, &detours);
  if (link != LINK_UNLIKELY)
    return link;
  if (detours.stub && callee->exact)
    return LINK_POSSIBLE;
  const struct ways_in *ways = callers_of(function);
  bool is_open = (detours.pointer && ways->by_pointer) || (detours.table && ways->is_orphan);
  return is_open ? LINK_POSSIBLE : LINK_UNLIKELY;
}

bool callers_link_is_direct(struct site *caller, struct site *callee) {
  const struct site *named = site_callee(caller);
  const struct graph_function *function = named ? function_of(callee) : NULL;
  return function && named->pc == function->range.start;
}

enum link callers_link_quickly(struct site *caller, struct site *callee) {
  if (callers_link_is_direct(caller, callee))
    return LINK_DIRECT;
  return site_callee(caller) ? find_link(caller, function_of(callee), &(struct detours){0})
                             : LINK_POSSIBLE;
}

// A hardware stack has no entry for a call of the very next instruction, so a function that is
// entered by one seems to have been called by its caller's caller.
bool callers_link_is_impossible(struct site *caller, struct site *callee) {
  return callee->has_rules && callers_link_quickly(caller, callee) == LINK_NONE &&
         !CODE_ASK(callee->owner->modules, follows_empty_call, function_of(callee)->range.start);
}

#include "coredump/walk/bounds.h"

#include "common/array.h"
#include "coredump/target/module_headers.h"
#include "symbolize/cfi/rules.h"

#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
  RUN_UP_BYTES = 64, // in which a decoder that starts at any byte falls into step with the code
  MAX_STRETCH_BYTES = 1 << 20,
};

// The code from one function that is called directly to the next.
struct stretch {
  struct range range;
  struct module *module;
  uint64_t cut_until;
  struct range *pieces;
  size_t piece_count;
};

static void free_stretch(void *item) {
  free(((struct stretch *)item)->pieces);
  free(item);
}

void bounds_open(struct bounds *bounds, struct modules *modules, bool *out_of_memory) {
  *bounds = (struct bounds){modules, .references = {modules, .out_of_memory = out_of_memory},
                            .callees = {.modules = modules}};
}

void bounds_close(struct bounds *bounds) {
  references_close(&bounds->references);
  callees_close(&bounds->callees);
  flow_close(&bounds->last_parent);
  tdestroy(bounds->stretches, free_stretch);
}

static bool find_declared(struct bounds *bounds, struct module *module, uint64_t address,
                          struct range *range) {
  uint64_t offset;
  if (!module_file_address(bounds->modules, module, address, &offset) ||
      !sym_code_range(module->file, offset, range))
    return false;
  *range = (struct range){range->start + address - offset, range->end + address - offset};
  return true;
}

static bool fetch(struct bounds *bounds, uint64_t address, struct effect *effect) {
  struct code_reader reader = callees_reader(&bounds->callees);
  return lookahead_fetch(bounds->modules->target->arch, &reader, address, effect);
}

// The instruction that holds some byte.
static bool fetch_around(struct bounds *bounds, uint64_t address, struct effect *effect) {
  *effect = (struct effect){.next = align_down(address - RUN_UP_BYTES, WORD_BYTES)};
  for (int count = 0; count < 2 * RUN_UP_BYTES && effect->next <= address; count++)
    if (!fetch(bounds, effect->next, effect))
      *effect = (struct effect){.next = effect->next + 1};
  return effect->next > address;
}

// The address of the branch that a reference stands for; 0 if its bytes only look like one.
static uint64_t check_branch(struct bounds *bounds, const struct module *module,
                             const struct reference *reference) {
  struct effect branch;
  bool is_real = fetch_around(bounds, module->range.start + reference->from, &branch) &&
                 branch.target == module->range.start + reference->to;
  return is_real ? branch.address : 0;
}

// Constants that lie among the code can look like calls too, so the target must look the part.
static bool proves_start(struct bounds *bounds, const struct module *module,
                         const struct reference *reference) {
  uint64_t target = module->range.start + reference->to;
  struct effect before;
  return reference->kind == REFERENCE_CALL && check_branch(bounds, module, reference) &&
         fetch_around(bounds, target - 1, &before) && before.next == target &&
         before.control != CONTROL_NEXT && before.control != CONTROL_BRANCH &&
         callees_outlook(&bounds->callees, target).is_function != ANSWER_NO;
}

static uint64_t entry_point(const struct bounds *bounds) {
  return bounds->modules->target->landmarks.entry;
}

bool bounds_is_called(struct bounds *bounds, struct module *module, uint64_t address) {
  const struct module_index *index = references_index(&bounds->references, module);
  const struct reference *end = index ? references_from(index, address + 1) : NULL;
  for (const struct reference *at = index ? references_from(index, address) : NULL; at != end; at++)
    if (at->kind == REFERENCE_CALL && check_branch(bounds, module, at))
      return true;
  return address == entry_point(bounds);
}

uint64_t bounds_find_jump(struct bounds *bounds, struct module *module, uint64_t target,
                          struct range excluded) {
  const struct module_index *index = references_index(&bounds->references, module);
  const struct reference *end = index ? references_from(index, target + 1) : NULL;
  uint64_t jump = 0;
  for (const struct reference *at = index ? references_from(index, target) : NULL;
       at != end && !jump; at++)
    if (at->kind == REFERENCE_JUMP && !range_holds(excluded, module->range.start + at->from))
      jump = check_branch(bounds, module, at);
  return jump;
}

static bool measure_stretch(struct bounds *bounds, uint64_t address, struct stretch *stretch) {
  struct module *module = stretch->module;
  const Elf64_Phdr *segment = module_segment_at(module, address);
  const struct module_index *index =
      segment && segment->p_flags & PF_X ? references_index(&bounds->references, module) : NULL;
  if (!index)
    return false;
  uint64_t base = module->range.start, entry = entry_point(bounds);
  struct range range = {module->bias + segment->p_vaddr,
                        module->bias + segment->p_vaddr + segment->p_filesz};
  if (range_holds(range, entry))
    *(entry <= address ? &range.start : &range.end) = entry;
  const struct reference *above = references_from(index, address + 1), *below = above;
  for (; below > index->references && base + below[-1].to > range.start; below--)
    if (proves_start(bounds, module, below - 1))
      range.start = base + below[-1].to;
  for (; above < index->references + index->count && base + above->to < range.end; above++)
    if (proves_start(bounds, module, above))
      range.end = base + above->to;
  stretch->range = range;
  stretch->cut_until = range.start;
  return range_holds(range, address);
}

static int compare_stretches(const void *left, const void *right) {
  const struct stretch *a = left, *b = right;
  return (a->range.start >= b->range.end) - (a->range.end <= b->range.start);
}

static struct stretch *stretch_at(struct bounds *bounds, struct module *module, uint64_t address) {
  struct stretch key = {{address, address + 1}, .module = module};
  struct stretch **found = tfind(&key, &bounds->stretches, compare_stretches);
  if (found || !measure_stretch(bounds, address, &key))
    return found ? *found : NULL;
  struct stretch *stretch = malloc(sizeof *stretch);
  if (stretch)
    *stretch = key;
  found = stretch ? tsearch(stretch, &bounds->stretches, compare_stretches) : NULL;
  *bounds->references.out_of_memory |= !found;
  if (found && *found == stretch)
    return stretch;
  free(stretch);
  return NULL;
}

// The piece of a stretch that is being read.
struct piece {
  struct range range;
  uint64_t reach; // the furthest target of its own branches
  bool is_cold;
  bool moves_stack;
  bool may_have_table; // whose cases would run with a frame, and may not show it
};

// Whether the next instruction is sure to be in the same function.
static bool runs_on(struct bounds *bounds, const struct effect *effect) {
  struct code_reader reader = callees_reader(&bounds->callees);
  struct effect next;
  if (effect->control != CONTROL_CALL)
    return effect_goes_on(effect);
  return fetch(bounds, effect->next, &next) && !effect_is_padding(&next) &&
         reader.call_returns(reader.context, effect) == ANSWER_YES;
}

static bool moves_stack(const struct effect *effect) {
  return effect_written(effect) & REGISTER_BIT(REGISTER_SP);
}

// Cold parts lie side by side, and many end with a call that only its caller knows not to return.
static bool starts_another(struct bounds *bounds, const struct stretch *stretch,
                           const struct piece *piece, const struct effect *last, uint64_t address) {
  bool is_run_into = runs_on(bounds, last);
  enum answer is_function =
      is_run_into ? ANSWER_NO : callees_outlook(&bounds->callees, address).is_function;
  if (is_function == ANSWER_YES || (is_function == ANSWER_UNKNOWN && !piece->may_have_table))
    return true;
  return (!is_run_into || piece->is_cold) &&
         bounds_find_jump(bounds, stretch->module, address,
                          (struct range){piece->range.start, stretch->range.end});
}

// Reads on from the end of the last piece, and returns the next. It is empty in padding.
static struct range cut_piece(struct bounds *bounds, const struct stretch *stretch) {
  struct piece piece = {.range = {stretch->cut_until, stretch->cut_until}};
  struct effect effect, last = {.control = CONTROL_TRAP};
  struct range declared;
  for (uint64_t at = piece.range.start; at < stretch->range.end && fetch(bounds, at, &effect);
       at = effect.next) {
    bool is_empty = !range_size(piece.range);
    if (effect_is_padding(&effect) && at != stretch->range.start) {
      last.control = effect.control == CONTROL_FILLER ? CONTROL_TRAP : last.control;
      piece.range = is_empty ? (struct range){effect.next, effect.next} : piece.range;
      continue;
    }
    bool may_end = last.control > CONTROL_PADDING && last.control != CONTROL_BRANCH;
    if (may_end && find_declared(bounds, stretch->module, at, &declared))
      return is_empty ? (struct range){declared.end, declared.end} : piece.range;
    if (may_end && !is_empty && at > piece.reach &&
        starts_another(bounds, stretch, &piece, &last, at))
      break;
    if (is_empty && at != stretch->range.start)
      piece.is_cold = callees_outlook(&bounds->callees, at).is_function == ANSWER_NO;
    uint64_t target = effect_jump_target(&effect);
    if (target > MAX(at, piece.reach) && target < stretch->range.end &&
        (effect.control == CONTROL_BRANCH ||
         callees_outlook(&bounds->callees, target).is_function != ANSWER_YES))
      piece.reach = target;
    piece.may_have_table |= effect.control == CONTROL_JUMP && !target && !effect.through &&
                            piece.moves_stack && !moves_stack(&last);
    piece.moves_stack |= moves_stack(&effect);
    piece.range.end = MIN(effect.next, stretch->range.end);
    last = effect;
  }
  return piece.range;
}

bool bounds_find(struct bounds *bounds, struct module *module, uint64_t address,
                 struct range *range) {
  if (!module_file(bounds->modules, module))
    return false;
  if (find_declared(bounds, module, address, range))
    return true;
  struct stretch *stretch = stretch_at(bounds, module, address);
  if (!stretch || address - stretch->range.start > MAX_STRETCH_BYTES)
    return false;
  while (stretch->cut_until <= address) {
    struct range piece = cut_piece(bounds, stretch);
    stretch->cut_until = piece.end > stretch->cut_until ? piece.end : stretch->range.end;
    if (range_size(piece))
      *bounds->references.out_of_memory |=
          !ARRAY_PUSH(stretch->pieces, stretch->piece_count, piece);
  }
  const struct range *found = RANGES_FIND(stretch->pieces, stretch->piece_count, address);
  if (found)
    *range = *found;
  return found;
}

#include "runtime/cc/as/labels.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/program.h"

static int by_name(const void *one, const void *other) {
  return strcmp(((const struct label *)one)->name, ((const struct label *)other)->name);
}

static const struct label *find_label(const struct listing *listing, const char *name) {
  struct label wanted = {.name = name};
  return listing->labels && name
             ? bsearch(&wanted, listing->labels, listing->label_count, sizeof wanted, by_name)
             : NULL;
}

const struct label *listing_inner_label(const struct listing *listing,
                                        const struct function *function, const char *name) {
  const struct label *label = find_label(listing, name);
  return label && &listing->functions[label->function] == function ? label : NULL;
}

/* Returns the instruction that follows the label in its function, if there is one. */
static struct instruction *enter_at(struct listing *listing, const struct label *label) {
  if (!label || label->instruction >= listing->functions[label->function].end)
    return NULL;
  struct instruction *target = &listing->instructions[label->instruction];
  if (label->line > listing->parts[target->part].start_line)
    target->entered_line = MIN(target->entered_line, label->line);
  return target;
}

static void resolve_reference(struct listing *listing, const struct reference *reference) {
  const struct label *label = find_label(listing, reference->name);
  struct instruction *target = enter_at(listing, label);
  if (!target)
    return;
  listing->functions[label->function].has_loose_table |= reference->use == USE_IN_LOOSE_TABLE;
  target->in_table |= reference->use <= USE_IN_LOOSE_TABLE;
  target->is_base |= reference->use == USE_AS_BASE;
  target->is_taken = (target->is_taken || reference->use == USE_OTHER) && !target->is_base;
}

/* A jump from one function into the middle of another leaves both without gates. */
static void resolve_targets(struct listing *listing, struct function *function) {
  for (size_t i = function->first; i < function->end; i++) {
    const struct effects *effects = &listing->instructions[i].effects;
    const struct label *label = find_label(listing, effects->target);
    struct function *owner = label ? &listing->functions[label->function] : NULL;
    enter_at(listing, label);
    if (owner && owner != function) {
      function->coverage = function->coverage ?: COVERAGE_CONTROL_FLOW;
      owner->coverage = owner->coverage ?: COVERAGE_CONTROL_FLOW;
    }
  }
}

/* Instructions that must open a function, such as endbr64, stay before its first gate. */
static void skip_fillers(const struct listing *listing, struct function *function) {
  while (function->first < function->end) {
    const struct instruction *first = &listing->instructions[function->first];
    if (!first->effects.is_filler || instruction_has_label(first))
      break;
    function->first++;
  }
}

void labels_resolve(struct listing *listing, const struct reference *references, size_t count) {
  if (listing->labels)
    qsort(listing->labels, listing->label_count, sizeof *listing->labels, by_name);
  ARRAY_FOR_EACH (reference, references, count) {
    resolve_reference(listing, reference);
  }
  ARRAY_FOR_EACH (function, listing->functions, listing->function_count) {
    resolve_targets(listing, function);
    skip_fillers(listing, function);
  }
}

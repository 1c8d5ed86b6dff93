// How often each ordinary walk is wrong over many samples, and which functions mislead it.
#include "common/array.h"
#include "common/text.h"
#include "coredump/library/boundary.h"
#include "coredump/library/profile/profile.h"
#include "symbolize/system_code.h"

#include <stdlib.h>
#include <string.h>

static bool is_assembly(const char *file) {
  const char *suffix = file ? strrchr(file, '.') : NULL;
  return suffix && (strcasecmp(suffix, ".s") == 0 || strcmp(suffix, ".asm") == 0);
}

static const char *find_remedy(enum shstk_departure departure, const struct shstk_frame *frame) {
  const char *suffix = frame->function ? strrchr(frame->function, '@') : NULL;
  bool is_stub = suffix && strcmp(suffix, "@plt") == 0;
  switch (departure) {
  case SHSTK_DEPARTS_NO_FRAME_POINTER:
  case SHSTK_DEPARTS_FRAME_POINTER_REUSED:
  case SHSTK_DEPARTS_LEAF:
    if (!frame->module)
      return "have the code generator keep frame pointers";
    if (is_stub)
      return "rebuild its callers with -fno-plt";
    if (is_assembly(frame->file))
      return "no flag helps assembly: give it a frame by hand";
    return departure == SHSTK_DEPARTS_LEAF
               ? "rebuild with -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer; GCC may still "
                 "give a small leaf no frame"
               : "rebuild with -fno-omit-frame-pointer";
  case SHSTK_DEPARTS_PROLOGUE:
    return "no flag removes this; GCC's -fno-shrink-wrap makes it rarer";
  case SHSTK_DEPARTS_SIGNAL:
    return "none: only unwind rules and shadow stacks show that function";
  case SHSTK_DEPARTS_NO_RULES:
    if (!frame->module)
      return "have the code generator give unwind rules to the profiler";
    return "rebuild with -fasynchronous-unwind-tables, or add .cfi directives to its assembly";
  case SHSTK_DEPARTS_WRONG_RULES:
    return "correct its .cfi directives, or rebuild with a newer compiler";
  default:
    return "look at one such instant with --check, for the stack may be damaged";
  }
}

// A profile loses nothing by missing _start, or the C library's calls of main and of a thread's
// function. Counting those would make every sample wrong where libc has no frame pointers.
static bool is_only_start_up_from(const struct shstk_trace *trace, size_t index) {
  struct shstk_frame frame = {.size = sizeof frame}, next = {.size = sizeof next};
  for (bool after_library = false; shstk_trace_frame(trace, index, &frame); index++) {
    bool is_stripped_entry =
        after_library && !frame.function && !shstk_trace_frame(trace, index + 1, &next);
    if (!is_stripped_entry &&
        !code_is_system((struct code_name){frame.function, frame.file, frame.module}, true))
      return false;
    after_library = module_is_system(frame.module);
  }
  return true;
}

// Adds the key's samples to the same culprit, or else adds a copy of the key.
static bool blame(struct pool *pool, struct culprits *culprits, struct shstk_culprit key) {
  ARRAY_FOR_EACH (culprit, culprits->items, culprits->count) {
    if (strings_equal(culprit->function, key.function) &&
        strings_equal(culprit->module, key.module) &&
        (!key.function || strings_equal(culprit->reason, key.reason))) {
      culprit->samples += key.samples;
      return true;
    }
  }
  return pool_keep(pool, &key.function) && pool_keep(pool, &key.module) &&
         pool_keep(pool, &key.reason) && pool_keep(pool, &key.explanation) &&
         ARRAY_PUSH(culprits->items, culprits->count, key);
}

bool audit_add(struct shstk_profile *profile, const struct shstk_trace *trace) {
  struct shstk_walk walk = {.size = sizeof walk};
  struct shstk_frame frame = {.size = sizeof frame};
  struct frame_name room;
  for (unsigned kind = 0; kind < WALK_KINDS && shstk_trace_walk(trace, kind, &walk); kind++) {
    profile->totals.judged += kind == 0;
    if (!walk.departure || !shstk_trace_frame(trace, walk.culprit, &frame) ||
        is_only_start_up_from(trace, walk.frame))
      continue;
    profile->totals.wrong[kind]++;
    struct shstk_culprit culprit = {.function = name_frame(&frame, &room),
                                    .module = frame.module,
                                    .reason = walk.reason,
                                    .explanation = walk.explanation,
                                    .remedy = find_remedy(walk.departure, &frame),
                                    .samples = 1};
    if (!blame(&profile->pool, &profile->functions[kind], culprit))
      return false;
  }
  return true;
}

static int compare_culprits(const void *left, const void *right) {
  const struct shstk_culprit *a = left, *b = right;
  if (a->samples != b->samples)
    return a->samples > b->samples ? -1 : 1;
  return strcmp(a->function ?: a->module ?: "", b->function ?: b->module ?: "");
}

static void rank(struct culprits *culprits) {
  if (culprits->count)
    qsort(culprits->items, culprits->count, sizeof *culprits->items, compare_culprits);
}

static uint64_t count_alike(const struct culprits *functions, const struct shstk_culprit *one) {
  uint64_t samples = 0;
  ARRAY_FOR_EACH (other, functions->items, functions->count)
    if (other->remedy == one->remedy && strings_equal(other->module, one->module))
      samples += other->samples;
  return samples;
}

// A module gets the remedy that would mend the most samples, and its worst function's reason.
static void choose_remedy(const struct culprits *functions, struct shstk_culprit *module) {
  uint64_t most = 0;
  ARRAY_FOR_EACH (function, functions->items, functions->count) {
    uint64_t samples =
        strings_equal(function->module, module->module) ? count_alike(functions, function) : 0;
    if (samples <= most)
      continue;
    most = samples;
    module->reason = function->reason;
    module->explanation = function->explanation;
    module->remedy = function->remedy;
  }
}

bool audit_finish(struct shstk_profile *profile) {
  for (size_t kind = 0; kind < WALK_KINDS; kind++) {
    struct culprits *functions = &profile->functions[kind], *modules = &profile->modules[kind];
    rank(functions);
    ARRAY_FOR_EACH (function, functions->items, functions->count)
      if (!blame(&profile->pool, modules,
                 (struct shstk_culprit){.module = function->module, .samples = function->samples}))
        return false;
    ARRAY_FOR_EACH (module, modules->items, modules->count)
      choose_remedy(functions, module);
    rank(modules);
  }
  return true;
}

bool shstk_profile_culprit(const struct shstk_profile *profile, enum shstk_walk_kind kind,
                           bool by_module, size_t index, struct shstk_culprit *culprit) {
  const struct culprits *lists = by_module ? profile->modules : profile->functions;
  if ((size_t)kind >= WALK_KINDS || index >= lists[kind].count)
    return false;
  sized_give(culprit, &lists[kind].items[index], sizeof *culprit);
  return true;
}

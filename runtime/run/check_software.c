/* The findings on which objects are instrumented for the software shadow stack. */
#include <string.h>

#include "common/program.h"
#include "runtime/run/check.h"
#include "runtime/run/findings.h"

static void tell_left_out(size_t count, const char *reason) {
  if (count)
    finding_detail(formatted("%zu left out: %s", count, reason));
}

static void tell_instrumented(const struct object *object) {
  const struct instrumentation *found = &object->instrumentation;
  size_t covered = instrumentation_covered(found), all = covered + found->unrecorded;
  if (!covered)
    return finding(GRADE_OK, "instrumented",
                   formatted("%s: the records of how much is covered are missing", object->path),
                   "for the share, check the file as it was before it was stripped");
  for (enum coverage omission = COVERAGE_FIRST_OMISSION; omission < COVERAGE_COUNT; omission++)
    all += found->by_coverage[omission];
  finding(
      GRADE_OK, "instrumented",
      formatted("%s: %zu%% of %zu functions are covered", object->path, 100 * covered / all, all),
      NULL);
  finding_detail(formatted("%zu record their calls, and %zu have nothing to record",
                           found->by_coverage[COVERAGE_GATES],
                           found->by_coverage[COVERAGE_NEEDS_NONE]));
  for (enum coverage omission = COVERAGE_FIRST_OMISSION; omission < COVERAGE_COUNT; omission++)
    tell_left_out(found->by_coverage[omission], coverage_reason(omission));
  tell_left_out(found->unrecorded, "start-up code, PLT stubs, assembly files or plain objects");
}

static bool lost_its_flags(const struct object *object) {
  return object->instrumentation.linked && !object_is_instrumented(object);
}

/* The runtime must not be instrumented, so it is no candidate. */
static bool is_plain(const struct object *object) {
  return object->path && !object->instrumentation.linked &&
         !is_one_of(elf_dynamic_string(&object->file, DT_SONAME, 0) ?: "",
                    "libshstk.so* libshstk-musl.so*");
}

bool check_software(const struct object *objects) {
  size_t instrumented = objects_count(objects, object_is_instrumented);
  size_t dropped = objects_count(objects, lost_its_flags);
  if (!objects || (!instrumented && !dropped)) {
    finding(GRADE_NOTE, "software stack", "none: no object is instrumented",
            "for one that works on any machine, " REBUILD);
    return false;
  }
  for (const struct object *object = objects; object; object = object->next)
    if (object_is_instrumented(object))
      tell_instrumented(object);
  for (const struct object *object = objects; object; object = object->next)
    if (lost_its_flags(object))
      finding(
          GRADE_WARN, "flags dropped",
          formatted("%s links the software stack, but has no instrumented function", object->path),
          "shstk-cc linked it, but did not compile it; " REBUILD);
  if (objects_count(objects, is_plain)) {
    finding(GRADE_NOTE, "not instrumented", "calls in these are left to ordinary unwinding", NULL);
    finding_objects(objects, is_plain, true);
    finding_detail("-> to record the calls of one, " REBUILD);
  }
  return object_is_instrumented(objects) && !dropped;
}

const char *software_verdict(const struct object *objects) {
  if (!objects_count(objects, object_is_instrumented))
    return NULL;
  const char *rest = ", which works on any machine without shstk-run";
  if (!object_is_instrumented(objects))
    rest = " only in its libraries";
  else if (objects_count(objects, lost_its_flags))
    rest = ", but part of its build dropped the flags";
  return formatted("This %s has a software shadow stack%s.",
                   elf_is_library(&objects->file) ? "library" : "program", rest);
}

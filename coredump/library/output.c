// What the library writes for its caller: reports, escaped text and repaired cores.
#include "common/text.h"
#include "coredump/library/boundary.h"
#include "coredump/library/snapshot.h"
#include "coredump/report/report.h"

#include <stdlib.h>
#include <sys/stat.h>

char *shstk_escape(const char *text) {
  return text_escape(text);
}

bool shstk_snapshot_write(struct shstk_snapshot *snapshot, FILE *stream,
                          const struct shstk_report_options *options,
                          struct shstk_error *public_error) {
  struct error error;
  struct shstk_report_options given;
  if (!snapshot_has_results(snapshot, &error) || !SIZED_TAKE(&given, options, &error))
    return error_publish(&error, public_error);
  results_claim_warnings(snapshot->analysis);
  flockfile(stream);
  if (given.json)
    json_write_snapshot(stream, snapshot, &given);
  else if (given.sanitizer)
    report_sanitizer(stream, snapshot->analysis, snapshot->signature, &snapshot->basis, &given);
  else
    report_text(stream, snapshot->analysis, snapshot->signature, &given);
  funlockfile(stream);
  return true;
}

char *shstk_snapshot_format(struct shstk_snapshot *snapshot,
                            const struct shstk_report_options *options,
                            struct shstk_error *public_error) {
  char *text = NULL;
  size_t size;
  FILE *memory = open_memstream(&text, &size);
  if (memory && !shstk_snapshot_write(snapshot, memory, options, public_error)) {
    free(text_close_stream(memory, &text));
    return NULL;
  }
  if (!(text = text_close_stream(memory, &text)))
    error_publish_no_memory(public_error);
  return text;
}

static bool can_repair(const struct shstk_snapshot *snapshot, int descriptor, struct error *error) {
  struct stat status;
  if (!snapshot->file.context)
    return error_set(error, ERROR_UNSUPPORTED, "it is no core, and a process is never written to");
  if (snapshot->file.is_spent)
    return error_set(error, ERROR_UNSUPPORTED,
                     "it came through a pipe, which cannot be read again; save it to a file first");
  // This also keeps the core itself from being written to.
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size)
    return error_set(error, ERROR_USAGE, "its copy needs an empty regular file");
  return snapshot_has_results(snapshot, error);
}

bool shstk_snapshot_repair(struct shstk_snapshot *snapshot, int descriptor,
                           struct shstk_repair *out, struct shstk_error *public_error) {
  struct error error;
  struct repair *repair = &snapshot->repair;
  if (!can_repair(snapshot, descriptor, &error))
    return error_publish(&error, public_error);
  results_claim_warnings(snapshot->analysis);
  repair_free(repair);
  const struct analysis *analysis = snapshot->analysis;
  if (!repair_plan(repair, analysis->engine.target, analysis->traces, analysis->count,
                   &snapshot->file, &error) ||
      !snapshot->file.write_copy(snapshot->file.context, repair->patches, repair->count,
                                 repair->description, descriptor, &error))
    return error_publish(&error, public_error);
  SIZED_GIVE(out, .words_changed = repair->count, .description = repair->description,
             .partial = repair->is_partial);
  return true;
}

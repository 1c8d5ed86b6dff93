// A report's `signature_basis` says where coredump/report/signature.c began to look for functions.

#include "common/array.h"
#include "symbolize/cli/saved_report.h"

#include <stdlib.h>

// For a report from before 0.6.0, which has no basis.
static size_t infer_first_frame(const json_t *report, const json_t *thread, bool is_smash) {
  const json_t *frames = json_object_get(thread, "frames");
  const json_t *damage = json_object_get(json_object_get(thread, "check"), "damage");
  if (is_smash)
    return (size_t)json_integer_value(json_object_get(json_array_get(damage, 0), "frame"));
  bool was_caught = report_flag(json_object_get(report, "cause"), "in_handler");
  for (size_t i = 0; was_caught && i < json_array_size(frames); i++)
    if (strcmp(report_text_field(json_array_get(frames, i), "source") ?: "", "signal-context") == 0)
      return i;
  return 0;
}

static size_t list_calls(const json_t *report, const json_t *thread, bool is_smash,
                         struct signature_call *calls) {
  const json_t *frames = json_object_get(thread, "frames"), *frame;
  const json_t *basis = json_object_get(report, "signature_basis");
  size_t count = 0, i = basis ? (size_t)json_integer_value(json_object_get(basis, "frame"))
                              : infer_first_frame(report, thread, is_smash);
  const char *holder = report_text_field(basis, "function");
  if (holder)
    calls[count++] = (struct signature_call){
        .name = {holder, NULL, report_text_field(json_array_get(frames, i), "module")}};
  for (; count < SIGNATURE_DEPTH && (frame = json_array_get(frames, i)); i++)
    if (!is_smash || !report_flag(frame, "inlined"))
      calls[count++] = (struct signature_call){
          .name = {report_text_field(frame, "function"), report_text_field(frame, "file"),
                   report_text_field(frame, "module")},
          .has_offset = report_text_field(frame, "offset") != NULL,
          .gap_before = report_flag(frame, "gap_before"),
      };
  return count;
}

// Adds the user's patterns to the report's, and lists them all in a new array.
static const char **merge_patterns(json_t *report, struct ignore_list given, size_t *count) {
  json_t *kept = json_object_get(json_object_get(report, "signature_basis"), "ignore");
  const char **all = calloc(json_array_size(kept) + given.count + 1, sizeof *all);
  *count = 0;
  for (size_t i = 0; all && i < json_array_size(kept); i++)
    all[(*count)++] = json_string_value(json_array_get(kept, i)) ?: "";
  for (size_t i = 0; all && i < given.count; i++) {
    size_t same = 0;
    for (all[*count] = given.patterns[i]; strcmp(all[same], given.patterns[i]) != 0;)
      same++;
    if (same == *count)
      json_array_append_new(kept, json_string_nocheck(all[(*count)++]));
  }
  return all;
}

// The signature may rest on frames that were left out, or on what an older report does not say of
// its suspect.
static bool lacks_evidence(const json_t *report, const json_t *thread) {
  return json_integer_value(json_object_get(thread, "frames_omitted")) ||
         (!json_object_get(report, "signature_basis") &&
          json_is_object(json_object_get(json_object_get(thread, "check"), "suspect")));
}

bool report_renew_signature(json_t *report, struct ignore_list ignored) {
  const json_t *thread = json_array_get(json_object_get(report, "threads"), 0);
  const char *old = report_text_field(report, "signature");
  if (!old || lacks_evidence(report, thread))
    return true;
  AUTO_FREE char *kind = strndup(old, strcspn(old, " "));
  AUTO_FREE struct signature_call *calls = malloc(SIGNATURE_DEPTH * sizeof *calls);
  AUTO_FREE const char **patterns = merge_patterns(report, ignored, &ignored.count);
  if (!kind || !calls || !patterns)
    return false;
  ignored.patterns = patterns;
  bool is_smash = strcmp(kind, SIGNATURE_SMASH) == 0;
  const char *exception =
      is_smash ? NULL : report_text_field(json_object_get(report, "cause"), "exception_type");
  struct signature renewed =
      signature_make(kind, exception, calls, list_calls(report, thread, is_smash, calls), ignored);
  AUTO_FREE char *text = renewed.text;
  return text && (!renewed.is_named ||
                  json_object_set_new(report, "signature", json_string_nocheck(text)) == 0);
}

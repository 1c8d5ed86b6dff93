// The choice of frames is that of coredump/report/signature.c, made from the JSON.

#include "common/array.h"
#include "symbolize/cli/saved_report.h"
#include "symbolize/signature.h"

#include <stdlib.h>

static size_t find_first_frame(const json_t *report, const json_t *thread, bool is_smash) {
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
  size_t count = 0;
  for (size_t i = find_first_frame(report, thread, is_smash);
       count < SIGNATURE_DEPTH && (frame = json_array_get(frames, i)); i++)
    if (!is_smash || !report_flag(frame, "inlined"))
      calls[count++] = (struct signature_call){
          .name = {report_text_field(frame, "function"), report_text_field(frame, "file"),
                   report_text_field(frame, "module")},
          .has_offset = report_text_field(frame, "offset") != NULL,
          .gap_before = report_flag(frame, "gap_before"),
      };
  return count;
}

bool report_renew_signature(json_t *report) {
  const json_t *thread = json_array_get(json_object_get(report, "threads"), 0);
  const char *old = report_text_field(report, "signature");
  // A suspect shows that shstk-bt had the debug files. And if it left frames out of the
  // report, its signature rests on more than is known here.
  if (!old || json_is_object(json_object_get(json_object_get(thread, "check"), "suspect")) ||
      json_integer_value(json_object_get(thread, "frames_omitted")))
    return true;
  AUTO_FREE char *kind = strndup(old, strcspn(old, " "));
  AUTO_FREE struct signature_call *calls = malloc(SIGNATURE_DEPTH * sizeof *calls);
  if (!kind || !calls)
    return false;
  bool is_smash = strcmp(kind, SIGNATURE_SMASH) == 0, is_named;
  AUTO_FREE char *renewed =
      signature_make(kind, calls, list_calls(report, thread, is_smash, calls), &is_named);
  return renewed &&
         (!is_named || json_object_set_new(report, "signature", json_string_nocheck(renewed)) == 0);
}

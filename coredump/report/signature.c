#include "coredump/report/report.h"

#include "common/array.h"
#include "coredump/blame/fortified.h"
#include "coredump/report/words.h"
#include "symbolize/signature.h"

#include <stdlib.h>
#include <string.h>

// One overflow can end in a fault, an abort or a refused return, depending on the bytes that it
// wrote. They all get the kind stack-smash, so that they share a signature.
static bool is_smashed(const struct trace *trace) {
  for (size_t i = 0; i < trace->frames.count && i < PROTECTOR_DEPTH; i++)
    if (site_is_protector_failure(trace->frames.items[i].site))
      return true;
  return trace->verdict == SHSTK_VERDICT_DAMAGED ||
         fortified_call_find(trace, &(struct fortified_call){0});
}

static const char *find_kind(const struct analysis *analysis, const char *signal_name) {
  const struct trace *trace = &analysis->traces[0];
  const struct crash_cause *cause = &analysis->cause;
  if (cause->kind == SHSTK_CRASH_ABORT_MESSAGE && strstr(cause->message, ": Assertion `"))
    return "assertion";
  if (cause->kind)
    return words_crash_kinds[cause->kind];
  return trace->crashed ? signal_name : "no-crash";
}

// The frame that the damage starts in, or the one whose fault a handler has caught.
static size_t find_first_frame(const struct analysis *analysis, bool is_smash) {
  const struct frames *frames = &analysis->traces[0].frames;
  struct fortified_call refused;
  if (fortified_call_find(&analysis->traces[0], &refused))
    return refused.holder;
  bool was_caught = !is_smash && analysis->cause.kind && analysis->cause.in_handler;
  for (size_t i = 0; (is_smash || was_caught) && i < frames->count; i++)
    if (is_smash ? frame_is_damaged(&frames->items[i])
                 : frames->items[i].source == SHSTK_SOURCE_SIGNAL_CONTEXT)
      return i;
  return 0;
}

static struct signature_call describe(const struct frame *frame,
                                      const struct sym_location *location) {
  struct site *site = frame->site;
  return (struct signature_call){
      .name = {location->function, location->file, site->module ? site->module->path : NULL},
      .has_offset = site->has_offset,
      .offset = location->function ? 0 : site_function_offset(site),
      .gap_before = frame->gap_before,
  };
}

static size_t list_calls(const struct analysis *analysis, bool is_smash,
                         struct signature_call *calls) {
  const struct trace *trace = &analysis->traces[0];
  size_t count = 0;
  if (is_smash && trace->suspect.found && trace->suspect.local.function)
    calls[count++] = (struct signature_call){
        .name = {trace->suspect.local.function, trace->suspect.local.file, NULL}};
  for (size_t i = find_first_frame(analysis, is_smash);
       i < trace->frames.count && count < SIGNATURE_DEPTH; i++) {
    const struct sym_location *locations;
    size_t depth = site_locations(trace->frames.items[i].site, &locations);
    for (size_t k = is_smash ? depth - 1 : 0; k < depth && count < SIGNATURE_DEPTH; k++)
      calls[count++] = describe(&trace->frames.items[i], &locations[k]);
  }
  return count;
}

bool signature_find(const struct analysis *analysis, char **signature, struct error *error) {
  int signal = analysis->engine.target->signal.number;
  *signature = NULL;
  if (signal && !analysis->traces[0].crashed)
    return true;
  struct short_text signal_name = words_signal(signal);
  bool is_smash = is_smashed(&analysis->traces[0]), is_named;
  const char *kind = is_smash ? SIGNATURE_SMASH : find_kind(analysis, signal_name.text);
  AUTO_FREE struct signature_call *calls = malloc(SIGNATURE_DEPTH * sizeof *calls);
  if (calls)
    *signature = signature_make(kind, calls, list_calls(analysis, is_smash, calls), &is_named);
  return *signature || error_no_memory(error);
}

#include "coredump/report/report.h"

#include "common/array.h"
#include "common/text.h"
#include "coredump/report/words.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static bool is_smashed(const struct trace *trace) {
  for (size_t i = 0; i < trace->frames.count && i < PROTECTOR_DEPTH; i++)
    if (site_is_protector_failure(trace->frames.items[i].site))
      return true;
  return trace->verdict == SHSTK_VERDICT_DAMAGED;
}

// A function that keeps its return address below its locals shows an overflow only in its canary.
static size_t find_first_damaged(struct target *target, const struct trace *trace) {
  const struct frame *frames = trace->frames.items;
  size_t first = 0;
  while (first < trace->frames.count && !frame_is_damaged(&frames[first]))
    first++;
  if (!first || first == trace->frames.count)
    return 0;
  const struct frame *callee = &frames[first - 1];
  bool is_callees =
      target->arch->saves_below_locals && callee->cfa && !callee->site->exact &&
      !frames[first].gap_before &&
      frame_read_canary(target, trace->thread, site_facts(callee->site), callee->cfa).state ==
          SLOT_DAMAGED;
  return first - is_callees;
}

// The damage starts in the buffer's frame. The exceptions are a function that keeps its return
// address below its locals, and one that has left by a tail call, and the suspects show those.
// Their order is never asked, so that a doubt among them cannot change a signature.
static struct signature_basis find_holder(struct target *target, const struct trace *trace) {
  const struct suspect *suspect = &trace->suspect;
  struct signature_basis basis = {.is_smash = true};
  if (!suspect->found) {
    basis.frame = find_first_damaged(target, trace);
    return basis;
  }
  const char *holder = suspect->local.holder;
  basis.frame = suspect->frame;
  ARRAY_FOR_EACH (other, trace->other_suspects, trace->other_suspect_count) {
    basis.frame = MIN(basis.frame, other->frame);
    holder = strings_equal(holder, other->local.holder) ? holder : NULL;
  }
  if (!strings_equal(holder, site_function(trace->frames.items[basis.frame].site)))
    basis.function = holder;
  return basis;
}

// One overflow can end in a fault, an abort or a refused return, depending on the bytes that it
// wrote and on how the program was hardened. Each is a smash, so that they share a signature.
static struct signature_basis find_basis(struct target *target, const struct trace *trace,
                                         const struct crash_cause *cause) {
  if (trace->fortified.found)
    return (struct signature_basis){.is_smash = true, .frame = trace->fortified.holder};
  if (is_smashed(trace))
    return find_holder(target, trace);
  // The program's own handler, of a signal or for std::terminate, is the same for every bug.
  if (cause->kind == SHSTK_CRASH_UNCAUGHT_EXCEPTION)
    return (struct signature_basis){.frame = cause->terminate_frame};
  for (size_t i = 0; cause->kind && cause->in_handler && i < trace->frames.count; i++)
    if (trace->frames.items[i].source == SHSTK_SOURCE_SIGNAL_CONTEXT)
      return (struct signature_basis){.frame = i};
  return (struct signature_basis){0};
}

static const char *find_kind(const struct analysis *analysis, const char *signal_name) {
  const struct crash_cause *cause = &analysis->cause;
  if (cause->kind == SHSTK_CRASH_ABORT_MESSAGE && strstr(cause->message, ": Assertion `"))
    return "assertion";
  if (cause->kind)
    return words_crash_kinds[cause->kind];
  return analysis->traces[0].crashed ? signal_name : "no-crash";
}

struct call_list {
  struct signature_call calls[SIGNATURE_DEPTH];
  struct {
    size_t frame, call;
  } places[SIGNATURE_DEPTH];
  size_t count;
};

static void add_call(struct call_list *list, const struct frames *frames, size_t index, size_t call,
                     const struct sym_location *location) {
  struct site *site = frames->items[index].site;
  list->places[list->count].frame = index;
  list->places[list->count].call = call;
  list->calls[list->count++] = (struct signature_call){
      .name = {location->function, location->file, site->module ? site->module->path : NULL},
      .has_offset = site->has_offset,
      .offset = location->function ? 0 : site_function_offset(site),
      .gap_before = frames->items[index].gap_before,
  };
}

// A smash is never signed by an inlined call, for the frame is that of the function around it.
static void list_calls(const struct frames *frames, const struct signature_basis *basis,
                       struct call_list *list) {
  if (basis->function)
    add_call(list, frames, basis->frame, 0, &(struct sym_location){.function = basis->function});
  for (size_t i = basis->frame; i < frames->count && list->count < SIGNATURE_DEPTH; i++) {
    const struct sym_location *locations;
    size_t depth = site_locations(frames->items[i].site, &locations);
    for (size_t k = basis->is_smash ? depth - 1 : 0; k < depth && list->count < SIGNATURE_DEPTH;
         k++)
      add_call(list, frames, i, k, &locations[k]);
  }
}

bool signature_find(const struct analysis *analysis, char **text, struct signature_basis *basis,
                    struct error *error) {
  const struct trace *trace = &analysis->traces[0];
  const struct crash_cause *cause = &analysis->cause;
  int signal = analysis->engine.target->signal.number;
  *text = NULL;
  if (signal && !trace->crashed)
    return true;
  AUTO_FREE struct call_list *list = allocate_zeroed(sizeof *list, error);
  if (!list)
    return false;
  *basis = find_basis(analysis->engine.target, trace, cause);
  list_calls(&trace->frames, basis, list);
  struct short_text signal_name = words_signal(signal);
  const char *kind = basis->is_smash ? SIGNATURE_SMASH : find_kind(analysis, signal_name.text);
  bool has_exception = !basis->is_smash && cause->kind == SHSTK_CRASH_UNCAUGHT_EXCEPTION;
  struct signature signature = signature_make(kind, has_exception ? cause->exception_type : NULL,
                                              list->calls, list->count, analysis->options.ignored);
  basis->named_frame = list->places[signature.first_call].frame;
  basis->named_call = list->places[signature.first_call].call;
  return (*text = signature.text) || error_no_memory(error);
}

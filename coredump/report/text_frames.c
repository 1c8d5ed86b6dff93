#include "common/style.h"
#include "coredump/check/hints.h"
#include "coredump/report/fold.h"
#include "coredump/report/text_parts.h"

#include <inttypes.h>

// `bytes` is 0 where unknown.
static void print_gap(const struct printer *printer, uint64_t bytes) {
  print_text(printer, SHSTK_STYLE_ALERT, "    ... frames may be missing here");
  if (bytes)
    print_format(printer, SHSTK_STYLE_ALERT, ": %" PRIu64 " bytes of stack", bytes);
  fputc('\n', printer->out);
}

static void print_gap_before(const struct printer *printer, const struct frames *frames,
                             size_t index) {
  if (index && hint_is_wild_return(frames, index - 1))
    print(printer, "%ps\n",
          STYLED(ALERT, "    ... the function that returned to that address is missing here"));
  else
    print_gap(printer, frames->items[index].gap_bytes);
}

static const char *candidate_heading(const struct frame *candidate) {
  if (candidate->abandoned)
    return "Ended calls that a jump left on the shadow stack:";
  if (candidate->source == SHSTK_SOURCE_DEDUCED)
    return "Possible callers at the gap. These are alternatives, and no chain:";
  return "Candidates, innermost first. The first of them may be calls that have returned:";
}

static const char *remark(const struct frame *frame, const struct trace *trace) {
  if (frame->abandoned)
    return " (abandoned by a jump)";
  if (frame->source == SHSTK_SOURCE_SIGNAL_CONTEXT)
    return " (interrupted)";
  if (frame->source == SHSTK_SOURCE_FRAME_POINTER)
    return " (by frame pointer)";
  if (frame->source == SHSTK_SOURCE_SCAN)
    return " (found by scanning)";
  if (frame->source == SHSTK_SOURCE_CODE)
    return " (unwound without CFI)";
  return frame->source == SHSTK_SOURCE_UNWIND && trace->shadow.kind ? " (unwound)" : NULL;
}

// A candidate may have several calls too, but nothing about it is deduced.
static void print_remark(const struct printer *printer, const struct frame *frame,
                         const struct trace *trace, bool is_candidate) {
  size_t calls = frame->site->other_pc_count + 1;
  bool is_deduced = frame->source == SHSTK_SOURCE_DEDUCED && !is_candidate;
  if (calls > 1)
    print_format(printer, SHSTK_STYLE_ASIDE, " (%sone of %zu possible calls)",
                 is_deduced ? "deduced; " : "", calls);
  else if (is_deduced || remark(frame, trace))
    print_text(printer, SHSTK_STYLE_ASIDE, is_deduced ? " (deduced)" : remark(frame, trace));
}

static void print_frame(const struct printer *printer, const struct listing *listing,
                        size_t index) {
  const struct frame *frame = &listing->frames->items[index];
  const struct sym_location *locations;
  size_t count = site_locations(frame->site, &locations), limit = printer->options->limit;
  bool is_candidate = listing->frames == &listing->trace->candidates;
  if (is_candidate && (!index || candidate_heading(frame) != candidate_heading(frame - 1)))
    fprintf(printer->out, "%s\n", candidate_heading(frame));
  if (frame->gap_before)
    print_gap_before(printer, listing->frames, index);
  for (size_t i = 0; i < count && (!limit || frame->number + i < limit); i++) {
    fprintf(printer->out, "%c%-2zu ", is_candidate ? '?' : '#', frame->number + i);
    if (frame->is_restorer) {
      print(printer, "%ps\n", STYLED(ASIDE, "<signal handler called>"));
      continue;
    }
    print(printer, "%ps in ", STYLED_ADDRESS(frame->site->pc));
    print_location(printer, frame->site, &locations[i]);
    if (i + 1 < count)
      print_text(printer, SHSTK_STYLE_ASIDE, " " INLINED_NOTE);
    print_remark(printer, frame, listing->trace, is_candidate);
    fputc('\n', printer->out);
    if (printer->options->source)
      print_source(printer, &locations[i]);
  }
}

static void print_list(const struct printer *printer, const struct trace *trace,
                       const struct frames *frames) {
  struct listing listing = {
      .frames = frames, .trace = trace, .print_row = print_frame, .count = frames->count};
  print_folded(printer, &listing);
}

void print_frames(const struct printer *printer, const struct trace *trace) {
  print_list(printer, trace, &trace->frames);
  if (trace->outer_frames_lost)
    print_gap(printer, 0);
  print_list(printer, trace, &trace->candidates);
}

#include "coredump/report/fold.h"
#include "coredump/report/text_parts.h"
#include "symbolize/base/style.h"

static void print_gap(const struct printer *printer) {
  print_text(printer, SHSTK_STYLE_ALERT, "    ... frames may be missing here");
  fputc('\n', printer->out);
}

static const char *remark(const struct frame *frame, const struct trace *trace) {
  if (frame->abandoned)
    return " (abandoned by a jump)";
  if (frame->source == SHSTK_SOURCE_SIGNAL_CONTEXT)
    return " (interrupted)";
  if (frame->source == SHSTK_SOURCE_SCAN)
    return " (found by scanning)";
  return frame->source == SHSTK_SOURCE_UNWIND && trace->shadow.kind ? " (unwound)" : NULL;
}

static void print_frame(const struct printer *printer, const struct listing *listing,
                        size_t index) {
  const struct frame *frame = &listing->frames->items[index];
  const struct sym_location *locations;
  size_t count = site_locations(frame->site, &locations), limit = printer->options->limit;
  bool is_candidate = listing->frames == &listing->trace->candidates;
  if (frame->gap_before)
    print_gap(printer);
  for (size_t i = 0; i < count && (!limit || frame->number + i < limit); i++) {
    fprintf(printer->out, "%c%-2zu ", is_candidate ? '?' : '#', frame->number + i);
    if (frame->is_restorer) {
      print_text(printer, SHSTK_STYLE_ASIDE, "<signal handler called>");
      fputc('\n', printer->out);
      continue;
    }
    print_address(printer, frame->site->pc);
    fputs(" in ", printer->out);
    print_location(printer, frame->site, &locations[i]);
    if (i + 1 < count)
      print_text(printer, SHSTK_STYLE_ASIDE, " " INLINED_MARK);
    if (remark(frame, listing->trace))
      print_text(printer, SHSTK_STYLE_ASIDE, remark(frame, listing->trace));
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
    print_gap(printer);
  if (trace->candidates.count) {
    fputs(trace->candidates.items->abandoned
              ? "Ended calls that a jump left on the shadow stack:\n"
              : "Candidates, innermost first. The first of them may be calls that have returned:\n",
          printer->out);
    print_list(printer, trace, &trace->candidates);
  }
}

// The lines that say which buffer overflowed, and what wrote past its end.
#include "coredump/report/text_parts.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
  MOST_LISTED = 3, // of the suspects, and of the writers
  MOST_CALLS = 8,  // of one writer
};

static void print_suspect(const struct printer *printer, const char *lead,
                          const struct suspect *suspect) {
  const struct sym_local *local = &suspect->local;
  print(printer, "%s%ps", lead, STYLED(VARIABLE, local->name));
  if (range_size(local->range))
    print_format(printer, SHSTK_STYLE_PLAIN, " (%s, %" PRIu64 " bytes) in ", local->type,
                 range_size(local->range));
  else
    print_format(printer, SHSTK_STYLE_PLAIN, " (%s, of variable length) in ", local->type);
  print_text(printer, SHSTK_STYLE_FUNCTION, local->function ?: "??");
  if (local->file) {
    fputs(", declared at ", printer->out);
    print_line_reference(printer, local->file, local->line);
  }
  if (suspect->overrun)
    fprintf(printer->out, "; overrun by at least %" PRIu64 " byte%s.\n", suspect->overrun,
            suspect->overrun == 1 ? "" : "s");
  else
    fputs("; _FORTIFY_SOURCE stopped the overrun.\n", printer->out);
}

static void print_suspects(const struct printer *printer, const struct trace *trace) {
  size_t count = trace->other_suspect_count + 1;
  if (count > 1)
    fprintf(printer->out, "The evidence fits %zu variables%s.\n", count,
            count > MOST_LISTED ? ", of which these are the likeliest" : "");
  print_suspect(printer, "Suspect: ", &trace->suspect);
  for (size_t i = 1; i < MIN(count, MOST_LISTED); i++)
    print_suspect(printer, "Or else: ", &trace->other_suspects[i - 1]);
}

static void print_call_line(const struct printer *printer, struct call call) {
  if (call.location->file)
    print_line_reference(printer, call.location->file, call.location->line);
  else
    print_location(printer, call.site, call.location);
}

static void print_writer(const struct printer *printer, const char *lead,
                         const struct writer *writer) {
  fputs(lead, printer->out);
  if (writer->callee[0])
    print(printer, "%ps, called at ", STYLED(FUNCTION, writer->callee));
  else
    fputs(writer->calls->site->exact ? "a store at " : "a call at ", printer->out);
  print_call_line(printer, writer->calls[0]);
  fputc('\n', printer->out);
  for (size_t i = 1; i < MIN(writer->count, MOST_CALLS); i++) {
    print(printer, "  in %ps, called at ",
          STYLED(FUNCTION, writer->calls[i - 1].location->function ?: "??"));
    print_call_line(printer, writer->calls[i]);
    fputc('\n', printer->out);
  }
  if (writer->count > MOST_CALLS)
    fprintf(printer->out, "  ... and %zu more\n", writer->count - MOST_CALLS);
}

void print_blame(const struct printer *printer, const struct trace *trace) {
  if (trace->suspect.found)
    print_suspects(printer, trace);
  for (size_t i = 0; i < MIN(trace->writer_count, MOST_LISTED); i++)
    print_writer(printer, i ? "Or by: " : "Written by: ", &trace->writers[i]);
  if (trace->writer_count && trace->writers->observed)
    fputs("That write is certain: it was observed as the program ran.\n", printer->out);
}

#include "coredump/report/fold.h"
#include "coredump/report/text_parts.h"
#include "coredump/report/words.h"

static struct site *rival_site(const struct rival *rival, size_t index) {
  return index < rival->count ? rival->sites[index] : NULL;
}

static bool departs_at(const struct rival *rival, size_t index) {
  return rival->departure && rival->first_wrong == index;
}

static void print_row(const struct printer *printer, const struct listing *listing, size_t index) {
  const struct frame *frame = &listing->frames->items[index];
  fprintf(printer->out, "#%-5zu ", frame_own_number(frame));
  print_cell(printer, STYLE_FUNCTION, site_label(frame->site).text, listing->name_width);
  for (size_t kind = 0; kind < RIVAL_KINDS; kind++) {
    const struct rival *rival = &listing->trace->rivals[kind];
    struct site *site = rival_site(rival, index);
    struct label label = {"-"};
    if (site)
      label = site_label(site);
    bool wrong = rival->departure && index >= rival->first_wrong;
    fputs("  ", printer->out);
    print_text(printer, STYLE_ALERT, departs_at(rival, index) ? "! " : "  ");
    if (kind + 1 < RIVAL_KINDS)
      print_cell(printer, wrong ? STYLE_ALERT : STYLE_FUNCTION, label.text, listing->name_width);
    else
      print_text(printer, wrong ? STYLE_ALERT : STYLE_FUNCTION, label.text);
  }
  fputc('\n', printer->out);
}

static bool rivals_alike(const struct listing *listing, size_t a, size_t b) {
  for (size_t kind = 0; kind < RIVAL_KINDS; kind++) {
    const struct rival *rival = &listing->trace->rivals[kind];
    if (rival_site(rival, a) != rival_site(rival, b) || departs_at(rival, b))
      return false;
  }
  return true;
}

static const char *remedy(enum departure departure) {
  switch (departure) {
  case DEPARTS_NO_FRAME_POINTER:
  case DEPARTS_RBP_AS_REGISTER:
    return "Rebuild it with -fno-omit-frame-pointer.";
  case DEPARTS_LEAF:
    return "Rebuild it with -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer.";
  case DEPARTS_NO_RULES:
    return "Rebuild it with -fasynchronous-unwind-tables, or give its assembly .cfi directives.";
  case DEPARTS_WRONG_RULES:
    return "Correct its .cfi directives.";
  default:
    return NULL;
  }
}

static void print_departure(const struct printer *printer, const struct trace *trace,
                            enum rival_kind kind) {
  const struct rival *rival = &trace->rivals[kind];
  fprintf(printer->out, "The %s ", words_rivals[kind].phrase);
  if (!rival->departure) {
    fputs("agrees with the shadow stack.\n", printer->out);
    return;
  }
  struct site *culprit = trace->frames.items[rival->culprit].site;
  fprintf(printer->out,
          "departs at #%zu: ", frame_own_number(&trace->frames.items[rival->first_wrong]));
  print_text(printer, STYLE_FUNCTION, site_label(culprit).text);
  fprintf(printer->out, " %s.\n", words_departures[rival->departure].phrase);
  if (!culprit->module)
    return;
  fputs("  It is in ", printer->out);
  print_text(printer, STYLE_FILE, culprit->module->path);
  const char *advice = culprit->file ? remedy(rival->departure) : "That file was not found.";
  fprintf(printer->out, ".%s%s\n", advice ? " " : "", advice ?: "");
}

void print_comparison(const struct printer *printer, const struct trace *trace) {
  if (!trace->compared) {
    fputs("Nothing to compare: the true frames are not known.\n", printer->out);
    return;
  }
  struct listing listing = {&trace->frames, trace,           print_row,
                            rivals_alike,   trace->compared, listing_name_width(&trace->frames)};
  listing.name_width += 2; // a wild address takes 18 columns
  fprintf(printer->out, "\n%-6s %-*s    %-*s    %s\n", "Frame", listing.name_width, "Shadow stack",
          listing.name_width, "Frame pointers", "Unwind rules");
  print_folded(printer, &listing);
  fputc('\n', printer->out);
  for (enum rival_kind kind = 0; kind < RIVAL_KINDS; kind++)
    print_departure(printer, trace, kind);
}

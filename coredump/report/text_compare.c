#include "coredump/report/fold.h"
#include "coredump/report/text_parts.h"
#include "coredump/report/words.h"

static bool departs_at(const struct walk *walk, size_t index) {
  return walk->departure && walk->first_wrong == index;
}

static void print_row(const struct printer *printer, const struct listing *listing, size_t index) {
  const struct frame *frame = &listing->frames->items[index];
  fprintf(printer->out, "#%-5zu ", frame_own_number(frame));
  print_cell(printer, SHSTK_STYLE_FUNCTION, site_label(frame->site).text, listing->name_width);
  for (size_t kind = 0; kind < WALK_KINDS; kind++) {
    const struct walk *walk = &listing->trace->walks[kind];
    struct site *site = walk_site(walk, index);
    struct label label = site ? site_label(site) : (struct label){"-"};
    bool wrong = walk->departure && index >= walk->first_wrong;
    print(printer, "  %ps", STYLED(ALERT, departs_at(walk, index) ? "! " : "  "));
    if (kind + 1 < WALK_KINDS)
      print_cell(printer, wrong ? SHSTK_STYLE_ALERT : SHSTK_STYLE_FUNCTION, label.text,
                 listing->name_width);
    else
      print_text(printer, wrong ? SHSTK_STYLE_ALERT : SHSTK_STYLE_FUNCTION, label.text);
  }
  fputc('\n', printer->out);
}

static bool walks_alike(const struct listing *listing, size_t a, size_t b) {
  for (size_t kind = 0; kind < WALK_KINDS; kind++) {
    const struct walk *walk = &listing->trace->walks[kind];
    if (walk_site(walk, a) != walk_site(walk, b) || departs_at(walk, b))
      return false;
  }
  return true;
}

static const char *const remedies[SHSTK_DEPARTS_UNREADABLE + 1] = {
    [SHSTK_DEPARTS_NO_FRAME_POINTER] = "Rebuild it with -fno-omit-frame-pointer.",
    [SHSTK_DEPARTS_FRAME_POINTER_REUSED] = "Rebuild it with -fno-omit-frame-pointer.",
    [SHSTK_DEPARTS_LEAF] = "Rebuild it with -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer.",
    [SHSTK_DEPARTS_NO_RULES] =
        "Rebuild it with -fasynchronous-unwind-tables, or give its assembly .cfi directives.",
    [SHSTK_DEPARTS_WRONG_RULES] = "Correct its .cfi directives.",
};

static void print_departure(const struct printer *printer, const struct trace *trace,
                            enum shstk_walk_kind kind) {
  const struct walk *walk = &trace->walks[kind];
  fprintf(printer->out, "The %s ", words_walks[kind].phrase);
  if (!walk->departure) {
    fputs("agrees with the shadow stack.\n", printer->out);
    return;
  }
  struct site *culprit = trace->frames.items[walk->culprit].site;
  print(printer, "departs at #%zu: %ps %s.\n",
        frame_own_number(&trace->frames.items[walk->first_wrong]), STYLED_SITE(culprit),
        words_departure(printer->engine->target->arch, walk->departure).text);
  if (!culprit->module)
    return;
  const char *advice = culprit->file ? remedies[walk->departure] : "That file was not found.";
  print(printer, "  It is in %ps.%s%s\n", STYLED(FILE, culprit->module->path), advice ? " " : "",
        advice ?: "");
}

void print_comparison(const struct printer *printer, const struct trace *trace) {
  if (!trace->compared) {
    fputs("Nothing to compare: the true frames are not known.\n", printer->out);
    return;
  }
  struct listing listing = {&trace->frames, trace,           print_row,
                            walks_alike,    trace->compared, listing_name_width(&trace->frames)};
  listing.name_width += 2; // a wild address takes 18 columns
  fprintf(printer->out, "\n%-6s %-*s    %-*s    %s\n", "Frame", listing.name_width, "Shadow stack",
          listing.name_width, "Frame pointers", "Unwind rules");
  print_folded(printer, &listing);
  fputc('\n', printer->out);
  for (unsigned kind = 0; kind < WALK_KINDS; kind++)
    print_departure(printer, trace, kind);
}

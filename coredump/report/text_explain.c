// Why recovery took or rejected each word that it considered.
#include "common/array.h"
#include "coredump/report/text_parts.h"
#include "coredump/report/words.h"
#include "coredump/source/recovery/chances.h"

#include <inttypes.h>

const struct wording words_scan_outcomes[] = {
    [SCAN_NO_CALL] = {"no-call", "it follows none of the program's calls"},
    [SCAN_NO_UNWIND] = {"does-not-unwind",
                        "it does not unwind to the outermost frame or the next live entry"},
    [SCAN_NO_CANARY] = {"no-canary", "its frame lacks the canary that it would have"},
    [SCAN_NO_LINK] = {"no-link", "a call on its chain is not known to lead to the next function"},
    [SCAN_UNWEIGHED] = {"not-weighed", "only the lowest survivors are weighed"},
    [SCAN_DOUBTFUL] = {"doubtful", "it may be stale"},
    [SCAN_NO_DAMAGE] = {"no-damage", "nothing shows that the stack below it was overwritten"},
    [SCAN_TAKEN] = {"resumes", "it is the lowest survivor that is live beyond fair doubt"},
    [SCAN_ON_CHAIN] = {"caller", "unwinding from the first word taken comes to it"},
};

struct scan_text words_scan_finding(const struct scan_finding *finding) {
  struct scan_text out;
  const char *phrase = words_scan_outcomes[finding->outcome].phrase;
  if (finding->total_weight > 0 && finding->outcome != SCAN_ON_CHAIN)
    snprintf(out.text, sizeof out.text,
             "%s; its weight is %.2g (a path fits) x %.2g (the others are stale) = %.2g; it is "
             "live under %.2g of %.2g in all, or %.4g%%, and needs %.4g%%",
             phrase, finding->path_chance, finding->rest_chance,
             finding->path_chance * finding->rest_chance, finding->live_weight,
             finding->total_weight, 100 * finding->live_weight / finding->total_weight,
             100 * (1 - DOUBT_ALLOWED));
  else if (finding->broke_at && finding->outcome <= SCAN_NO_CANARY)
    snprintf(out.text, sizeof out.text, "%s; the word at 0x%" PRIx64 " does not fit", phrase,
             finding->broke_at);
  else
    snprintf(out.text, sizeof out.text, "%s", phrase);
  return out;
}

void print_scanned_words(const struct printer *printer, const struct trace *trace) {
  fputs(trace->scanned_count ? "Words that recovery considered. The others point to no code:\n"
                             : "Recovery weighed no word of this stack.\n",
        printer->out);
  ARRAY_FOR_EACH (word, trace->scanned, trace->scanned_count)
    print(printer, "  %ps holds %ps in %ps\n      %s: %s.\n", STYLED_ADDRESS(word->slot),
          STYLED_ADDRESS(word->site->pc), STYLED_SITE(word->site),
          word->finding.outcome >= SCAN_TAKEN ? "Taken" : "Rejected",
          words_scan_finding(&word->finding).text);
}

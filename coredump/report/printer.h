// The small pieces of a text report. All text from the target goes through these, and is escaped.
#ifndef COREDUMP_REPORT_PRINTER_H
#define COREDUMP_REPORT_PRINTER_H

#include "coredump/report/words.h"

#include <limits.h>

struct printer {
  FILE *out;
  const struct shstk_report_options *options;
  const struct engine *engine;
  char folder[PATH_MAX]; // source files below it are named from there
};

struct styled {
  enum shstk_style style;
  const char *text;
};
#define STYLED(style, text) (&(struct styled){SHSTK_STYLE_##style, text})

// As fprintf, but %s is escaped, and %ps takes a STYLED text, as in GDB. Numbers must have 64 bits.
void print(const struct printer *printer, const char *format, ...) PRINTF_LIKE(2);

void print_text(const struct printer *printer, enum shstk_style style, const char *text);
void print_format(const struct printer *printer, enum shstk_style style, const char *format, ...)
    PRINTF_LIKE(3);

// Fills a column of a table, cutting a text that is too long for it.
void print_cell(const struct printer *printer, enum shstk_style style, const char *text, int width);

// An address takes 18 columns.
#define STYLED_ADDRESS(address) STYLED(ADDRESS, words_address(address).text)
// A word that may be rubbish, followed by its bytes where those are text.
void print_word(const struct printer *printer, uint64_t word);

// "file:line"
void print_line_reference(const struct printer *printer, const char *file, unsigned line);
// "function at file:line", or as much as is known.
void print_location(const struct printer *printer, const struct site *site,
                    const struct sym_location *location);

// The name of the function that owns the frame, or else its module and offset, or its address.
struct label {
  char text[256];
};
struct label site_label(struct site *site);
#define STYLED_SITE(site) STYLED(FUNCTION, site_label(site).text)

#endif

#include "coredump/report/text_parts.h"

#include <string.h>
#include <unistd.h>

enum {
  LONGEST_LINE = 512
};

// Reads a line, and drops what does not fit.
static bool read_line(FILE *file, char line[LONGEST_LINE]) {
  if (!fgets(line, LONGEST_LINE, file))
    return false;
  if (!strchr(line, '\n') && strlen(line) == LONGEST_LINE - 1)
    for (int next = 0; next != '\n' && next != EOF;)
      next = getc(file);
  line[strcspn(line, "\r\n")] = '\0';
  return true;
}

static void print_with_tabs(const struct printer *printer, enum shstk_style style, char *line) {
  for (char *piece; (piece = strsep(&line, "\t"));) {
    print_text(printer, style, piece);
    fputs(line ? "    " : "\n", printer->out);
  }
}

void print_source(const struct printer *printer, const struct sym_location *location) {
  int fd = location->file && location->line
               ? symbolizer_open_source(printer->engine->modules.symbolizer, location->file)
               : -1;
  FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
  if (!file) {
    if (fd >= 0)
      close(fd);
    return;
  }
  uint64_t wanted = location->line, context = printer->options->source_context;
  char line[LONGEST_LINE];
  for (uint64_t number = 1; number <= wanted + context && read_line(file, line); number++) {
    if (number + context < wanted)
      continue;
    fprintf(printer->out, "    %c %5u  ", number == wanted ? '>' : ' ', (unsigned)number);
    print_with_tabs(printer, number == wanted ? SHSTK_STYLE_PLAIN : SHSTK_STYLE_ASIDE, line);
  }
  fclose(file);
}

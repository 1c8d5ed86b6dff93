#include "coredump/report/printer.h"

#include "common/array.h"
#include "common/paths.h"
#include "common/style.h"
#include "common/text.h"
#include "coredump/report/words.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

void print_text(const struct printer *printer, enum shstk_style style, const char *text) {
  const struct shstk_report_options *options = printer->options;
  const char *escape = style < options->style_count ? options->styles[style] : NULL;
  if (escape)
    fputs(escape, printer->out);
  text_write_escaped(printer->out, text);
  if (escape)
    fputs(COLOR_NONE, printer->out);
}

void print(const struct printer *printer, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  for (size_t length; *format; format += length) {
    length = *format == '%' ? strcspn(format, "sux") + 1 : strcspn(format, "%");
    char directive[16] = "";
    if (*format != '%') {
      fwrite_unlocked(format, 1, length, printer->out);
    } else if (format[1] == 's') {
      text_write_escaped(printer->out, va_arg(arguments, const char *));
    } else if (format[1] == 'p') {
      const struct styled *piece = va_arg(arguments, const struct styled *);
      print_text(printer, piece->style, piece->text);
    } else {
      fprintf(printer->out, memcpy(directive, format, length), va_arg(arguments, uint64_t));
    }
  }
  va_end(arguments);
}

void print_format(const struct printer *printer, enum shstk_style style, const char *format, ...) {
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  print_text(printer, style, text);
}

void print_cell(const struct printer *printer, enum shstk_style style, const char *text,
                int width) {
  int length = (int)strnlen(text, (size_t)width + 1);
  if (length > width)
    print_format(printer, style, "%.*s...", width - 3, text);
  else
    print_text(printer, style, text);
  fprintf(printer->out, "%*s", length < width ? width - length : 0, "");
}

void print_word(const struct printer *printer, uint64_t word) {
  struct short_text bytes = words_as_text(word);
  print_text(printer, SHSTK_STYLE_ALERT, words_address(word).text);
  if (bytes.text[0])
    print_format(printer, SHSTK_STYLE_PLAIN, " \"%s\"", bytes.text);
}

void print_line_reference(const struct printer *printer, const char *file, unsigned line) {
  AUTO_FREE char *shortened = path_shorten(file);
  file = shortened ?: file;
  size_t length = strlen(printer->folder);
  bool is_below = length && strncmp(file, printer->folder, length) == 0 && file[length] == '/';
  print_text(printer, SHSTK_STYLE_FILE, is_below ? file + length + 1 : file);
  if (line)
    fprintf(printer->out, ":%u", line);
}

void print_location(const struct printer *printer, const struct site *site,
                    const struct sym_location *location) {
  print_text(printer, SHSTK_STYLE_FUNCTION, location->function ?: "??");
  if (location->file) {
    fputs(" at ", printer->out);
    print_line_reference(printer, location->file, location->line);
  } else if (site->module) {
    print(printer, " from %ps", STYLED(FILE, site->module->path));
    if (site->has_offset)
      fprintf(printer->out, "+0x%" PRIx64, site->offset);
  } else {
    bool is_code = modules_hold_code(site->owner->modules, site->pc - !site->exact);
    print_text(printer, SHSTK_STYLE_ASIDE, is_code ? " (generated code)" : " (no code here)");
  }
  if (location->folded_with)
    print(printer, " " FOLDED_NOTE_START "%ps" FOLDED_NOTE_END,
          STYLED(FUNCTION, location->folded_with));
}

struct label site_label(struct site *site) {
  struct label label;
  const char *function = site_function(site);
  if (function)
    snprintf(label.text, sizeof label.text, "%s", function);
  else if (site->has_offset)
    snprintf(label.text, sizeof label.text, "%s+0x%" PRIx64, basename(site->module->path),
             site->offset);
  else
    snprintf(label.text, sizeof label.text, "0x%" PRIx64, site->pc);
  return label;
}

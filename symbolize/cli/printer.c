#include "symbolize/cli/printer.h"

#include "common/array.h"
#include "common/paths.h"
#include "common/style.h"
#include "common/text.h"

static void put(const struct printer *printer, const char *text) {
  fputs_unlocked(text, printer->out);
}

static void set_color(const struct printer *printer, const char *color) {
  if (printer->color && !printer->quoting.depth)
    put(printer, color);
}

static void put_name(const struct printer *printer, const char *name) {
  if (!printer->quoting.depth) {
    text_write_escaped(printer->out, name);
    return;
  }
  AUTO_FREE char *escaped = text_escape(name);
  quoting_write(printer->out, escaped ?: "??", printer->quoting.depth);
}

static void put_colored(const struct printer *printer, const char *color, const char *text) {
  set_color(printer, color);
  put_name(printer, text);
  set_color(printer, COLOR_NONE);
}

void print_text(const struct printer *printer, struct text text) {
  fwrite_unlocked(text.start, 1, text_length(text), printer->out);
}

void print_address(const struct printer *printer, uint64_t address, int digits) {
  set_color(printer, COLOR_ADDRESS);
  fprintf(printer->out, "0x%0*lx", digits, address);
  set_color(printer, COLOR_NONE);
}

static void put_location(const struct printer *printer, const struct sym_location *location) {
  put(printer, " in ");
  put_colored(printer, COLOR_FUNCTION, location->function ?: "??");
  if (location->file) {
    put(printer, " at ");
    AUTO_FREE char *file = path_shorten(location->file);
    put_colored(printer, COLOR_FILE, file ?: location->file);
    if (location->line)
      fprintf(printer->out, ":%u", location->line);
  }
  if (location->folded_with) {
    put(printer, " " FOLDED_NOTE_START);
    put_colored(printer, COLOR_FUNCTION, location->folded_with);
    put(printer, FOLDED_NOTE_END);
  }
}

static void put_module(const struct printer *printer, const struct place *place) {
  const struct sym_location *outermost = &place->locations[place->count - 1];
  if (!place->module || (outermost->file && outermost->line))
    return;
  put(printer, " (");
  put_name(printer, place->module);
  if (place->has_offset)
    fprintf(printer->out, "+0x%lx", place->offset);
  put(printer, ")");
}

void print_call(const struct printer *printer, const struct place *place, size_t index) {
  put_location(printer, &place->locations[index]);
  if (index + 1 < place->count)
    put(printer, " " INLINED_NOTE);
  else
    put_module(printer, place);
}

void print_place(const struct printer *printer, const struct place *place) {
  for (size_t i = 0; i < place->count; i++) {
    if (i > 0)
      put(printer, ", inlined");
    put_location(printer, &place->locations[i]);
  }
  put_module(printer, place);
}

void print_json(const struct printer *printer, uint64_t address, const struct place *place) {
  fprintf(printer->out, "{\"address\": \"0x%lx\", \"frames\": [", address);
  for (size_t i = 0; i < place->count; i++) {
    const struct sym_location *location = &place->locations[i];
    put(printer, i ? ", {\"function\": " : "{\"function\": ");
    text_write_json(printer->out, location->function);
    if (location->folded_with) {
      put(printer, ", \"folded_with\": ");
      text_write_json(printer->out, location->folded_with);
    }
    put(printer, ", \"file\": ");
    text_write_json(printer->out, location->file);
    if (location->line)
      fprintf(printer->out, ", \"line\": %u}", location->line);
    else
      put(printer, ", \"line\": null}");
  }
  put(printer, "]}\n");
}

void print_new_warnings(struct printer *printer) {
  while (printer->warnings_printed < printer->warnings->count)
    printer->warn(printer->warnings->messages[printer->warnings_printed++]);
}

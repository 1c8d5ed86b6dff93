#include "symbolize/cli/log_filter.h"

#include "symbolize/cli/markup.h"

enum {
  ADDRESS_DIGITS = 16,
  MIN_UNPREFIXED_DIGITS = 12, // a shorter word could as well be a count, a time or a hash
};

// Bare addresses.

static bool parse_bare_address(struct text word, bool alone, uint64_t *address) {
  size_t length = text_length(word);
  bool prefixed = length > 2 && (word.start[1] | 0x20) == 'x';
  return (prefixed || alone || length >= MIN_UNPREFIXED_DIGITS) &&
         scan_number(&word, 16, address) && !text_length(word);
}

static struct text next_word(struct text text) {
  while (text_length(text) && !is_word_character(text.start[0]))
    text.start++;
  struct text word = {text.start, text.start};
  while (word.end < text.end && is_word_character(word.end[0]))
    word.end++;
  return word;
}

// Only here can the log's quotes open or close a string: a path in markup may hold a bare one.
static void copy_text(struct log_filter *filter, struct text text) {
  quoting_advance(&filter->printer->quoting, text);
  print_text(filter->printer, text);
}

static void warn_of_broken_markup(struct log_filter *filter, struct text text) {
  if (filter->warned_of_markup || !markup_is_started(text))
    return;
  filter->warned_of_markup = true;
  warnings_add(filter->resolver.options.warnings,
               "line %zu has markup that is malformed or cut short, so frames may get no names; "
               "see whether the logger wraps, truncates or re-encodes its lines",
               filter->line_number);
}

// Copies text that holds no markup, which is part of the line.
static void copy_plain(struct log_filter *filter, struct text text, const struct line *line) {
  struct text word = {text.start, text.start};
  size_t filled = text_length(text_trim(line->body));
  warn_of_broken_markup(filter, text);
  while (filter->saved_maps.mapping_count && word.end < text.end) {
    word = next_word((struct text){word.end, text.end});
    if (word.start > text.start && word.start[-1] == '\\')
      word.start += quoting_escape_length(word);
    uint64_t address;
    if (!parse_bare_address(word, text_length(word) == filled, &address))
      continue;
    struct place place =
        resolver_locate(&filter->resolver, &filter->saved_maps, address, filter->exact);
    if (place.module) {
      copy_text(filter, (struct text){text.start, word.end});
      print_place(filter->printer, &place);
      text.start = word.end;
    }
  }
  copy_text(filter, text);
}

// The module table.

static bool add_module(struct address_space *table, const struct element *element, unsigned depth) {
  struct module *module =
      address_space_add_module(table, element->number, markup_decode_name(element->name, depth));
  if (module)
    module->build_id = element->build_id;
  return module != NULL;
}

static bool add_mapping(struct address_space *table, const struct element *element) {
  struct mapping mapping = {
      .start = element->address,
      .end = element->address + element->size,
      .module_number = element->number,
      .position = element->module_address,
  };
  address_space_unmap(table, mapping.start, mapping.end);
  return !element->executable || address_space_map(table, mapping);
}

static void update_table(struct log_filter *filter, const struct element *element) {
  struct address_space *table = &filter->table;
  if (element->kind == ELEMENT_RESET)
    address_space_clear(table);
  else if (element->kind == ELEMENT_MODULE
               ? !add_module(table, element, filter->printer->quoting.depth)
               : !add_mapping(table, element))
    warnings_add(filter->resolver.options.warnings,
                 "some frames get no names: a module table has more than %d entries; split the log "
                 "where a new process starts",
                 MAX_MODULES);
}

// Frames.

static struct place locate(struct log_filter *filter, const struct element *element) {
  const struct address_space *space =
      filter->table.module_count ? &filter->table : &filter->saved_maps;
  if (!space->module_count)
    warnings_add(filter->resolver.options.warnings,
                 "a trace has no module table before it; include the earlier part of the log, from "
                 "its {{{reset}}} line, or give --maps");
  struct place place = resolver_locate(&filter->resolver, space, element->address, element->exact);
  if (space->module_count && !place.module && !filter->warned_of_address) {
    filter->warned_of_address = true;
    warnings_add(
        filter->resolver.options.warnings,
        "line %zu has an address in no known module; unless that is generated code or a wild "
        "jump, lines of the module table were lost, or are another process's",
        filter->line_number);
  }
  return place;
}

static void print_heading(const struct printer *printer, const struct element *element) {
  if (element->kind == ELEMENT_FRAME)
    fprintf(printer->out, "#%-2lu ", element->number);
  print_address(printer, element->address, element->kind == ELEMENT_FRAME ? ADDRESS_DIGITS : 1);
}

// Each inlined call gets a line, with the prefix again so that a search by time or thread finds it.
static void print_frame_lines(const struct printer *printer, const struct element *element,
                              const struct place *place, const struct line *line) {
  static const char newline[] = "\n";
  struct text ending =
      text_length(line->ending) ? line->ending : (struct text){newline, newline + 1};
  for (size_t i = 0; i < place->count; i++) {
    if (i > 0) {
      print_text(printer, ending);
      print_text(printer, (struct text){line->body.start, element->source.start});
    }
    print_heading(printer, element);
    print_call(printer, place, i);
  }
}

static void print_code_element(struct log_filter *filter, const struct element *element,
                               const struct line *line, bool has_line) {
  struct place place = locate(filter, element);
  if (has_line && element->kind == ELEMENT_FRAME) {
    print_frame_lines(filter->printer, element, &place, line);
  } else {
    print_heading(filter->printer, element);
    print_place(filter->printer, &place);
  }
}

static void filter_line(struct log_filter *filter, const struct line *line) {
  print_text(filter->printer, line->bom);
  struct text rest = line->body;
  for (struct element element; markup_find(rest, &element); rest.start = element.source.end) {
    bool has_line = !line->is_piece && rest.start == line->body.start &&
                    !text_length(text_trim((struct text){element.source.end, rest.end}));
    bool is_code = element.kind == ELEMENT_FRAME || element.kind == ELEMENT_PC;
    struct text before = {rest.start, element.source.start};
    if (!is_code && has_line && filter->hide_modules) {
      warn_of_broken_markup(filter, before);
      update_table(filter, &element);
      return;
    }
    copy_plain(filter, before, line);
    if (!is_code)
      update_table(filter, &element);
    if (is_code)
      print_code_element(filter, &element, line, has_line);
    else if (!filter->hide_modules)
      print_text(filter->printer, element.source);
  }
  copy_plain(filter, rest, line);
  print_text(filter->printer, line->ending);
}

// A log in UTF-16, or a compressed one, is copied unchanged, and could pass for one without traces.
static void warn_if_not_text(struct log_filter *filter, struct text start) {
  const char *advice = NULL;
  if (scan_literal(&start, "\xff\xfe") || scan_literal(&start, "\xfe\xff"))
    advice = "is in UTF-16; pipe it through iconv -f UTF-16 -t UTF-8";
  else if (scan_literal(&start, "\x1f\x8b") || scan_literal(&start, "\x28\xb5\x2f\xfd") ||
           scan_literal(&start, "\3757zXZ"))
    advice = "is compressed; pipe it through zcat, zstdcat or xzcat";
  else if (scan_literal(&start, "\177ELF"))
    advice = "is an ELF file; use -e for a program, or shstk-bt for a core";
  if (advice)
    warnings_add(filter->resolver.options.warnings, "the log %s", advice);
}

void log_filter_run(struct log_filter *filter, struct line_reader *reader) {
  bool first = true;
  filter->line_number = 1;
  for (struct line line; line_reader_next(reader, &line); first = false) {
    if (first)
      warn_if_not_text(filter, line.body);
    filter_line(filter, &line);
    print_new_warnings(filter->printer);
    if (text_length(line.ending)) {
      filter->printer->quoting = (struct quoting){0};
      filter->line_number++;
    }
  }
}

void log_filter_close(struct log_filter *filter) {
  address_space_clear(&filter->table);
  address_space_clear(&filter->saved_maps);
  resolver_close(&filter->resolver);
}

#include "symbolize/cli/markup.h"

#include "common/array.h"
#include "symbolize/cli/quoting.h"

#include <string.h>

static bool scan_field(struct text *fields, uint64_t *number) {
  return scan_literal(fields, ":") && scan_number(fields, 10, number);
}

// Fields that a later version may add after those we know are ignored, as the format asks.
static bool ends_field(struct text fields) {
  return !text_length(fields) || fields.start[0] == ':';
}

static bool parse_module(struct text fields, struct element *element) {
  element->kind = ELEMENT_MODULE;
  if (!scan_field(&fields, &element->number) || !scan_literal(&fields, ":"))
    return false;
  const char *type = text_find_last(fields, ":elf:"); // other writers leave colons in the name
  if (!type)
    return false;
  element->name = (struct text){fields.start, type};
  fields.start = type;
  scan_literal(&fields, ":elf:");
  element->build_id = scan_build_id(&fields);
  return ends_field(fields);
}

static bool parse_mmap(struct text fields, struct element *element) {
  element->kind = ELEMENT_MMAP;
  if (!scan_field(&fields, &element->address) || !scan_field(&fields, &element->size) ||
      !scan_literal(&fields, ":load") || !scan_field(&fields, &element->number) ||
      !scan_literal(&fields, ":"))
    return false;
  for (; !ends_field(fields); fields.start++)
    element->executable |= fields.start[0] == 'x' || fields.start[0] == 'X';
  return scan_field(&fields, &element->module_address) && ends_field(fields) &&
         element->size <= UINT64_MAX - element->address;
}

static bool parse_code_address(struct text fields, struct element *element) {
  if (!scan_field(&fields, &element->address))
    return false;
  if (!text_length(fields))
    return true;
  element->exact = scan_literal(&fields, ":pc");
  return (element->exact || scan_literal(&fields, ":ra")) && ends_field(fields);
}

static bool parse_element(struct text fields, struct element *element) {
  if (scan_literal(&fields, "bt")) {
    element->kind = ELEMENT_FRAME;
    return scan_field(&fields, &element->number) && parse_code_address(fields, element);
  }
  if (scan_literal(&fields, "pc")) {
    element->kind = ELEMENT_PC;
    element->exact = true;
    return parse_code_address(fields, element);
  }
  if (scan_literal(&fields, "mmap"))
    return parse_mmap(fields, element);
  if (scan_literal(&fields, "module"))
    return parse_module(fields, element);
  element->kind = ELEMENT_RESET;
  return scan_literal(&fields, "reset") && ends_field(fields);
}

bool markup_find(struct text text, struct element *element) {
  const size_t braces = 3;
  while ((text.start = text_find(text, "{{{"))) {
    const char *closing = text_find(text, "}}}");
    if (!closing)
      return false;
    // A writer that was killed in mid-element leaves an opening that never closes.
    const char *opening = text_find_last((struct text){text.start, closing}, "{{{");
    text.start = closing + braces;
    *element = (struct element){.source = {opening, text.start}};
    if (parse_element((struct text){opening + braces, closing}, element))
      return true;
  }
  return false;
}

bool markup_is_started(struct text text) {
  static const char *const tags[] = {"bt:", "pc:", "mmap:", "module:"};
  while ((text.start = text_find(text, "{{{"))) {
    struct text rest = {text.start++ + strlen("{{{"), text.end};
    for (size_t i = 0; i < ARRAY_LENGTH(tags); i++)
      if (scan_literal(&rest, tags[i]))
        return true;
  }
  return false;
}

char *markup_decode_name(struct text quoted, unsigned depth) {
  char *decoded = quoting_decode(quoted, depth);
  if (!decoded)
    return NULL;
  struct text name = {decoded, decoded + strlen(decoded)};
  unsigned char *out = (unsigned char *)decoded;
  for (; text_length(name); out++) {
    struct text escape = name;
    if (scan_literal(&escape, "\\x") && scan_hex_byte(&escape, out))
      name = escape;
    else
      *out = (unsigned char)*name.start++;
  }
  *out = '\0';
  return decoded;
}

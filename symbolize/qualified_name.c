#include "symbolize/qualified_name.h"

#include "common/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

// Just past the bracket that closes the one at `open`. Between parentheses an angle bracket may be
// an operator, as may that of an arrow.
static const char *skip_brackets(const char *open) {
  size_t others = 0, angles = 0;
  const char *at = open;
  do {
    if (strchr("([{", *at))
      others++;
    else if (strchr(")]}", *at))
      others -= others != 0;
    else if (*at == '<' && !others)
      angles++;
    else if (*at == '>' && !others && at[-1] != '-')
      angles--;
  } while (*++at && (others || angles));
  return at;
}

static void append(struct qualified_name *name, const char *start, const char *end) {
  size_t length = strlen(name->text);
  snprintf(name->text + length, sizeof name->text - length, "%.*s", (int)(end - start), start);
}

// All that came before was a return type.
static const char *restart(struct qualified_name *name, const char *at) {
  *name = (struct qualified_name){.start = at};
  return at;
}

static bool is_word_part(char c) {
  return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

// Where the name of an operator ends. It may have brackets that do not pair, or be a whole type.
static const char *skip_operator(const char *at) {
  if (starts_with(at, "()") || starts_with(at, "[]"))
    return at + 2;
  if (*at != ' ')
    return at + strspn(at, "+-*/%^&|~!=<>,\"");
  while (*at && *at != '(')
    at = *at == '<' ? skip_brackets(at) : at + 1;
  return at;
}

// Takes what starts with a parenthesis, and returns where to go on; NULL at the end of the name.
static const char *take_parentheses(struct qualified_name *name, const char *at) {
  const char *end = skip_brackets(at);
  bool is_go_receiver = at > name->start && at[-1] == '.';
  if (is_go_receiver || starts_with(at, "(anonymous namespace)")) {
    append(name, at, end);
    return end;
  }
  if (at[1] == '*' || at[1] == '&') // the function returns a pointer to a function or an array
    return restart(name, at + 1 + strspn(at + 1, "*& "));
  if (at == name->start) // the operand of decltype
    return end;
  name->has_parameters = true;
  while (starts_with(end, " const") || starts_with(end, " &"))
    end += end[1] == '&' ? 1 + strspn(end + 1, "&") : strlen(" const");
  return starts_with(end, "::") ? end : NULL; // a lambda or a class may be local to the function
}

struct qualified_name qualified_name_parse(const char *function) {
  struct qualified_name name = {.start = function};
  for (const char *at = function, *end; at && *at; at = end) {
    if (*at == '(') {
      end = take_parentheses(&name, at);
    } else if (*at == ' ') {
      end = restart(&name, at + 1);
    } else if (strchr("<[{", *at)) {
      end = skip_brackets(at);
      if (*at == '{' || at == function)
        append(&name, at, end);
    } else {
      for (end = at + 1; is_word_part(*at) && is_word_part(*end);)
        end++;
      bool is_operator = end - at == strlen("operator") && starts_with(at, "operator");
      append(&name, at, end = is_operator ? skip_operator(end) : end);
      end += is_operator && *end == ' '; // as in "operator<< <int>"
    }
  }
  return name;
}

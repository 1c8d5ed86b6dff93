#include "runtime/cc/own_names.h"

#include "common/program.h"
#include "runtime/cc/files.h"

#define WRAP "--wrap="

/* shstk-cc's own --wrap options follow `-u shstk_enable`. Returns the index of the first. */
static size_t find_our_wraps(const struct command *link, size_t *end) {
  size_t first = link->count;
  while (first && strcmp(link->words[first - 1], "shstk_enable") != 0)
    first--;
  for (*end = first; first && *end < link->count && starts_with(link->words[*end], WRAP);)
    ++*end;
  return first;
}

static char *trace_definitions(const struct command *link, size_t first, size_t end) {
  struct command trial = {0};
  for (size_t i = 0; i < link->count; i++) {
    if (i < first || i >= end) {
      command_add(&trial, link->words[i]);
    } else {
      command_add(&trial, formatted("--trace-symbol=%s", link->words[i] + strlen(WRAP)));
      command_add(&trial, formatted("--trace-symbol=__wrap_%s", link->words[i] + strlen(WRAP)));
    }
  }
  command_add(&trial, "-o");
  command_add(&trial, files_temporary("trial"));
  /* The trial need not succeed, so GCC's link-time optimization can be left undone. */
  if (strstr(command_value(link, "-plugin") ?: "", "liblto_plugin"))
    command_add(&trial, "-plugin-opt=-nop");
  return command_output(&trial);
}

/* Every linker says `FILE: definition of NAME`. lld has `lazy definition` for an unused member. */
static struct command names_defined_elsewhere(char *trace) {
  static const char phrase[] = "definition of ";
  struct command names = {0};
  for (char *line; (line = strsep(&trace, "\n"));) {
    const char *found = strstr(line, phrase);
    if (!found || strstr(line, "lazy definition") || strstr(line, "libc.a(") ||
        strstr(line, "libshstk.a("))
      continue;
    const char *name = found + strlen(phrase);
    command_add(&names, name + (starts_with(name, "__wrap_") ? strlen("__wrap_") : 0));
  }
  return names;
}

void own_names_spare(struct command *link) {
  size_t end, first = find_our_wraps(link, &end);
  if (first == end)
    return;
  struct command own = names_defined_elsewhere(trace_definitions(link, first, end)), kept = {0};
  for (size_t i = 0; i < link->count; i++)
    if (i < first || i >= end || !command_find(&own, link->words[i] + strlen(WRAP)))
      command_add(&kept, link->words[i]);
  *link = kept;
}

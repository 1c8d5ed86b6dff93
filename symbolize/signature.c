#include "symbolize/signature.h"

#include "common/array.h"
#include "symbolize/elf/symbol_names.h"
#include "symbolize/qualified_name.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  FUNCTIONS_SHOWN = 3,
  LEAST_ROUNDS = 3, // of a recursion
};

struct label {
  char text[256];
  size_t first_call, rounds;
  bool is_named;
};

// Compilers number the copies and parts of a function, as in f.isra.0, f.1 and
// "f(int) [clone .cold]". Any other dot belongs to the name, as in Go's main.parse.
static int length_without_suffix(const char *function) {
  const char *clone = strstr(function, " [clone ");
  size_t length = clone ? (size_t)(clone - function) : symbol_name_tidy_length(function);
  const char *dot = memrchr(function, '.', length);
  bool is_numbered = dot && dot[1] && dot + 1 + strspn(dot + 1, "0123456789") == function + length;
  return (int)(is_numbered ? (size_t)(dot - function) : length);
}

static struct label make_label(const struct signature_call *call, size_t index) {
  const char *function = call->name.function;
  struct label label = {.first_call = index, .rounds = 1, .is_named = function != NULL};
  if (function) {
    if (strlen(function) >= sizeof label.text) // a return type must not crowd the name out
      function = qualified_name_parse(function).start;
    snprintf(label.text, sizeof label.text, "%.*s", length_without_suffix(function) ?: -1,
             function);
  } else {
    struct file_name module = module_file_name(call->name.module);
    snprintf(label.text, sizeof label.text, "%.200s+0x%" PRIx64, module.text, call->offset);
  }
  return label;
}

static bool is_ignored(struct code_name name, struct ignore_list ignored) {
  ARRAY_FOR_EACH (pattern, ignored.patterns, ignored.count)
    if (code_matches(name, *pattern))
      return true;
  return false;
}

// Each of the program's own functions once, innermost first, as far as the chain is unbroken.
static size_t list_functions(const struct signature_call *calls, size_t count,
                             struct ignore_list ignored, struct label *labels) {
  bool is_static = true;
  for (size_t i = 0; i < count; i++)
    is_static &= !module_is_system(calls[i].name.module);
  size_t listed = 0;
  for (size_t i = 0; i < count && !(listed && calls[i].gap_before); i++) {
    if (!(calls[i].name.function || (calls[i].name.module && calls[i].has_offset)) ||
        code_is_system(calls[i].name, is_static) || is_ignored(calls[i].name, ignored))
      continue;
    labels[listed] = make_label(&calls[i], i);
    struct label *same = labels;
    while (strcmp(same->text, labels[listed].text) != 0)
      same++;
    if (same == &labels[listed])
      listed++;
    else
      same->rounds++;
  }
  return listed;
}

static int compare_labels(const void *left, const void *right) {
  return strcmp(((const struct label *)left)->text, ((const struct label *)right)->text);
}

// Keeps the functions that recur, and returns how many. They are sorted by name, because the stack
// may run out at any point of a round.
static size_t keep_recurring(struct label *labels, size_t count) {
  size_t kept = 0;
  for (size_t i = 0; i < count; i++)
    if (labels[i].rounds >= LEAST_ROUNDS)
      labels[kept++] = labels[i];
  qsort(labels, kept, sizeof *labels, compare_labels);
  return kept;
}

struct signature signature_make(const char *kind, const char *exception,
                                const struct signature_call *calls, size_t count,
                                struct ignore_list ignored) {
  AUTO_FREE struct label *labels = calloc(count + 1, sizeof *labels);
  if (!labels)
    return (struct signature){0};
  count = list_functions(calls, count, ignored, labels);
  size_t recurring = strcmp(kind, SIGNATURE_EXHAUSTED) == 0 ? keep_recurring(labels, count) : 0;
  size_t shown = strcmp(kind, SIGNATURE_SMASH) == 0 ? 1 : FUNCTIONS_SHOWN;
  char text[64 + (1 + FUNCTIONS_SHOWN) * (sizeof labels->text + sizeof " in ")];
  char *end = text + sprintf(text, "%.63s%s%.255s", kind, exception ? " " : "", exception ?: "");
  struct signature signature = {.is_named = true, .first_call = count ? labels->first_call : 0};
  for (size_t i = 0; i < (recurring ?: count) && i < shown; i++) {
    end = stpcpy(stpcpy(end, !i ? " in " : recurring ? ", " : " < "), labels[i].text);
    signature.is_named &= labels[i].is_named;
  }
  signature.text = strdup(text);
  return signature;
}

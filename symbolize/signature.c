#include "symbolize/signature.h"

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
  size_t rounds;
  bool is_named;
};

// Compilers number the copies and parts of a function, as in f.isra.0 and "f(int) [clone .cold]".
static int length_without_suffix(const char *function) {
  const char *clone = strstr(function, " [clone ");
  bool is_plain = !strpbrk(function, "(<:");
  return (int)(clone ? (size_t)(clone - function) : strcspn(function, is_plain ? "." : ""));
}

static struct label make_label(const struct signature_call *call) {
  const char *function = call->name.function;
  struct label label = {.rounds = 1, .is_named = function != NULL};
  if (function) {
    snprintf(label.text, sizeof label.text, "%.*s", length_without_suffix(function) ?: -1,
             function);
  } else {
    struct file_name module = module_file_name(call->name.module);
    snprintf(label.text, sizeof label.text, "%.200s+0x%" PRIx64, module.text, call->offset);
  }
  return label;
}

// Each of the program's own functions once, innermost first, as far as the chain is unbroken.
static size_t list_functions(const struct signature_call *calls, size_t count,
                             struct label *labels) {
  bool is_static = true;
  for (size_t i = 0; i < count; i++)
    is_static &= !module_is_system(calls[i].name.module);
  size_t listed = 0;
  for (size_t i = 0; i < count && !(listed && calls[i].gap_before); i++) {
    if (!(calls[i].name.function || (calls[i].name.module && calls[i].has_offset)) ||
        code_is_system(calls[i].name, is_static))
      continue;
    labels[listed] = make_label(&calls[i]);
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

char *signature_make(const char *kind, const struct signature_call *calls, size_t count,
                     bool *is_named) {
  struct label *labels = calloc(count + 1, sizeof *labels);
  if (!labels)
    return NULL;
  count = list_functions(calls, count, labels);
  size_t recurring = strcmp(kind, SIGNATURE_EXHAUSTED) == 0 ? keep_recurring(labels, count) : 0;
  size_t shown = strcmp(kind, SIGNATURE_SMASH) == 0 ? 1 : FUNCTIONS_SHOWN;
  char text[64 + FUNCTIONS_SHOWN * (sizeof labels->text + sizeof " in ")];
  char *end = text + sprintf(text, "%.63s", kind);
  *is_named = true;
  for (size_t i = 0; i < (recurring ?: count) && i < shown; i++) {
    end = stpcpy(stpcpy(end, !i ? " in " : recurring ? ", " : " < "), labels[i].text);
    *is_named &= labels[i].is_named;
  }
  free(labels);
  return strdup(text);
}

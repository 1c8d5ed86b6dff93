#include "runtime/cc/as/cfi.h"

#include <stdlib.h>

#include "common/program.h"
#include "runtime/cc/as/words.h"

enum {
  DW_CFA_DEF_CFA_EXPRESSION = 0x0f,
  DW_CFA_EXPRESSION = 0x10,
  DW_CFA_GNU_ARGS_SIZE = 0x2e,
};

static long number(const char *text) {
  return strtol(text, NULL, 0);
}

static bool set_rule(struct frame_rules *rules, const char *name, bool saved, long at) {
  int which = machine_register_number(name);
  if (which < 0 || which >= REGISTER_COUNT)
    return false;
  rules->saved = saved ? rules->saved | REGISTER(which) : rules->saved & ~REGISTER(which);
  rules->saved_at[which] = (int)at;
  return !saved || at;
}

static bool follow_escape(struct frame_rules *rules, const char *bytes) {
  if (number(bytes) == DW_CFA_DEF_CFA_EXPRESSION)
    rules->base = BASE_UNKNOWN;
  if (number(bytes) == DW_CFA_EXPRESSION)
    set_rule(rules, next_argument(bytes), true, 0);
  return number(bytes) == DW_CFA_GNU_ARGS_SIZE;
}

static bool change(struct frame_rules *rules, const char *name, size_t length) {
  const char *first = past_blanks(name + length), *second = next_argument(first);
  if (is_among(name, length, "offset"))
    return set_rule(rules, first, true, number(second));
  if (is_among(name, length, "restore same_value"))
    return set_rule(rules, first, false, 0);
  if (is_among(name, length, "register undefined rel_offset val_offset"))
    return set_rule(rules, first, true, 0);
  if (is_among(name, length, "escape"))
    return follow_escape(rules, first);

  if (is_among(name, length, "def_cfa_offset")) {
    rules->offset = number(first);
  } else if (is_among(name, length, "adjust_cfa_offset")) {
    rules->offset += number(first);
  } else if (is_among(name, length, "def_cfa def_cfa_register")) {
    rules->base = machine_register_number(first);
    rules->offset = is_among(name, length, "def_cfa") ? number(second) : rules->offset;
  } else {
    return is_among(name, length, "personality lsda sections");
  }
  return true;
}

bool cfi_follow(struct cfi_reader *reader, const char *directive) {
  const char *name = directive + strlen(".cfi_");
  size_t length = word_length(name);
  if (is_among(name, length, "remember_state")) {
    *MUST_APPEND(reader->remembered, reader->remembered_count) = reader->now;
    return true;
  }
  if (is_among(name, length, "restore_state")) {
    if (!reader->remembered_count)
      return false;
    reader->now = reader->remembered[--reader->remembered_count];
    return true;
  }
  struct frame_rules *rules = must_have(malloc(sizeof *rules));
  *rules = *reader->now;
  reader->now = rules;
  return change(rules, name, length);
}

bool rules_same_frame(const struct frame_rules *one, const struct frame_rules *other) {
  return one->base == other->base && one->offset == other->offset;
}

void rules_write(FILE *out, const struct frame_rules *from, const struct frame_rules *to) {
  if (!rules_same_frame(from, to))
    fprintf(out, "\t.cfi_def_cfa %d, %ld\n", to->base, to->offset);
  for (int which = 0; which < REGISTER_COUNT; which++) {
    if (from->saved & ~to->saved & REGISTER(which))
      fprintf(out, "\t.cfi_restore %d\n", which);
    else if (to->saved_at[which] != from->saved_at[which])
      fprintf(out, "\t.cfi_offset %d, %d\n", which, to->saved_at[which]);
  }
}

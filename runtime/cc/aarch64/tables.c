/* An entry counts instructions from a base label. Each compiler writes the jump in one piece:
 *
 *   GCC    ldrb w1, [x1,w0,uxtw]     Clang  adr  x10, BASE
 *          adr  x0, BASE                    ldrb w11, [x9, x8]
 *          add  x1, x0, w1, sxtb #2         add  x10, x10, x11, lsl #2
 *          .byte (CASE - BASE) / 4          .byte (CASE-BASE)>>2 */
#include "runtime/cc/aarch64/tables.h"

#include <stdlib.h>

#include "common/program.h"
#include "runtime/cc/aarch64/decode.h"
#include "runtime/cc/as/words.h"

struct table {
  size_t first_line, end_line;
  const char *base; /* it runs on to the end of a line */
};

struct tables {
  struct listing *listing;
  const struct function *function;
  struct table *items;
  size_t count;
};

/* The base label, if the line is a narrow entry. */
static const char *base_of_entry(const char *line) {
  const char *text = past_blanks(line), *value = past_word(text), *minus;
  bool is_entry = starts_with(value, "(.L") &&
                  is_among(text, word_length(text), ".byte .2byte .hword .short") &&
                  (minus = strchr(value, '-')) && (strstr(minus, ") / 4") || strstr(minus, ")>>2"));
  return is_entry ? past_blanks(minus + 1) : NULL;
}

/* Clang's tables come after the function, and before the next. */
static void find_tables(struct tables *tables) {
  const struct listing *listing = tables->listing;
  const struct function *function = tables->function;
  size_t end = function->end < listing->instruction_count
                   ? listing->instructions[function->end].line
                   : listing->line_count;
  for (size_t line = listing->instructions[function->first].line; line < end; line++) {
    const char *base = base_of_entry(listing->lines[line]);
    if (base && (!tables->count || tables->items[tables->count - 1].end_line != line))
      *MUST_APPEND(tables->items, tables->count) = (struct table){line, line, base};
    if (base)
      tables->items[tables->count - 1].end_line++;
  }
}

static bool takes_base(const struct parsed *parsed, const struct table *table) {
  size_t length = word_length(table->base);
  return parsed_is(parsed, "adr") && word_length(parsed->operands[1]) == length &&
         strncmp(parsed->operands[1], table->base, length) == 0;
}

/* The load and the addition that go with an ADR. */
struct dispatch {
  const struct instruction *load, *addition;
};

static bool find_dispatch(const struct tables *tables, size_t index, struct dispatch *dispatch) {
  const struct listing *listing = tables->listing;
  const struct instruction *adr = &listing->instructions[index];
  if (index == tables->function->first || index + 2 >= tables->function->end)
    return false;
  struct parsed next = parse_instruction(listing, adr + 1);
  *dispatch = parsed_is(&next, "add") ? (struct dispatch){adr - 1, adr + 1}
                                      : (struct dispatch){adr + 1, adr + 2};
  struct parsed load = parse_instruction(listing, dispatch->load);
  struct parsed addition = parse_instruction(listing, dispatch->addition);
  return parsed_is(&load, "ldrb ldrh") && parsed_register(&load, 2) >= 0 &&
         parsed_is(&addition, "add") && addition.count == 4 &&
         parsed_register(&addition, 2) == parsed_register(&load, 0);
}

static void widen_dispatch(struct listing *listing, const struct dispatch *dispatch) {
  struct parsed load = parse_instruction(listing, dispatch->load);
  struct parsed addition = parse_instruction(listing, dispatch->addition);
  char width = load.operands[2][0];
  listing->lines[dispatch->load->line] = formatted(
      "\tldr w%d, [x%d, %c%d, %s #2]", parsed_register(&load, 0), parsed_register(&load, 1), width,
      parsed_register(&load, 2), width == 'w' ? "uxtw" : "lsl");
  listing->lines[dispatch->addition->line] =
      formatted("\tadd x%d, x%d, w%d, sxtw #2", parsed_register(&addition, 0),
                parsed_register(&addition, 1), parsed_register(&addition, 2));
}

static void widen_entries(char **lines, const struct table *table) {
  lines[table->first_line - 1] = formatted("\t.p2align 2\n%s", lines[table->first_line - 1]);
  for (size_t line = table->first_line; line < table->end_line; line++)
    lines[line] = formatted("\t.word %s", past_word(past_blanks(lines[line])));
}

/* Returns false unless each table is used, and in the known way. Tables may share a base. */
static bool find_dispatches(const struct tables *tables, struct dispatch **found, size_t *count) {
  AUTO_FREE bool *used = must_have(calloc(tables->count, sizeof *used));
  for (size_t index = tables->function->first; index < tables->function->end; index++) {
    struct parsed parsed =
        parse_instruction(tables->listing, &tables->listing->instructions[index]);
    bool takes_one = false;
    for (size_t i = 0; i < tables->count; i++)
      if (takes_base(&parsed, &tables->items[i]))
        takes_one = used[i] = true;
    if (takes_one && !find_dispatch(tables, index, MUST_APPEND(*found, *count)))
      return false;
  }
  return !memchr(used, false, tables->count);
}

bool tables_widen(struct listing *listing, const struct function *function) {
  struct tables tables = {.listing = listing, .function = function};
  find_tables(&tables);
  AUTO_FREE struct table *items = tables.items;
  AUTO_FREE struct dispatch *dispatches = NULL;
  size_t count = 0;
  if (tables.count && !find_dispatches(&tables, &dispatches, &count))
    return false;
  ARRAY_FOR_EACH (dispatch, dispatches, count) {
    widen_dispatch(listing, dispatch);
  }
  ARRAY_FOR_EACH (table, items, tables.count) {
    widen_entries(listing->lines, table);
  }
  return true;
}

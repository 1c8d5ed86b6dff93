#include "runtime/as/listing.h"

#include <stdlib.h>

#include "runtime/as/rules.h"
#include "runtime/as/words.h"
#include "symbolize/base/program.h"

#define NO_LINE SIZE_MAX
#define DATA_DIRECTIVES ".byte .value .short .word .long .int .quad .2byte .4byte .8byte"

enum section {
  SECTION_CODE,
  SECTION_DATA,
  SECTION_NOTES, /* describes the code, and never leads into it */
};

/* A use of a local label other than as the target of a jump. */
struct reference {
  const char *name;
  enum use {
    USE_IN_TABLE,
    USE_AS_BASE,
    USE_OTHER
  } use;
};

struct reader {
  struct listing listing;
  size_t line;
  enum section section, previous_section;
  const char *announced;     /* the latest symbol that .type has called a function */
  const char *variant;       /* the latest that is said to keep to another calling convention */
  struct function *function; /* the open one */
  struct part *part;         /* the open one */
  struct rules_reader rules;
  size_t prefix_line, entered_line;
  bool in_asm, in_sequence, in_table, in_exempt_section;
  struct reference *references;
  size_t reference_count;
};

static char *copy_word(const char *text) {
  return must_have(strndup(text, word_length(text)));
}

static bool is_word(const char *text, const char *word) {
  return word && starts_with(text, word) && word_length(text) == strlen(word);
}

static void note_references(struct reader *reader, const char *text, enum use use) {
  for (const char *at = text; (at = strstr(at, ".L")); at += word_length(at))
    *MUST_APPEND(reader->references, reader->reference_count) =
        (struct reference){copy_word(at), use};
}

static struct instruction *last_instruction(const struct reader *reader) {
  bool any = reader->function && reader->listing.instruction_count > reader->function->first;
  return any ? &reader->listing.instructions[reader->listing.instruction_count - 1] : NULL;
}

static struct instruction *add_instruction(struct reader *reader, struct effects effects) {
  struct listing *listing = &reader->listing;
  size_t first_line = reader->prefix_line == NO_LINE ? reader->line : reader->prefix_line;
  struct instruction *added = MUST_APPEND(listing->instructions, listing->instruction_count);
  *added = (struct instruction){
      .first_line = first_line,
      .line = reader->line,
      .entered_line = reader->entered_line == NO_LINE ? first_line : reader->entered_line,
      .part = listing->part_count - 1,
      .rules = reader->rules.now,
      .effects = effects,
      .is_glued = reader->in_sequence || effects.is_landing,
  };
  reader->prefix_line = reader->entered_line = NO_LINE;
  reader->in_sequence =
      (reader->in_sequence || effects.starts_sequence) && effects.flow != FLOW_CALL;
  reader->function->is_exempt |= !reader->part && !effects.is_filler;
  reader->function->end = listing->instruction_count;
  listing->uses_scalable_vectors |= effects.names_scalable_vector;
  return added;
}

static void read_prefix(struct reader *reader) {
  if (reader->prefix_line == NO_LINE)
    reader->prefix_line = reader->line;
}

static void read_instruction(struct reader *reader, const char *text) {
  struct effects effects = machine_decode(text, reader->rules.now);
  if (effects.is_prefix)
    return read_prefix(reader);
  add_instruction(reader, effects)->is_tail_call = strstr(text, "TAILCALL");
  if (!effects.target)
    note_references(reader, text, strstr(text, "_GLOBAL_OFFSET_TABLE_") ? USE_AS_BASE : USE_OTHER);
}

static void read_asm_line(struct reader *reader, const char *text) {
  reader->listing.has_other_syntax |= !reader->function && strstr(text, ".code");
  note_references(reader, text, USE_OTHER);
  struct instruction *statement = last_instruction(reader);
  if (!statement || !statement->is_asm)
    return;
  struct effects effects = machine_guess(text);
  statement->line = reader->line;
  statement->effects.exposes_frame |= effects.exposes_frame;
  statement->effects.below_stack |= effects.below_stack;
  reader->function->has_odd_rules |= strstr(text, ".cfi_") != NULL;
}

static void read_comment(struct reader *reader, const char *text) {
  const char *word = text + strcspn(text, "AN-");
  if (strcmp(word, "APP") == 0) {
    reader->in_asm = true;
    if (reader->function && reader->part)
      add_instruction(reader, machine_guess(""))->is_asm = true;
  } else if (strcmp(word, "NO_APP") == 0) {
    reader->in_asm = false;
  }
  /* Clang has other marks for asm outside functions. */
  if (strstr(text, "of file scope inline assembly"))
    reader->in_asm = strstr(text, "Start of");
}

/* GCC's are .L12, and Clang's .LBB3_12. Other labels serve the debug information. */
static bool is_block_label(const char *text) {
  return starts_with(text, ".L") &&
         (isdigit((unsigned char)text[2]) || memchr(text, '_', word_length(text)));
}

static void read_label(struct reader *reader, const char *text) {
  struct listing *listing = &reader->listing;
  if (reader->section != SECTION_CODE) {
    /* Clang's tables have such names. GCC's come right after their jumps. */
    struct instruction *jump = last_instruction(reader);
    bool after_jump = jump && reader->part && jump->effects.flow == FLOW_INDIRECT_JUMP;
    reader->in_table = starts_with(text, ".LJTI") || (after_jump && is_block_label(text));
    if (after_jump)
      jump->has_table |= reader->in_table;
    return;
  }
  if (!reader->function && is_word(text, reader->announced)) {
    reader->function = MUST_APPEND(listing->functions, listing->function_count);
    reader->function->name = reader->announced;
    reader->function->first = reader->function->end = listing->instruction_count;
    reader->function->changes = machine_call_clobbers;
    reader->function->is_exempt = reader->in_exempt_section || is_word(text, reader->variant);
  }
  if (!reader->function)
    return;
  if (reader->part && starts_with(text, ".Lfunc_end"))
    reader->part->end_line = reader->line;
  if (reader->entered_line == NO_LINE && is_block_label(text))
    reader->entered_line = reader->line;
  *MUST_APPEND(listing->labels, listing->label_count) =
      (struct label){copy_word(text), listing->function_count - 1, listing->instruction_count};
}

static void read_rule(struct reader *reader, const char *text) {
  if (is_word(text, ".cfi_startproc")) {
    reader->part = MUST_APPEND(reader->listing.parts, reader->listing.part_count);
    reader->part->end_line = NO_LINE;
    reader->rules = (struct rules_reader){.now = &machine_rules_at_entry};
  } else if (reader->part && is_word(text, ".cfi_endproc")) {
    if (reader->part->end_line == NO_LINE)
      reader->part->end_line = reader->line;
    reader->part->last_rules = reader->rules.now;
    reader->part = NULL;
  } else if (reader->function) {
    reader->function->has_handlers |= is_word(text, ".cfi_lsda");
    reader->function->has_odd_rules |= !rules_follow(&reader->rules, text);
  }
}

static enum section section_named(const char *arguments) {
  const char *name = arguments + (*arguments == '"'), *flags = next_argument(arguments);
  if (is_among(name, word_length(name),
               ".debug* .zdebug* .gnu.debuglto* .gnu.lto* .gcc_except_table* .stack_sizes .note* "
               "__patchable_function_entries __mcount_loc __return_loc .llvm*"))
    return SECTION_NOTES;
  bool executable = *flags == '"' && memchr(flags, 'x', word_length(flags));
  return executable || starts_with(name, ".text") ? SECTION_CODE : SECTION_DATA;
}

/* Returns whether the directive changes the section. */
static bool read_section(struct reader *reader, const char *text, size_t length) {
  enum section next;
  if (is_among(text, length, ".section .pushsection"))
    next = section_named(past_word(text));
  else if (is_among(text, length, ".text .data .bss"))
    next = section_named(text);
  else if (is_among(text, length, ".previous .popsection"))
    next = reader->previous_section;
  else
    return false;
  reader->previous_section = reader->section;
  reader->section = next;
  reader->in_table = false;
  reader->in_exempt_section = strstr(text, ".text.shstk_none");
  return true;
}

static void read_directive(struct reader *reader, const char *text) {
  size_t length = word_length(text);
  const char *arguments = past_blanks(text + length);
  if (is_word(text, ".loc")) {
    if (reader->function && !reader->function->location)
      reader->function->location = text;
  } else if (starts_with(text, ".cfi_")) {
    read_rule(reader, text);
  } else if (is_among(text, length, DATA_DIRECTIVES)) {
    if (reader->section == SECTION_CODE && reader->part)
      read_prefix(reader);
    note_references(reader, arguments, reader->in_table ? USE_IN_TABLE : USE_OTHER);
  } else if (is_word(text, ".type") && strstr(past_word(arguments), "function")) {
    reader->announced = copy_word(arguments);
  } else if (is_word(text, ".size") && reader->function) {
    if (is_word(arguments, reader->function->name))
      reader->function = NULL;
  } else if (is_word(text, ".variant_pcs")) {
    reader->variant = copy_word(arguments);
  } else if (is_word(text, ".ident")) {
    reader->listing.by_gcc |= starts_with(arguments, "\"GCC: ");
    reader->listing.by_clang |= strstr(arguments, "clang version") != NULL;
  } else if (!read_section(reader, text, length)) {
    reader->listing.has_other_syntax |= is_among(text, length, ".intel_syntax .code*");
  }
}

static void read_line(struct reader *reader, const char *text) {
  /* Debug information is most of a file, so it is passed over with little thought. */
  if (reader->section == SECTION_NOTES && !reader->in_asm && text[0] == '.' &&
      (!text[1] || !strchr("stdbpic", text[1]) || starts_with(text, ".byte")))
    return;
  if (machine_is_comment(text)) {
    reader->listing.marks_tail_calls |= strstr(text, "-- End function") != NULL;
    return read_comment(reader, text);
  }
  if (reader->in_asm)
    return read_asm_line(reader, text);
  size_t length = word_length(text);
  if (length && text[length] == ':') {
    if (reader->section != SECTION_NOTES)
      read_label(reader, text);
    text = past_blanks(text + length + 1);
  }
  if (text[0] == '.')
    read_directive(reader, text);
  else if (text[0] && !machine_is_comment(text) && reader->function &&
           reader->section == SECTION_CODE)
    read_instruction(reader, text);
}

static int by_name(const void *one, const void *other) {
  return strcmp(((const struct label *)one)->name, ((const struct label *)other)->name);
}

const struct label *listing_find_label(const struct listing *listing, const char *name) {
  struct label wanted = {.name = name};
  return listing->labels
             ? bsearch(&wanted, listing->labels, listing->label_count, sizeof wanted, by_name)
             : NULL;
}

const struct label *listing_inner_label(const struct listing *listing,
                                        const struct function *function, const char *name) {
  const struct label *label = name ? listing_find_label(listing, name) : NULL;
  bool inner = label && &listing->functions[label->function] == function &&
               strcmp(name, function->name) != 0 && !strstr(name, "$local");
  return inner ? label : NULL;
}

void listing_skip_fillers(const struct listing *listing, struct function *function) {
  while (function->first < function->end) {
    const struct instruction *first = &listing->instructions[function->first];
    if (!first->effects.is_filler || first->in_table)
      break;
    function->first++;
  }
}

static void resolve_references(struct reader *reader) {
  struct listing *listing = &reader->listing;
  if (listing->labels)
    qsort(listing->labels, listing->label_count, sizeof *listing->labels, by_name);
  ARRAY_FOR_EACH (reference, reader->references, reader->reference_count) {
    const struct label *label = listing_find_label(listing, reference->name);
    if (!label || label->instruction >= listing->functions[label->function].end)
      continue;
    struct instruction *target = &listing->instructions[label->instruction];
    target->in_table |= reference->use == USE_IN_TABLE;
    target->is_base |= reference->use == USE_AS_BASE;
    target->is_taken = (target->is_taken || reference->use == USE_OTHER) && !target->is_base;
  }
}

struct listing listing_read(char *text) {
  struct reader reader = {
      .prefix_line = NO_LINE, .entered_line = NO_LINE, .rules.now = &machine_rules_at_entry};
  for (char *line; (line = strsep(&text, "\n")) && (text || *line); reader.line++) {
    *MUST_APPEND(reader.listing.lines, reader.listing.line_count) = line;
    read_line(&reader, past_blanks(line));
  }
  if (reader.function)
    reader.function->is_exempt = true;
  resolve_references(&reader);
  return reader.listing;
}

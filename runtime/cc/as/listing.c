#include "runtime/cc/as/listing.h"

#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/program.h"
#include "runtime/cc/as/cfi.h"
#include "runtime/cc/as/labels.h"
#include "runtime/cc/as/words.h"

#define NO_LINE SIZE_MAX
#define STRINGS ".string .asciz .ascii"
#define UNINSTRUMENTED_SECTION ".text.shstk_none"

/* These put nothing among the instructions but padding, and lead nowhere. */
#define INERT_DIRECTIVES                                                                           \
  ".p2align .align .balign .globl .global .weak .hidden .internal .protected .local .comm "        \
  ".symver .ident .addrsig* .tlsdesccall .arch .arch_extension .cpu .pseudoprobe"

struct reader {
  struct listing listing;
  size_t line;
  struct sections sections;
  void *function_names;      /* the symbols that .type has called functions */
  void *variant_names;       /* those that are said to keep to another calling convention */
  struct function *function; /* the open one */
  struct part *part;         /* the open one */
  struct cfi_reader cfi;
  size_t prefix_line, entered_line;
  enum use use; /* how the data being read uses labels */
  bool in_asm, in_sequence;
  bool has_data; /* in the part, since its last instruction */
  bool has_size; /* the function ends here, or with its open part */
  struct reference *references;
  size_t reference_count;
};

static char *copy_word(const char *text) {
  return must_have(strndup(text, word_length(text)));
}

static int compare_words(const void *one, const void *other) {
  size_t length = word_length(one), other_length = word_length(other);
  return length != other_length ? (length < other_length ? -1 : 1) : memcmp(one, other, length);
}

static void omit(struct reader *reader, enum coverage reason) {
  reader->function->coverage = reader->function->coverage ?: reason;
}

static bool has_had_part(const struct reader *reader) {
  return reader->function->end_part > reader->function->first_part;
}

/* A compiler may put thunks after the last part. They are not the function's own code. */
static bool in_code(const struct reader *reader) {
  if (!reader->function || (!reader->part && has_had_part(reader)))
    return false;
  const struct section *code = reader->part ? reader->part->section : reader->function->section;
  return strcmp(code->name, reader->sections.now.current->name) == 0;
}

static void note_references(struct reader *reader, const char *text, enum use use) {
  for (const char *at = text; (at = strstr(at, ".L")); at += word_length(at))
    *MUST_APPEND(reader->references, reader->reference_count) =
        (struct reference){copy_word(at), use};
}

/* Returns the last instruction of the open part, or null. */
static struct instruction *last_instruction(const struct reader *reader) {
  const struct listing *listing = &reader->listing;
  struct instruction *last = reader->part && listing->instruction_count
                                 ? &listing->instructions[listing->instruction_count - 1]
                                 : NULL;
  return last && last->line > reader->part->start_line ? last : NULL;
}

static struct instruction *add_instruction(struct reader *reader, struct effects effects) {
  struct listing *listing = &reader->listing;
  if (!reader->part && !effects.is_filler)
    omit(reader, COVERAGE_NO_CFI);
  if (reader->has_data)
    omit(reader, COVERAGE_DATA_IN_CODE);
  if (reader->prefix_line != NO_LINE)
    effects_doubt(&effects);
  size_t first_line = reader->prefix_line == NO_LINE ? reader->line : reader->prefix_line;
  struct instruction *added = MUST_APPEND(listing->instructions, listing->instruction_count);
  *added = (struct instruction){
      .first_line = first_line,
      .line = reader->line,
      .last_line = reader->line,
      .entered_line = reader->entered_line == NO_LINE ? first_line : reader->entered_line,
      .part = listing->part_count - 1,
      .rules = reader->cfi.now,
      .effects = effects,
      .is_glued = reader->in_sequence || effects.is_landing,
  };
  reader->prefix_line = reader->entered_line = NO_LINE;
  reader->in_sequence =
      (reader->in_sequence || effects.starts_sequence) && effects.flow != FLOW_CALL;
  reader->function->end = listing->instruction_count;
  if (reader->part)
    reader->part->ends_with_call = effects.flow == FLOW_CALL;
  listing->uses_scalable_vectors |= effects.names_scalable_vector;
  return added;
}

static bool never_goes_on(const struct instruction *instruction) {
  enum flow flow = instruction->effects.flow;
  return flow == FLOW_JUMP || flow == FLOW_INDIRECT_JUMP || flow == FLOW_RETURN;
}

/* Whether a line is never executed and belongs to `last`, as a speculation barrier after a jump
 * does. */
static bool trails(const struct reader *reader, const struct instruction *last,
                   const struct effects *effects) {
  if (effects->is_data)
    return last->effects.skips_next_line && last->line + 1 == reader->line;
  return effects->is_barrier && never_goes_on(last) && reader->entered_line == NO_LINE;
}

/* `text` may also be a directive that makes bytes. */
static void read_code(struct reader *reader, const char *text) {
  struct effects effects = machine_decode(text, reader->cfi.now);
  struct instruction *last = last_instruction(reader);
  if (effects.is_prefix)
    reader->prefix_line = MIN(reader->prefix_line, reader->line);
  else if (last && trails(reader, last, &effects))
    last->last_line = reader->line;
  else if (effects.is_data)
    reader->has_data |= reader->part != NULL;
  else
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
  statement->line = statement->last_line = reader->line;
  statement->effects.exposes_frame |= effects.exposes_frame;
  statement->effects.below_stack |= effects.below_stack;
  reader->listing.uses_scalable_vectors |= effects.names_scalable_vector;
  reader->function->has_odd_rules |= strstr(text, ".cfi_") != NULL;
  if (starts_with(text, ".cfi_"))
    cfi_follow(&reader->cfi, text);
}

static void read_comment(struct reader *reader, const char *text) {
  text = past_blanks(text + strspn(text, "#/"));
  /* APP and NO_APP enclose an asm statement. Clang has other comments for one outside functions. */
  if (strcmp(text, "NO_APP") == 0 || starts_with(text, "End of file scope inline assembly"))
    reader->in_asm = false;
  if (strcmp(text, "APP") == 0 || starts_with(text, "Start of file scope inline assembly")) {
    if (!reader->in_asm && in_code(reader))
      add_instruction(reader, machine_guess(""))->is_asm = true;
    reader->in_asm = true;
  }
  reader->listing.comments_on_tail_calls |= starts_with(text, "-- End function");
}

/* GCC labels a basic block as .L12, and Clang as .LBB3_12. An exception may land at one that
 * nothing here names. */
static bool is_block_label(const char *text) {
  return starts_with(text, ".LBB") ? memchr(text, '_', word_length(text)) != NULL
                                   : starts_with(text, ".L") && isdigit((unsigned char)text[2]);
}

/* Notes whether a label starts a jump table. Clang names its tables .LJTI, and GCC puts each right
 * after its jump. */
static void read_data_label(struct reader *reader, const char *text) {
  struct instruction *jump = last_instruction(reader);
  reader->use = starts_with(text, ".LJTI") ? USE_IN_LOOSE_TABLE : USE_OTHER;
  if (jump && jump->effects.flow == FLOW_INDIRECT_JUMP && is_block_label(text)) {
    reader->use = USE_IN_TABLE_AFTER_JUMP;
    jump->has_table = true;
  }
}

static void open_function(struct reader *reader, const char *text) {
  struct listing *listing = &reader->listing;
  reader->function = MUST_APPEND(listing->functions, listing->function_count);
  *reader->function = (struct function){.name = copy_word(text),
                                        .section = reader->sections.now.current,
                                        .line = reader->line,
                                        .first = listing->instruction_count,
                                        .end = listing->instruction_count,
                                        .first_part = listing->part_count,
                                        .end_part = listing->part_count};
  reader->prefix_line = reader->entered_line = NO_LINE;
  if (starts_with(reader->function->section->name, UNINSTRUMENTED_SECTION))
    omit(reader, COVERAGE_ON_REQUEST);
  if (is_one_of(reader->function->name, machine_thunks))
    omit(reader, COVERAGE_ASSEMBLY);
  if (tfind(text, &reader->variant_names, compare_words))
    omit(reader, COVERAGE_CONVENTION);
}

static void read_label(struct reader *reader, const char *text) {
  struct listing *listing = &reader->listing;
  if (!reader->function && tfind(text, &reader->function_names, compare_words))
    return open_function(reader, text);
  if (!reader->part || !in_code(reader))
    return read_data_label(reader, text);
  /* Other files may jump to a symbol in the middle of the function. */
  if (!starts_with(text, ".L") && !isdigit((unsigned char)*text) && last_instruction(reader))
    omit(reader, COVERAGE_CONTROL_FLOW);
  if (starts_with(text, ".Lfunc_end"))
    reader->part->end_line = reader->line;
  if (reader->entered_line == NO_LINE && is_block_label(text))
    reader->entered_line = reader->line;
  *MUST_APPEND(listing->labels, listing->label_count) = (struct label){
      copy_word(text), reader->line, listing->function_count - 1, listing->instruction_count};
}

static void read_cfi(struct reader *reader, const char *text) {
  struct listing *listing = &reader->listing;
  if (is_word(text, ".cfi_startproc")) {
    reader->part = MUST_APPEND(listing->parts, listing->part_count);
    *reader->part = (struct part){reader->sections.now.current, reader->line, .end_line = NO_LINE};
    reader->function->end_part = listing->part_count;
    reader->cfi = (struct cfi_reader){.now = &machine_rules_at_entry};
    reader->entered_line = NO_LINE;
  } else if (reader->part && is_word(text, ".cfi_endproc")) {
    if (reader->part->end_line == NO_LINE)
      reader->part->end_line = reader->line;
    reader->part->last_rules = reader->cfi.now;
    reader->part = NULL;
    reader->has_data = false; /* Data after all the code is a pool of constants. */
  } else {
    reader->function->has_handlers |= is_word(text, ".cfi_lsda");
    reader->function->has_odd_rules |= !cfi_follow(&reader->cfi, text);
  }
}

/* Returns whether the directive tells of a symbol or of the file. */
static bool read_declaration(struct reader *reader, const char *text) {
  const char *arguments = past_word(text);
  if (is_word(text, ".type")) {
    if (strstr(past_word(arguments), "function"))
      must_have(tsearch(arguments, &reader->function_names, compare_words));
  } else if (is_word(text, ".size")) {
    if (reader->function && compare_words(arguments, reader->function->name) == 0)
      reader->has_size = true;
  } else if (is_word(text, ".variant_pcs")) {
    must_have(tsearch(arguments, &reader->variant_names, compare_words));
  } else if (is_word(text, ".file")) {
    if (!reader->listing.source && *arguments == '"')
      reader->listing.source = copy_word(arguments);
  } else if (is_word(text, ".intel_syntax .code*")) {
    reader->listing.has_other_syntax = true;
  } else {
    return false;
  }
  return true;
}

static void read_directive(struct reader *reader, const char *text) {
  if (is_word(text, ".loc")) {
    if (reader->function && !reader->function->location)
      reader->function->location = text;
  } else if (starts_with(text, ".cfi_")) {
    if (reader->function)
      read_cfi(reader, text);
  } else if (sections_follow(&reader->sections, text)) {
    reader->use = USE_OTHER;
  } else if (read_declaration(reader, text) || is_word(text, INERT_DIRECTIVES)) {
    return;
  } else if (in_code(reader) && !is_word(text, ".set .reloc")) {
    read_code(reader, text);
  } else if (!reader->sections.now.current->only_describes && !is_word(text, STRINGS)) {
    note_references(reader, text, reader->use);
  }
}

static void read_line(struct reader *reader, const char *text) {
  /* Debug information is most of a file, so its data is passed over with little thought. */
  if (reader->sections.now.current->only_describes && !reader->in_asm && text[0] == '.' &&
      (!text[1] || !strchr("stdbpicfv", text[1]) || starts_with(text, ".byte")))
    return;
  if (machine_is_comment(text))
    return read_comment(reader, text);
  if (reader->in_asm)
    return read_asm_line(reader, text);
  size_t length = word_length(text);
  if (length && text[length] == ':') {
    read_label(reader, text);
    text = past_blanks(text + length + 1);
  }
  if (text[0] == '.')
    read_directive(reader, text);
  else if (text[0] && !machine_is_comment(text) && in_code(reader))
    read_code(reader, text);
  else if (text[0] && !machine_is_comment(text))
    note_references(reader, text, USE_OTHER);
}

struct listing listing_read(char *text) {
  struct reader reader = {.sections = sections_start(),
                          .cfi.now = &machine_rules_at_entry,
                          .prefix_line = NO_LINE,
                          .entered_line = NO_LINE,
                          .use = USE_OTHER};
  for (char *line; (line = strsep(&text, "\n")) && (text || *line); reader.line++) {
    *MUST_APPEND(reader.listing.lines, reader.listing.line_count) = line;
    read_line(&reader, past_blanks(line));
    if (reader.has_size && !reader.part) {
      reader.function = NULL;
      reader.has_size = false;
    }
  }
  if (reader.function)
    omit(&reader, COVERAGE_CONTROL_FLOW);
  labels_resolve(&reader.listing, reader.references, reader.reference_count);
  return reader.listing;
}

bool listing_is_naked(const struct listing *listing, const struct function *function) {
  bool has_asm = false;
  for (size_t i = function->first; i < function->end; i++) {
    const struct instruction *instruction = &listing->instructions[i];
    has_asm |= instruction->is_asm;
    if (!instruction->is_asm && !instruction->effects.is_filler &&
        instruction->effects.flow != FLOW_TRAP)
      return false;
  }
  return has_asm;
}

#include "runtime/cc/as/pass.h"

#include "common/complain.h"
#include "common/program.h"
#include "runtime/cc/as/clang_fixes.h"
#include "runtime/cc/as/rewrite.h"

/* GNU as searches all the sections of one name, so a file with many takes further names. */
#define SECTIONS_OF_ONE_NAME 512

/* Records whether a function has gates. The linker keeps the record only with the code: the flag
 * `o` ties it to a label in the code's section, and `?` to that section's group. */
static void add_record(struct edits *edits, struct section *section, size_t after_line,
                       enum coverage coverage) {
  FILE *out = edits_before(edits, after_line + 1);
  if (!section->number) {
    section->number = ++edits->section_count;
    fprintf(out, ".Lshstk_section%u:\n", section->number);
  }
  fprintf(out, "\t.pushsection " COVERAGE_SECTION ".%u,\"o?\",@progbits,.Lshstk_section%u\n",
          section->number / SECTIONS_OF_ONE_NAME, section->number);
  fprintf(out, "\t.byte %d\n\t.popsection\n", coverage);
}

static bool makes_calls(const struct listing *listing, const struct function *function) {
  for (size_t i = function->first; i < function->end; i++)
    if (listing->instructions[i].effects.flow == FLOW_CALL)
      return true;
  return false;
}

static void add_records(struct edits *edits, const struct function *function) {
  const struct listing *listing = edits->listing;
  for (size_t i = function->first_part; i < function->end_part; i++)
    add_record(edits, listing->parts[i].section, listing->parts[i].start_line,
               i == function->first_part ? function->coverage : COVERAGE_COLD_PART);
  if (function->first_part == function->end_part && function->coverage != COVERAGE_NEEDS_NONE)
    add_record(edits, function->section, function->line, function->coverage);
}

static enum coverage cover(struct edits *edits, struct function *function) {
  /* KCFI's type hash, for one, is written as a function with no CFI. */
  if (function->coverage == COVERAGE_NO_CFI && !makes_calls(edits->listing, function))
    return COVERAGE_NEEDS_NONE;
  if (function->coverage >= COVERAGE_FIRST_OMISSION)
    return function->coverage;
  if (edits->listing->has_other_syntax)
    return COVERAGE_OTHER_SYNTAX;
  return listing_is_naked(edits->listing, function) ? COVERAGE_ASSEMBLY
                                                    : rewrite_function(edits, function);
}

static void tell_if_all_is_lost(const struct listing *listing) {
  const struct function *lost = NULL;
  ARRAY_FOR_EACH (function, listing->functions, listing->function_count) {
    if (function->coverage == COVERAGE_GATES)
      return;
    if (!lost && function->coverage >= COVERAGE_FIRST_FAILURE)
      lost = function;
  }
  if (lost)
    complain("%s gets no shadow stack: in %s, %s", listing->source ?: "this file", lost->name,
             coverage_reason(lost->coverage));
}

void pass_run(char *text, size_t size, struct pass_options options, FILE *out) {
  /* Clang's comments may hold any byte. */
  text[size] = '\0';
  for (char *end = text; (end += strlen(end)) < text + size;)
    *end = ' ';

  struct listing listing = listing_read(text);
  if (options.for_clang)
    clang_fixes_apply(listing.lines, listing.line_count);
  struct edits edits;
  edits_open(&edits, &listing);
  edits.trashes = options.trashes;
  ARRAY_FOR_EACH (function, listing.functions, listing.function_count) {
    edits.function = function;
    function->coverage = cover(&edits, function);
    add_records(&edits, function);
  }
  edits_close(&edits, out);
  tell_if_all_is_lost(&listing);
}

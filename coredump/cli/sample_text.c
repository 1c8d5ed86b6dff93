// --sample's results as text, and as folded stacks.
#include "common/array.h"
#include "common/system_code.h"
#include "common/text.h"
#include "coredump/cli/sample_results.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  STACKS_SHOWN = 10,
  CALLS_SHOWN = 12, // of a stack, unless -n says
  CULPRITS_SHOWN = 10,
};

static const char *plural(uint64_t count) {
  return count == 1 ? "" : "s";
}

void sample_print_summary(FILE *out, const struct sample_results *results) {
  const struct shstk_sampling *sampling = &results->sampling;
  if (results->command) {
    fputs("Program: ", out);
    text_write_escaped(out, results->command);
    fputc('\n', out);
  }
  fprintf(out, "%" PRIu64 " sample%s in %.1f s, at %u Hz%s. %" PRIu64 " partial", results->samples,
          plural(results->samples), (double)sampling->microseconds / 1e6,
          results->options->sampling.rate,
          sampling->process_ended    ? ", until it ended"
          : results->was_interrupted ? ", until interrupted"
                                     : "",
          results->partial);
  if (sampling->lost_samples)
    fprintf(out, "; %" PRIu64 " more lost, of threads that ended or would not stop",
            sampling->lost_samples);
  if (sampling->missed_ticks)
    fprintf(out, "; %" PRIu64 " of %" PRIu64 " ticks missed", sampling->missed_ticks,
            sampling->missed_ticks + sampling->ticks);
  fputs(".\n", out);
  ARRAY_FOR_EACH (kind, results->partial_kinds, ARRAY_LENGTH(results->partial_kinds)) {
    if (!kind->samples)
      continue;
    fprintf(out, "%7" PRIu64 " partial: ", kind->samples);
    text_write_escaped(out, kind->first_reason);
    fputs(".\n", out);
  }
}

static void print_stack(FILE *out, const struct profile_call *call, size_t limit) {
  for (size_t shown = 0; call && shown < limit; call = call->caller, shown++) {
    size_t rounds = 1;
    for (; call->caller && strcmp(call->caller->name, call->name) == 0; call = call->caller)
      rounds++;
    fputs(shown ? "         " : "", out);
    text_write_escaped(out, call->name);
    if (rounds > 1)
      fprintf(out, " (%zu times)", rounds);
    fputc('\n', out);
  }
  if (call)
    fprintf(out, "         ... %zu more\n", call->depth);
}

void sample_print_hottest(FILE *out, const struct sample_results *results) {
  const struct profile *profile = &results->profile;
  size_t shown = MIN(profile->stack_count, STACKS_SHOWN);
  if (shown)
    fprintf(out, "\nThe hottest %zu of %zu stack%s, innermost call first:\n", shown,
            profile->stack_count, plural(profile->stack_count));
  ARRAY_FOR_EACH (stack, profile->stacks, shown) {
    fprintf(out, "\n%6.1f%%  ", 100 * (double)(*stack)->samples / (double)results->samples);
    print_stack(out, *stack, results->options->report.limit ?: CALLS_SHOWN);
  }
}

static void print_culprit(FILE *out, const struct culprit *culprit) {
  if (culprit->function) {
    text_write_escaped(out, culprit->function);
    fputs(" in ", out);
    text_write_escaped(out,
                       culprit->module ? module_file_name(culprit->module).text : "generated code");
    fprintf(out, " %s\n", culprit->explanation);
  } else {
    text_write_escaped(out, culprit->module ?: "generated code");
    fputc('\n', out);
  }
}

// Each remedy is spelled out once, under a letter.
struct remedy_list {
  const char *texts['z' - 'a' + 1];
};

static char letter_for(struct remedy_list *remedies, const char *remedy) {
  size_t i = 0;
  while (i + 1 < ARRAY_LENGTH(remedies->texts) && remedies->texts[i] &&
         remedies->texts[i] != remedy)
    i++;
  remedies->texts[i] = remedy;
  return (char)('a' + i);
}

static void print_ranking(FILE *out, const struct sample_results *results, const char *heading,
                          const struct culprits *culprits, struct remedy_list *remedies) {
  size_t shown = MIN(culprits->count, results->options->report.limit ?: CULPRITS_SHOWN);
  if (shown)
    fprintf(out, "  %s at fault:\n", heading);
  ARRAY_FOR_EACH (culprit, culprits->items, shown) {
    fprintf(out, "  %5.1f%%  (%c) ", audit_percent(&results->audit, culprit->samples),
            letter_for(remedies, culprit->remedy));
    print_culprit(out, culprit);
  }
  if (shown < culprits->count)
    fprintf(out, "          ... %zu more\n", culprits->count - shown);
}

void sample_print_audit(FILE *out, const struct sample_results *results) {
  static const char *const names[AUDITED_WALKS] = {"frame-pointer", "unwind-rule"};
  const struct audit *audit = &results->audit;
  struct remedy_list remedies = {0};
  for (size_t kind = 0; audit->judged && kind < AUDITED_WALKS; kind++) {
    const struct walk_audit *walk = &audit->walks[kind];
    fprintf(out, "\nThe %s walk is wrong in %" PRIu64 " of %" PRIu64 " whole sample%s: %.1f%%.\n",
            names[kind], walk->wrong, audit->judged, plural(audit->judged),
            audit_percent(audit, walk->wrong));
    print_ranking(out, results, "Modules", &walk->modules, &remedies);
    print_ranking(out, results, "Functions", &walk->functions, &remedies);
  }
  for (size_t i = 0; i < ARRAY_LENGTH(remedies.texts) && remedies.texts[i]; i++)
    fprintf(out, "%s  (%c) %s\n", i ? "" : "\nRemedies:\n", (char)('a' + i), remedies.texts[i]);
}

// A semicolon would part a name, and a number after a space would be taken for a second count.
static bool print_folded_name(FILE *out, const char *name) {
  AUTO_FREE char *copy = strdup(name);
  if (!copy)
    return false;
  for (char *at = copy; (at = strchr(at, ';'));)
    *at = ':';
  char *space = strrchr(copy, ' ');
  if (space && !space[1 + strspn(space + 1, "0123456789.")])
    *space = '_';
  if (*copy == '#') // which some readers take for a comment
    *copy = '_';
  text_write_escaped(out, copy);
  return true;
}

bool sample_print_folded(FILE *out, const struct profile *profile) {
  ARRAY_FOR_EACH (stack, profile->stacks, profile->stack_count) {
    size_t depth = (*stack)->depth;
    AUTO_FREE const char **names = calloc(depth, sizeof *names);
    if (!names)
      return false;
    for (const struct profile_call *call = *stack; call; call = call->caller)
      names[call->depth - 1] = call->name;
    for (size_t i = 0; i < depth; i++) {
      if (!print_folded_name(out, names[i]))
        return false;
      fputc(i + 1 < depth ? ';' : ' ', out);
    }
    fprintf(out, "%" PRIu64 "\n", (*stack)->samples);
  }
  return true;
}

// A profile as text, and as folded stacks.
#include "common/text.h"
#include "common/array.h"
#include "coredump/library/profile/profile.h"
#include "coredump/report/words.h"
#include "symbolize/system_code.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
  STACKS_SHOWN = 10,
  CALLS_SHOWN = 12, // of a stack, unless the caller gives a limit
  CULPRITS_SHOWN = 10,
};

static void print_totals(FILE *out, const struct shstk_profile *profile) {
  const struct shstk_sampling *sampling = &profile->sampling;
  if (profile->command) {
    fputs("Program: ", out);
    text_write_escaped(out, profile->command);
    fputc('\n', out);
  }
  fprintf(out, "%" PRIu64 " sample%s in %.1f s, at %u Hz%s. %" PRIu64 " partial",
          profile->totals.samples, plural(profile->totals.samples),
          (double)sampling->microseconds / 1e6, profile->options.rate,
          sampling->process_ended    ? ", until it ended"
          : profile->was_interrupted ? ", until interrupted"
                                     : "",
          profile->totals.partial);
  if (sampling->lost_samples)
    fprintf(out, "; %" PRIu64 " more lost, of threads that ended or would not stop",
            sampling->lost_samples);
  if (sampling->missed_ticks)
    fprintf(out, "; %" PRIu64 " of %" PRIu64 " ticks missed", sampling->missed_ticks,
            sampling->missed_ticks + sampling->ticks);
  fputs(".\n", out);
  ARRAY_FOR_EACH (kind, profile->partial_kinds, ARRAY_LENGTH(profile->partial_kinds)) {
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

static void print_hottest(FILE *out, const struct shstk_profile *profile, size_t limit) {
  size_t shown = MIN(profile->stack_count, STACKS_SHOWN);
  if (shown)
    fprintf(out, "\nThe hottest %zu of %zu stack%s, innermost call first:\n", shown,
            profile->stack_count, plural(profile->stack_count));
  ARRAY_FOR_EACH (stack, profile->stacks, shown) {
    fprintf(out, "\n%6.1f%%  ", 100 * (double)(*stack)->samples / (double)profile->totals.samples);
    print_stack(out, *stack, limit ?: CALLS_SHOWN);
  }
}

static void print_culprit(FILE *out, const struct shstk_culprit *culprit) {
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

static void print_ranking(FILE *out, const struct shstk_profile *profile, size_t limit,
                          const char *heading, const struct culprits *culprits,
                          struct remedy_list *remedies) {
  size_t shown = MIN(culprits->count, limit ?: CULPRITS_SHOWN);
  if (shown)
    fprintf(out, "  %s at fault:\n", heading);
  ARRAY_FOR_EACH (culprit, culprits->items, shown) {
    fprintf(out, "  %5.1f%%  (%c) ", audit_percent(profile, culprit->samples),
            letter_for(remedies, culprit->remedy));
    print_culprit(out, culprit);
  }
  if (shown < culprits->count)
    fprintf(out, "          ... %zu more\n", culprits->count - shown);
}

static void print_audit(FILE *out, const struct shstk_profile *profile, size_t limit) {
  struct remedy_list remedies = {0};
  for (size_t kind = 0; profile->totals.judged && kind < WALK_KINDS; kind++) {
    fprintf(out, "\nThe %s is wrong in %" PRIu64 " of %" PRIu64 " whole sample%s: %.1f%%.\n",
            words_walks[kind].phrase, profile->totals.wrong[kind], profile->totals.judged,
            plural(profile->totals.judged), audit_percent(profile, profile->totals.wrong[kind]));
    print_ranking(out, profile, limit, "Modules", &profile->modules[kind], &remedies);
    print_ranking(out, profile, limit, "Functions", &profile->functions[kind], &remedies);
  }
  for (size_t i = 0; i < ARRAY_LENGTH(remedies.texts) && remedies.texts[i]; i++)
    fprintf(out, "%s  (%c) %s\n", i ? "" : "\nRemedies:\n", (char)('a' + i), remedies.texts[i]);
}

// Readers of folded stacks would take a leading # for a comment, a semicolon for the end of a name,
// and a number after a space for a second count.
static void print_folded_name(FILE *out, const char *name) {
  AUTO_FREE char *copy = strdup(name);
  for (char *at = copy; at && (at = strchr(at, ';'));)
    *at = ':';
  char *space = copy ? strrchr(copy, ' ') : NULL;
  if (space && !space[1 + strspn(space + 1, "0123456789.")])
    *space = '_';
  if (copy && *copy == '#')
    *copy = '_';
  text_write_escaped(out, copy ?: "[out of memory]");
}

static void print_folded(FILE *out, struct shstk_profile *profile) {
  struct shstk_stack stack = {.size = sizeof stack};
  for (size_t index = 0; shstk_profile_stack(profile, index, &stack); index++) {
    for (size_t i = stack.depth; i-- > 0;) {
      print_folded_name(out, stack.functions[i]);
      fputc(i ? ';' : ' ', out);
    }
    fprintf(out, "%" PRIu64 "\n", stack.samples);
  }
}

void shstk_profile_write(struct shstk_profile *profile, FILE *stream, enum shstk_profile_form form,
                         size_t limit) {
  flockfile(stream);
  if (form == SHSTK_PROFILE_JSON) {
    profile_write_json(stream, profile);
  } else if (form == SHSTK_PROFILE_FOLDED) {
    print_folded(stream, profile);
  } else {
    print_totals(stream, profile);
    if (profile->options.compare)
      print_audit(stream, profile, limit);
    else if (form == SHSTK_PROFILE_TEXT)
      print_hottest(stream, profile, limit);
  }
  funlockfile(stream);
}

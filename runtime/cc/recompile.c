#include "runtime/cc/recompile.h"

#include <stdlib.h>

#include "common/program.h"
#include "runtime/cc/as/words.h"
#include "runtime/cc/jobs.h"

#define ENV_COMPILER "SHSTK_CC_COMPILER"
/* The kernel refuses a variable of more than 128 KiB. */
#define LONGEST_COMMAND_BYTES (120 << 10)

#define LEAVE_STATE                                                                                \
  ".req .macro .altmacro .intel_syntax .att_syntax .code16* .code32 .arch .arch_extension .cpu "   \
  ".end"

void recompile_announce(const struct command *compiler) {
  command_export(compiler, ENV_COMPILER);
  if (strlen(getenv(ENV_COMPILER) ?: "") > LONGEST_COMMAND_BYTES)
    unsetenv(ENV_COMPILER);
}

static bool leaves_state(const char *text, const char *end) {
  for (; (text = memchr(text, '.', end - text)); text += word_length(text))
    if (is_word(text, LEAVE_STATE))
      return true;
  return false;
}

/* Whether any asm statement between the comments `start` and `stop` changes the assembler's state.
 */
static bool any_leaves_state(const struct content *assembly, const char *start, const char *stop) {
  const char *at = assembly->bytes, *end = at + assembly->size;
  while ((at = memmem(at, end - at, start, strlen(start)))) {
    const char *statement = at;
    at = memmem(at, end - at, stop, strlen(stop));
    at = at ? at + strlen(stop) : end;
    if (leaves_state(statement, at))
      return true;
  }
  return false;
}

bool recompile_is_needed(const struct content *assembly) {
  return any_leaves_state(assembly, "APP\n", "NO_APP\n") ||
         any_leaves_state(assembly, "Start of file scope inline", "End of file scope inline");
}

/* Standard input cannot be read again, and two sources of one name cannot be told apart. */
struct command recompile_find_job(const struct content *assembly) {
  struct command compiler = command_import(ENV_COMPILER), found = {0};
  const char *directive = strstr(assembly->bytes, "\t.file\t\"");
  if (!compiler.count || !directive)
    return found;
  command_add(&compiler, NULL);
  struct jobs jobs = jobs_ask((char *const *)compiler.words);
  const char *name = strchr(directive, '"') + 1;
  name = basename(formatted("%.*s", (int)strcspn(name, "\""), name));
  size_t count = 0;
  ARRAY_FOR_EACH (job, jobs.making_objects, jobs.making_objects_count) {
    if (jobs.making_objects_count == 1 ||
        strcmp(command_value(job, "-main-file-name") ?: "", name) == 0) {
      found = *job;
      count++;
    }
  }
  return count == 1 && strcmp(found.words[found.count - 1], "-") != 0 ? found : (struct command){0};
}

/* The added options override the job's own. The first compilation has given the warnings, and the
 * driver splits the DWARF afterwards. */
static int run_again(const struct command *job, const char *action, const char *output,
                     FILE *errors) {
  const char *more[] = {action, "-w", "-split-dwarf-output", "", "-o", output};
  struct command command = {0};
  ARRAY_FOR_EACH (word, job->words, job->count) {
    if (strcmp(*word, "-emit-obj") != 0)
      command_add(&command, *word);
  }
  command_extend(&command, &(struct command){more, ARRAY_LENGTH(more)});
  return command_run(&command, NULL, errors);
}

int recompile_to_object(const struct command *job, const char *output) {
  return run_again(job, "-emit-obj", output, NULL);
}

int recompile_to_assembly(const struct command *job, const char *output, FILE *errors) {
  return run_again(job, "-S", output, errors);
}

// Groups of cores as text, and as JSON, whose fields are never renamed or removed.
#include "common/array.h"
#include "common/json_writer.h"
#include "common/text.h"
#include "coredump/library/group/groups.h"
#include "coredump/report/words.h"

enum {
  SCHEMA_VERSION = 1,
  OTHERS_NAMED = 3, // in text, beside the core that is shown
};

static const struct wording endings[] = {
    [SHSTK_ENDING_EXITED] = {"exited", "exited"},
    [SHSTK_ENDING_KILLED] = {"killed", "killed by a signal"},
    [SHSTK_ENDING_TIMED_OUT] = {"timed-out", "timed out"},
};

static void write_uncrashed(struct json *json, const struct shstk_groups *groups) {
  json_open(json, "uncrashed", '[');
  ARRAY_FOR_EACH (input, groups->uncrashed, groups->uncrashed_count) {
    json_open_line(json, NULL);
    json_put_string(json, "input", input->path);
    json_put_string(json, "ending", endings[input->ending.kind].key);
    if (input->ending.kind == SHSTK_ENDING_TIMED_OUT)
      json_put_null(json, "status");
    else
      json_put_number(json, "status", input->ending.status);
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void write_json(FILE *out, const struct shstk_groups *groups) {
  struct json json = {.out = out};
  json_open(&json, NULL, '{');
  json_put_number(&json, "schema", SCHEMA_VERSION);
  json_open(&json, "groups", '[');
  ARRAY_FOR_EACH (group, groups->items, groups->count) {
    json_open(&json, NULL, '{');
    json_put_string(&json, "signature", group->signature);
    json_put_number(&json, "count", (int64_t)group->count);
    json_put_strings(&json, "cores", group->cores, group->count);
    json_put_string(&json, "example", group->example->path);
    json_put_raw(&json, "report", group->report);
    json_close(&json, '}');
  }
  json_close(&json, ']');
  json_open(&json, "failures", '[');
  ARRAY_FOR_EACH (core, groups->failures, groups->failure_count) {
    json_open_line(&json, NULL);
    json_put_string(&json, "core", core->path);
    json_put_string(&json, "error", core->failure);
    json_close(&json, '}');
  }
  json_close(&json, ']');
  if (groups->has_inputs)
    write_uncrashed(&json, groups);
  json_close(&json, '}');
}

// One line, which counts the inputs that ended in this way and names the first few.
static void write_ending(FILE *out, const struct shstk_groups *groups,
                         enum shstk_ending_kind kind) {
  size_t count = 0, named = 0;
  ARRAY_FOR_EACH (input, groups->uncrashed, groups->uncrashed_count)
    count += input->ending.kind == kind;
  if (!count)
    return;
  fprintf(out, "%7zu  %s", count, endings[kind].phrase);
  ARRAY_FOR_EACH (input, groups->uncrashed, groups->uncrashed_count) {
    if (input->ending.kind != kind || named == OTHERS_NAMED)
      continue;
    fputs(named++ ? ", " : ": ", out);
    text_write_escaped(out, input->path);
  }
  fputs(count > named ? ", ...\n" : "\n", out);
}

static void write_group(FILE *out, const struct group *group, const char *noun) {
  fprintf(out, "\n==== %zu %s%s: ", group->count, noun, plural(group->count));
  text_write_escaped(out, group->example->path);
  size_t named = 0;
  ARRAY_FOR_EACH (path, group->cores, group->count) {
    if (*path == group->example->path || named++ >= OTHERS_NAMED)
      continue;
    fputs(", ", out);
    text_write_escaped(out, *path);
  }
  fprintf(out, "%s\n%s", named > OTHERS_NAMED ? ", ..." : "", group->report);
}

static void write_text(FILE *out, const struct shstk_groups *groups) {
  size_t failed = groups->failure_count, uncrashed = groups->uncrashed_count;
  size_t grouped = groups->core_count - failed - uncrashed;
  const char *noun = groups->has_inputs ? "input" : "core";
  fprintf(out, "%zu %s%s in %zu group%s", grouped, noun, plural(grouped), groups->count,
          plural(groups->count));
  if (uncrashed)
    fprintf(out, "; %zu did not crash", uncrashed);
  if (failed)
    fprintf(out, "; %zu file%s could not be read", failed, plural(failed));
  fputs(".\n", out);
  ARRAY_FOR_EACH (group, groups->items, groups->count) {
    fprintf(out, "%7zu  ", group->count);
    text_write_escaped(out, group->signature);
    fputc('\n', out);
  }
  if (uncrashed)
    fputs("With no crash:\n", out);
  for (int kind = SHSTK_ENDING_EXITED; kind <= SHSTK_ENDING_TIMED_OUT; kind++)
    write_ending(out, groups, (enum shstk_ending_kind)kind);
  ARRAY_FOR_EACH (group, groups->items, groups->count)
    write_group(out, group, noun);
}

void shstk_groups_write(const struct shstk_groups *groups, FILE *stream) {
  flockfile(stream);
  (groups->is_json ? write_json : write_text)(stream, groups);
  funlockfile(stream);
}

// Groups of cores as text, and as JSON, whose fields are never renamed or removed.
#include "common/array.h"
#include "common/json_writer.h"
#include "common/text.h"
#include "coredump/library/group/groups.h"

enum {
  SCHEMA_VERSION = 1,
  OTHERS_NAMED = 3, // in text, beside the core that is shown
};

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
  json_close(&json, '}');
}

static void write_group(FILE *out, const struct group *group) {
  fprintf(out, "\n==== %zu core%s: ", group->count, plural(group->count));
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
  size_t failed = groups->failure_count, grouped = groups->core_count - failed;
  fprintf(out, "%zu core%s in %zu group%s", grouped, plural(grouped), groups->count,
          plural(groups->count));
  if (failed)
    fprintf(out, "; %zu file%s could not be read", failed, plural(failed));
  fputs(".\n", out);
  ARRAY_FOR_EACH (group, groups->items, groups->count) {
    fprintf(out, "%7zu  ", group->count);
    text_write_escaped(out, group->signature);
    fputc('\n', out);
  }
  ARRAY_FOR_EACH (group, groups->items, groups->count)
    write_group(out, group);
}

void shstk_groups_write(const struct shstk_groups *groups, FILE *stream) {
  flockfile(stream);
  (groups->is_json ? write_json : write_text)(stream, groups);
  funlockfile(stream);
}

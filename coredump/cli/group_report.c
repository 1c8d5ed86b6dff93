#include "coredump/cli/group_report.h"

#include "common/array.h"
#include "common/json_writer.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

enum {
  SCHEMA_VERSION = 1,
  OTHERS_NAMED = 3, // in text, beside the core that is shown
};

static int compare_groups(const void *left, const void *right) {
  const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
  if (a->count != b->count)
    return a->count > b->count ? -1 : 1;
  return strcmp(a->signature, b->signature);
}

static void print_json(struct group **groups, size_t count, const struct core_list *cores) {
  struct json json = {.out = stdout};
  json_open(&json, NULL, '{');
  json_put_number(&json, "schema", SCHEMA_VERSION);
  json_open(&json, "groups", '[');
  for (size_t i = 0; i < count; i++) {
    json_open(&json, NULL, '{');
    json_put_string(&json, "signature", groups[i]->signature);
    json_put_number(&json, "count", (int64_t)groups[i]->count);
    json_open(&json, "cores", '[');
    ARRAY_FOR_EACH (core, cores->items, cores->count)
      if (core->group == groups[i])
        json_put_string(&json, NULL, core->path);
    json_close(&json, ']');
    json_put_string(&json, "example", groups[i]->example->path);
    json_put_raw(&json, "report", groups[i]->report);
    json_close(&json, '}');
  }
  json_close(&json, ']');
  json_open(&json, "failures", '[');
  ARRAY_FOR_EACH (core, cores->items, cores->count) {
    if (core->group)
      continue;
    json_open_line(&json, NULL);
    json_put_string(&json, "core", core->path);
    json_put_string(&json, "error", core->failure);
    json_close(&json, '}');
  }
  json_close(&json, ']');
  json_close(&json, '}');
}

static const char *plural(size_t count) {
  return count == 1 ? "" : "s";
}

static void print_group(const struct group *group, const struct core_list *cores) {
  printf("\n==== %zu core%s: ", group->count, plural(group->count));
  text_write_escaped(stdout, group->example->path);
  size_t named = 0;
  ARRAY_FOR_EACH (core, cores->items, cores->count) {
    if (core->group != group || core == group->example || named++ >= OTHERS_NAMED)
      continue;
    fputs(", ", stdout);
    text_write_escaped(stdout, core->path);
  }
  printf("%s\n%s", named > OTHERS_NAMED ? ", ..." : "", group->report);
}

static void print_text(struct group **groups, size_t count, const struct core_list *cores) {
  size_t grouped = 0;
  for (size_t i = 0; i < count; i++)
    grouped += groups[i]->count;
  printf("%zu core%s in %zu group%s", grouped, plural(grouped), count, plural(count));
  if (grouped < cores->count)
    printf("; %zu file%s could not be read", cores->count - grouped,
           plural(cores->count - grouped));
  puts(".");
  for (size_t i = 0; i < count; i++) {
    printf("%7zu  ", groups[i]->count);
    text_write_escaped(stdout, groups[i]->signature);
    putchar('\n');
  }
  for (size_t i = 0; i < count; i++)
    print_group(groups[i], cores);
}

void groups_print(struct group **groups, size_t count, const struct core_list *cores, bool json) {
  if (count)
    qsort(groups, count, sizeof(struct group *), compare_groups);
  (json ? print_json : print_text)(groups, count, cores);
}

#include "runtime/cc/lld_inputs.h"

#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/program.h"
#include "runtime/cc/archive.h"
#include "runtime/cc/files.h"

#define BITCODE_MAGIC "BC\xc0\xde"

/* One word of the command. An object counts as an archive of one member, which is taken whole. */
struct input {
  const char *word, *path;
  struct member *members;
  const char **copies; /* of the members, where they have been made */
  size_t count;
  bool is_whole, has_bitcode;
};

struct lld_inputs {
  struct input *items;
  size_t count;
  unsigned copy_count;
};

static bool is_bitcode(const struct member *member) {
  return member->size >= strlen(BITCODE_MAGIC) && starts_with(member->bytes, BITCODE_MAGIC);
}

/* `name` is what follows -l. */
static const char *find_library(const struct command *link, const char *name, bool only_static) {
  for (size_t i = 1; i < link->count; i++) {
    if (!starts_with(link->words[i], "-L"))
      continue;
    const char *folder =
        link->words[i][2] || i + 1 == link->count ? link->words[i] + 2 : link->words[i + 1];
    if (*name != ':' && !only_static && access(formatted("%s/lib%s.so", folder, name), F_OK) == 0)
      break;
    char *path =
        *name == ':' ? formatted("%s/%s", folder, name + 1) : formatted("%s/lib%s.a", folder, name);
    if (access(path, F_OK) == 0)
      return path;
  }
  return NULL;
}

static void read_file(struct input *input) {
  struct member file = archive_map(input->path);
  if (is_bitcode(&file)) {
    *MUST_APPEND(input->members, input->count) = file;
    input->is_whole = true;
  } else if (!archive_list(&file, &input->members, &input->count)) {
    input->count = 0;
  }
  input->copies = must_have(calloc(input->count + 1, sizeof *input->copies));
  ARRAY_FOR_EACH (member, input->members, input->count) {
    input->has_bitcode |= is_bitcode(member);
  }
}

struct lld_inputs *lld_inputs_read(const struct command *link) {
  struct lld_inputs *inputs = must_have(calloc(1, sizeof *inputs));
  bool only_static = false, is_whole = false;
  for (size_t i = 0; i < link->count; i++) {
    const char *word = link->words[i];
    if (is_one_of(word, "-static -Bstatic -dn -Bdynamic -dy"))
      only_static = !is_one_of(word, "-Bdynamic -dy");
    if (is_one_of(word, "--whole-archive -whole-archive --no-whole-archive -no-whole-archive"))
      is_whole = !strstr(word, "-no-");
    struct input *input = MUST_APPEND(inputs->items, inputs->count);
    *input = (struct input){word, .is_whole = is_whole};
    if (starts_with(word, "-l"))
      input->path = find_library(link, word + 2, only_static);
    else if (i > 0 && *word != '-' && strcmp(link->words[i - 1], "-o") != 0)
      input->path = word;
    if (input->path)
      read_file(input);
  }
  return inputs;
}

bool lld_inputs_have_bitcode(const struct lld_inputs *inputs) {
  ARRAY_FOR_EACH (input, inputs->items, inputs->count) {
    if (input->has_bitcode)
      return true;
  }
  return false;
}

static const char *copy_of(struct lld_inputs *inputs, struct input *input, size_t index) {
  const struct member *member = &input->members[index];
  if (!input->copies[index]) {
    const char *name = formatted("%u-%s", inputs->copy_count++, basename(member->name));
    input->copies[index] = files_temporary_copy(name, member->bytes, member->size);
  }
  return input->copies[index];
}

/* Between --start-lib and --end-lib, objects are treated as an archive's members. */
static void add_as_library(struct command *link, const struct input *input,
                           const struct command *objects) {
  if (!input->is_whole)
    command_add(link, "--start-lib");
  command_extend(link, objects);
  if (!input->is_whole)
    command_add(link, "--end-lib");
}

struct command lld_inputs_first_link(struct lld_inputs *inputs) {
  struct command link = {0};
  ARRAY_FOR_EACH (input, inputs->items, inputs->count) {
    struct command objects = {0};
    for (size_t i = 0; input->has_bitcode && i < input->count; i++)
      command_add(&objects, copy_of(inputs, input, i));
    if (input->has_bitcode)
      add_as_library(&link, input, &objects);
    else
      command_add(&link, input->word);
  }
  return link;
}

static int compare_names(const void *one, const void *other) {
  return strcmp(one, other);
}

static bool has_namesake(const struct input *input, const struct member *member) {
  ARRAY_FOR_EACH (other, input->members, input->count) {
    if (other != member && strcmp(other->name, member->name) == 0)
      return true;
  }
  return false;
}

/* Whether the first link took in this member. The answer is yes only once, since an archive may be
 * named twice. It is no for members that share a name, which the trace cannot tell apart. */
static bool take_if_traced(void **traced, const struct input *input, size_t index) {
  const struct member *member = &input->members[index];
  if (input->has_bitcode)
    return tdelete(input->copies[index], traced, compare_names);
  AUTO_FREE char *name = formatted("%s(%s)", input->path, member->name);
  return tdelete(name, traced, compare_names) && !has_namesake(input, member);
}

struct command lld_inputs_second_link(struct lld_inputs *inputs, char *trace) {
  void *traced = NULL;
  for (char *line; (line = strsep(&trace, "\n"));)
    must_have(tsearch(line, &traced, compare_names));
  struct command link = {0};
  ARRAY_FOR_EACH (input, inputs->items, inputs->count) {
    struct command rest = {0};
    for (size_t i = 0; i < input->count; i++) {
      if (is_bitcode(&input->members[i]))
        continue;
      if (take_if_traced(&traced, input, i) && !input->is_whole)
        command_add(&link, copy_of(inputs, input, i));
      else if (input->has_bitcode)
        command_add(&rest, input->copies[i]);
    }
    if (!input->has_bitcode)
      command_add(&link, input->word);
    else if (rest.count)
      add_as_library(&link, input, &rest);
  }
  return link;
}

static void write_for_make(FILE *out, const char *path) {
  for (; *path; path++)
    fprintf(out, "%s%c", *path == '$' ? "$" : strchr(" #", *path) ? "\\" : "", *path);
}

/* The first line names the output. Each input then has a line, and later an empty rule. */
void lld_inputs_fix_dependencies(const struct lld_inputs *inputs, const char *path) {
  char *rest = files_read(path).bytes;
  const char *temporary = files_temporary("");
  FILE *out = files_create(path);
  fprintf(out, "%s\n", strsep(&rest, "\n"));
  ARRAY_FOR_EACH (input, inputs->items, inputs->count) {
    if (!input->has_bitcode)
      continue;
    putc(' ', out);
    write_for_make(out, input->path);
    fputs(" \\\n", out);
  }
  for (char *line; (line = strsep(&rest, "\n"));)
    if (!strstr(line, temporary))
      fprintf(out, "%s\n", line);
  files_finish(out, path);
}

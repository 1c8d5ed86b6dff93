#include "symbolize/cli/saved_report.h"

#include "common/array.h"
#include "symbolize/cli/scan.h"
#include "symbolize/system_code.h"

#include <stdlib.h>

struct naming {
  struct resolver *resolver;
  struct address_space space;
  bool out_of_memory;
};

// Where a frame of the report, and the calls that are inlined in it, have moved to.
struct renumbered {
  size_t first, own;
};

// Empty where the value is no string.
static struct text text_of(const json_t *value) {
  const char *start = json_string_value(value) ?: "";
  return (struct text){start, strchr(start, '\0')};
}

static bool read_address(const json_t *value, uint64_t *address) {
  struct text digits = text_of(value);
  return scan_number(&digits, 16, address);
}

static void add_module(struct naming *naming, const json_t *entry, size_t number) {
  struct mapping mapping = {.module_number = number};
  const char *path = report_text_field(entry, "path");
  if (!path || !read_address(json_object_get(entry, "start"), &mapping.start) ||
      !read_address(json_object_get(entry, "end"), &mapping.end) || mapping.start >= mapping.end)
    return;
  char *copy = strdup(path);
  struct module *module = copy ? address_space_add_module(&naming->space, number, copy) : NULL;
  if (!module)
    return;
  struct text digits = text_of(json_object_get(entry, "build_id"));
  module->build_id = scan_build_id(&digits);
  address_space_map(&naming->space, mapping);
}

static struct sym_file *find_file(struct naming *naming, uint64_t address) {
  const struct mapping *mapping = address_space_mapping(&naming->space, address);
  struct module *module =
      mapping ? address_space_module(&naming->space, mapping->module_number) : NULL;
  if (module && !module->build_id.size && !naming->resolver->options.sysroot) {
    warnings_add(naming->resolver->options.warnings,
                 "no names for %s: it had no build ID, so the file here may be another build; "
                 "supply it through --sysroot, or pass --sysroot=/ if this is the same",
                 module->path);
    return NULL;
  }
  return module ? resolver_file(naming->resolver, module) : NULL;
}

// The calls at a frame or a site, from malloc. NULL unless they tell more than the report does.
static struct sym_location *find_calls(struct naming *naming, const json_t *site, size_t *count) {
  struct sym_question question = {.in_epilogue = report_flag(site, "returning")};
  uint64_t back = !report_flag(site, "exact");
  if (report_text_field(site, "file") || !read_address(json_object_get(site, "pc"), &question.pc) ||
      !read_address(json_object_get(site, "offset"), &question.address))
    return NULL;
  question.address -= back;
  const json_t *others = json_object_get(site, "other_pcs");
  AUTO_FREE uint64_t *pcs = calloc(json_array_size(others) + 1, sizeof *pcs);
  for (size_t i = 0; i < json_array_size(others); i++)
    if (!pcs || !read_address(json_array_get(others, i), &pcs[question.other_pc_count++]))
      return NULL;
  question.other_pcs = pcs;
  struct sym_file *file = find_file(naming, question.pc - back);
  return file ? sym_file_find_calls(file, &question, count) : NULL;
}

// A name need not be UTF-8. write_value escapes it, as shstk-bt would have.
static void set_text(struct naming *naming, json_t *object, const char *key, const char *text) {
  if (text)
    naming->out_of_memory |= json_object_set_new(object, key, json_string_nocheck(text)) != 0;
}

static void set_location(struct naming *naming, json_t *site, const struct sym_location *location) {
  set_text(naming, site, "function", location->function);
  set_text(naming, site, "folded_with", location->folded_with);
  set_text(naming, site, "file", location->file);
  if (location->line)
    naming->out_of_memory |= json_object_set_new(site, "line", json_integer(location->line)) != 0;
}

static void name_site(struct naming *naming, json_t *site, bool innermost) {
  size_t count;
  AUTO_FREE struct sym_location *calls = find_calls(naming, site, &count);
  if (calls)
    set_location(naming, site, &calls[innermost ? 0 : count - 1]);
}

static void name_sites(struct naming *naming, json_t *sites) {
  for (size_t i = 0; i < json_array_size(sites); i++)
    name_site(naming, json_array_get(sites, i), false);
}

// Adds the frame to a list, after a new one for each call that is inlined in it.
static void add_frame(struct naming *naming, json_t *list, json_t *frame) {
  size_t count = 0;
  AUTO_FREE struct sym_location *calls = find_calls(naming, frame, &count);
  for (size_t i = 0; i + 1 < count; i++) {
    json_t *inlined = json_copy(frame);
    json_object_set_new(inlined, "function", json_null());
    json_object_set_new(inlined, "inlined", json_true());
    set_location(naming, inlined, &calls[i]);
    naming->out_of_memory |= json_array_append_new(list, inlined) != 0;
    json_object_set_new(frame, "gap_before", json_false()); // the gap lies before the first
    json_object_del(frame, "gap_bytes");
  }
  if (calls)
    set_location(naming, frame, &calls[count - 1]);
  naming->out_of_memory |= json_array_append(list, frame) != 0;
}

// Returns the new numbers, from malloc, with one more item for the frames that were omitted.
static struct renumbered *name_frames(struct naming *naming, json_t *thread, const char *key) {
  json_t *old = json_object_get(thread, key), *list = json_array();
  size_t count = json_array_size(old);
  struct renumbered *numbers = list ? calloc(count + 1, sizeof *numbers) : NULL;
  naming->out_of_memory |= !numbers;
  for (size_t i = 0; numbers && i <= count; i++) {
    numbers[i].first = json_array_size(list);
    if (i < count)
      add_frame(naming, list, json_array_get(old, i));
    numbers[i].own = json_array_size(list) - (i < count);
  }
  if (numbers && count)
    json_object_set(thread, key, list);
  json_decref(list);
  return numbers;
}

struct renumbering {
  const struct renumbered *numbers;
  size_t count;
};

static void renumber(struct renumbering frames, json_t *object, const char *key, bool is_own) {
  json_t *field = json_object_get(object, key);
  size_t old = (size_t)json_integer_value(field), listed = old < frames.count ? old : frames.count;
  const struct renumbered *now = &frames.numbers[listed];
  size_t number = (is_own ? now->own : now->first) + (old - listed);
  json_integer_set(field, (json_int_t)number);
}

static void renumber_each(struct renumbering frames, json_t *list) {
  for (size_t i = 0; i < json_array_size(list); i++)
    renumber(frames, json_array_get(list, i), "frame", true);
}

static void name_walk(struct naming *naming, json_t *thread, struct renumbering frames,
                      const char *kind) {
  json_t *walk = json_object_get(json_object_get(thread, "compare"), kind);
  json_t *departure = json_object_get(walk, "departure");
  name_sites(naming, json_object_get(walk, "frames"));
  if (!json_is_object(departure))
    return;
  renumber(frames, departure, "frame", false);
  renumber(frames, departure, "culprit", true);
  size_t culprit = (size_t)json_integer_value(json_object_get(departure, "culprit"));
  set_text(
      naming, departure, "function",
      report_text_field(json_array_get(json_object_get(thread, "frames"), culprit), "function"));
}

// The line that wrote is the program's own, though a system header's function may be inlined there.
static void name_writer(struct naming *naming, json_t *writer) {
  size_t count, own = 0;
  AUTO_FREE struct sym_location *calls = find_calls(naming, writer, &count);
  while (calls && own + 1 < count &&
         code_is_system((struct code_name){calls[own].function, calls[own].file, NULL}, false))
    own++;
  if (calls)
    set_location(naming, writer, &calls[own]);
  name_sites(naming, json_object_get(writer, "callers"));
}

// `basis` is that of the signature if it rests on this thread, and else NULL.
static void name_thread(struct naming *naming, json_t *thread, json_t *basis) {
  json_t *check = json_object_get(thread, "check");
  json_t *refused = json_object_get(thread, "refused_return");
  name_site(naming, json_object_get(refused, "expected"), false);
  name_site(naming, json_object_get(refused, "found"), false);
  free(name_frames(naming, thread, "candidates"));
  json_t *writers = json_object_get(check, "writers");
  for (size_t i = 0; i < json_array_size(writers); i++)
    name_writer(naming, json_array_get(writers, i));

  size_t count = json_array_size(json_object_get(thread, "frames"));
  AUTO_FREE struct renumbered *numbers = name_frames(naming, thread, "frames");
  if (!numbers)
    return;
  struct renumbering frames = {numbers, count};
  renumber(frames, basis, "frame", false);
  renumber_each(frames, json_object_get(check, "damage"));
  renumber(frames, json_object_get(check, "suspect"), "frame", true);
  renumber_each(frames, json_object_get(check, "other_suspects"));
  name_walk(naming, thread, frames, "frame_pointers");
  name_walk(naming, thread, frames, "unwind_rules");
}

bool report_add_names(struct resolver *resolver, json_t *report) {
  struct naming naming = {.resolver = resolver};
  json_t *modules = json_object_get(report, "modules");
  json_t *threads = json_object_get(report, "threads");
  json_t *cause = json_object_get(report, "cause"), *stack = json_object_get(cause, "stack");
  for (size_t i = 0; i < json_array_size(modules); i++)
    add_module(&naming, json_array_get(modules, i), i);
  for (size_t i = 0; i < json_array_size(threads); i++)
    name_thread(&naming, json_array_get(threads, i),
                i ? NULL : json_object_get(report, "signature_basis"));
  name_site(&naming, json_object_get(cause, "instruction"), true);
  name_site(&naming, json_object_get(stack, "large_frame"), false);
  name_sites(&naming, json_object_get(stack, "recursion"));
  address_space_clear(&naming.space);
  return !naming.out_of_memory;
}

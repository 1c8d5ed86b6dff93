#include "coredump/target/perf_map.h"

#include "common/array.h"
#include "common/paths.h"
#include "coredump/target/proc_files.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  MAX_MAP_BYTES = 64 << 20, // of a longer file the end is read, which has the newest lines
  MAX_NAME_BYTES = 1024,
  TESTED_ENTRIES = 64, // the newest, since the code of older ones may have been unmapped
  CLOCK_SLACK = 1,     // seconds, for times that were rounded down
};

struct map_file {
  char name[32]; // as the process saw it
  int descriptor;
  struct stat status;
  bool is_in_sysroot; // so it may be a copy, with another owner and a later time
};

static int open_in(const char *root, const char *name) {
  AUTO_FREE char *path = path_in_root(root ?: "", name);
  return path ? path_open_regular(path, &(struct error){0}) : -1;
}

static bool open_map(struct map_file *file, const struct modules *modules) {
  const struct target *target = modules->target;
  struct proc_status status = {.own_tid = target->process_id};
  if (target->local_tid)
    proc_read_status(target->process_id, &status);
  snprintf(file->name, sizeof file->name, "/tmp/perf-%d.map", status.own_tid);
  const char *sysroot = symbolizer_sysroot(modules->symbolizer);
  file->is_in_sysroot = sysroot && !target->local_tid;
  file->descriptor =
      open_in(target->local_tid ? proc_path(target->local_tid, "root").text : sysroot, file->name);
  return file->descriptor >= 0 && fstat(file->descriptor, &file->status) == 0;
}

// A core does not say when its process started. But that was after its program was written, unless
// the file that is here is a later copy.
static int64_t earliest_start(struct modules *modules, int64_t end) {
  if (modules->target->local_tid)
    return proc_read_start_time(modules->target->process_id);
  struct module *program = modules_executable(modules);
  struct sym_file *file = program ? module_file(modules, program) : NULL;
  return file && sym_file_time(file) <= end ? sym_file_time(file) : 0;
}

// Why the file cannot be the target's, or NULL.
static const char *judge_file(const struct map_file *file, struct modules *modules) {
  const struct target *target = modules->target;
  uid_t owner = file->status.st_uid;
  int64_t written = file->status.st_mtime, end = target->time ?: target->file_time;
  if (!file->is_in_sysroot && owner && owner != target->owner && owner != geteuid())
    return "it belongs to another user";
  if (written < earliest_start(modules, end ?: INT64_MAX) - CLOCK_SLACK)
    return "it is older than the process";
  if (!file->is_in_sysroot && !target->local_tid && end && written - CLOCK_SLACK > end)
    return "it was written after the core";
  return NULL;
}

static bool parse_number(char **text, uint64_t *number) {
  if (!isxdigit((unsigned char)**text))
    return false;
  *number = strtoull(*text, text, 16);
  size_t blanks = strspn(*text, " \t");
  *text += blanks;
  return blanks != 0;
}

// A line without its end is still being written. It names nothing, but it replaces older ones.
static bool add_line(struct perf_map *map, char *line, bool is_whole) {
  uint64_t start, size;
  if (!parse_number(&line, &start) || !parse_number(&line, &size) || start + size <= start)
    return true;
  line[strnlen(line, MAX_NAME_BYTES)] = '\0';
  return ARRAY_PUSH(map->entries, map->count,
                    (struct perf_entry){{start, start + size}, is_whole && *line ? line : NULL});
}

static bool read_entries(struct perf_map *map, const struct map_file *file) {
  size_t size = (size_t)MIN(file->status.st_size, MAX_MAP_BYTES);
  off_t offset = file->status.st_size - (off_t)size;
  if (!(map->text = calloc(size + 1, 1)) ||
      pread(file->descriptor, map->text, size, offset) != (ssize_t)size)
    return false;
  for (char *line = map->text, *last = line + size, *end; line < last; line = end + 1) {
    end = memchr(line, '\n', (size_t)(last - line)) ?: last;
    *end = '\0';
    bool is_cut = offset && line == map->text;
    if (!is_cut && !add_line(map, line, end < last))
      return false;
  }
  return true;
}

static bool is_code(const struct modules *modules, struct range range) {
  return modules_hold_code(modules, range.start) && modules_hold_code(modules, range.end - 1);
}

// V8 lists its bytecode too, which is not executable.
static bool fits_memory(const struct perf_map *map, const struct modules *modules) {
  size_t tested = MIN(map->count, TESTED_ENTRIES), fitting = 0;
  for (size_t i = map->count - tested; i < map->count; i++)
    fitting += target_region(modules->target, map->entries[i].range.start) != NULL;
  return 2 * fitting >= tested;
}

static void read_map(struct perf_map *map, struct modules *modules) {
  struct map_file file = {.descriptor = -1};
  if (modules->target->process_id > 0 && open_map(&file, modules)) {
    const char *fault = judge_file(&file, modules);
    if (!fault && !read_entries(map, &file))
      fault = "it cannot be read";
    if (!fault && !fits_memory(map, modules))
      fault = "its addresses are not those of the process";
    if (fault) {
      map->count = 0;
      warnings_add(modules->target->warnings,
                   "no names from %s: %s; supply the one that this process wrote through %s",
                   file.name, fault, symbolizer_remedies(modules->symbolizer)->sysroot);
    }
  }
  if (file.descriptor >= 0)
    close(file.descriptor);
}

const char *perf_map_name(struct perf_map *map, struct modules *modules, uint64_t address) {
  if (!map->is_sought)
    read_map(map, modules);
  map->is_sought = true;
  size_t after = map->count;
  while (after && !range_holds(map->entries[after - 1].range, address))
    after--;
  if (!after)
    return NULL;
  const struct perf_entry *entry = &map->entries[after - 1];
  for (; after < map->count; after++)
    if (range_overlaps(map->entries[after].range, entry->range))
      return NULL;
  return is_code(modules, entry->range) ? entry->name : NULL;
}

void perf_map_close(struct perf_map *map) {
  free(map->text);
  free(map->entries);
}

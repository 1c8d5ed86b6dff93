// What a minidump says of the process as a whole: its modules, its address space and its identity.
//
// Each writer leaves something out. Crashpad has no copy of /proc/PID/maps and no auxiliary vector,
// and names a library by its soname alone. Breakpad's size of a module ends with its code, and
// LLDB's with its first segment. So the maps are preferred, and the list of modules adds build IDs.
#include "common/array.h"
#include "common/text.h"
#include "coredump/target/minidump/parts.h"
#include "coredump/target/module_list.h"
#include "coredump/target/proc.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
  MAX_MAPS_BYTES = 64 << 20,
  MAX_STATUS_BYTES = 4 << 10, // in which the lines that matter are sought
  GUID_BYTES = 16,
};

// A module's identity is a build ID, or from older writers a GUID that stands for one.
static struct build_id read_identity(struct span record) {
  struct span magic = span_take(&record, 4);
  if (magic.size && memcmp(magic.bytes, "RSDS", magic.size) == 0)
    record = span_take(&record, GUID_BYTES);
  else if (!magic.size || memcmp(magic.bytes, "LEpB", magic.size) != 0)
    return (struct build_id){0};
  return bytes_are_zero(record.bytes, record.size) ? (struct build_id){0}
                                                   : build_id_from(record.bytes, record.size);
}

static bool is_vdso(const char *name) {
  return starts_with(name, "[vdso]") || starts_with(name, "linux-gate.so") ||
         starts_with(name, "linux-vdso.so");
}

static bool add_module(struct minidump *dump, struct target *target, const struct md_module *item,
                       bool is_of_crashpad, struct error *error) {
  char name[PATH_MAX];
  minidump_string(&dump->file, item->name, name, sizeof name);
  struct listed_module module = {
      .range = range_up_to(item->address, item->size, UINT64_MAX),
      .build_id = read_identity(minidump_bytes(&dump->file, item->identity)),
      .load_order = is_of_crashpad ? target->listed_count + 1 : 0,
      .has_whole_size = is_of_crashpad,
  };
  if (!range_size(module.range))
    return true;
  if (is_vdso(name) && !target->landmarks.vdso)
    target->landmarks.vdso = module.range.start;
  if (!target->listed_count)
    target->landmarks.program = module.range.start; // every writer puts the executable first
  module.path = strdup(name[0] ? name : "[unnamed]");
  if (module.path && ARRAY_PUSH(target->listed, target->listed_count, module))
    return true;
  free(module.path);
  return error_no_memory(error);
}

static bool read_modules(struct minidump *dump, struct target *target, struct error *error) {
  bool is_of_crashpad = minidump_stream(&dump->file, STREAM_CRASHPAD).size;
  struct span items;
  struct md_module item;
  if (!minidump_list(minidump_stream(&dump->file, STREAM_MODULES), sizeof item, MAX_ELF_MODULES,
                     "modules", &items, error))
    return false;
  while (SPAN_READ(&items, &item))
    if (!add_module(dump, target, &item, is_of_crashpad, error))
      return false;
  // Breakpad merges a module's mappings, so its entry may take in others that it also lists.
  RANGES_SORT(target->listed, target->listed_count);
  size_t kept = 0;
  for (size_t i = 0; i < target->listed_count; i++) {
    if (kept && target->listed[i].range.start < target->listed[kept - 1].range.end)
      free(target->listed[i].path);
    else
      target->listed[kept++] = target->listed[i];
  }
  target->listed_count = kept;
  return true;
}

// Breakpad copies the loader's list. An entry's dynamic section lies past the end that Breakpad
// gives its module, so this goes by the bias, which is where a library starts.
static void read_load_order(struct minidump *dump, struct target *target) {
  struct span stream = minidump_stream(&dump->file, STREAM_LINK_MAP);
  struct md_link_map list;
  struct md_link_entry entry;
  if (!SPAN_READ(&stream, &list) || list.count > MAX_ELF_MODULES)
    return;
  struct span entries = span_slice(dump->file.bytes, list.entries, list.count * sizeof entry);
  for (size_t order = 1; SPAN_READ(&entries, &entry); order++) {
    struct listed_module *module = RANGES_FIND(target->listed, target->listed_count,
                                               order == 1 ? target->landmarks.program : entry.bias);
    if (module && !module->load_order)
      module->load_order = order;
  }
}

static bool read_maps(struct minidump *dump, struct target *target, struct error *error) {
  struct span text = minidump_stream(&dump->file, STREAM_MAPS);
  if (text.size > MAX_MAPS_BYTES)
    return error_set(error, ERROR_UNSUPPORTED,
                     "its list of mappings is larger than the limit of %d MiB",
                     MAX_MAPS_BYTES >> 20);
  if (!text.size)
    return true;
  FILE *file = fmemopen((void *)text.bytes, text.size, "r");
  if (!file)
    return error_no_memory(error);
  if (!proc_parse_maps(file, target, error))
    return false;
  ARRAY_FOR_EACH (mapping, target->mappings, target->mapping_count)
    mapping->inode = 0; // it is of another machine, or of another time
  return true;
}

// What is missing from a part of the maps would pass for unmapped, so they must have every module.
static bool maps_are_whole(const struct target *target) {
  ARRAY_FOR_EACH (module, target->listed, target->listed_count)
    if (!target_region(target, module->range.start))
      return false;
  return target->region_count;
}

static bool add_known_regions(const struct minidump *dump, struct target *target,
                              struct error *error) {
  target_forget_mappings(target);
  target->region_count = 0;
  target->lacks_layout = true;
  uint64_t end = 0;
  ARRAY_FOR_EACH (stack, dump->stacks.items, dump->stacks.count) {
    struct region region = {{MAX(stack->range.start, end), stack->range.end}, .writable = true};
    end = region.range.end;
    if (!target_add_region(target, region, error))
      return false;
  }
  const struct listed_module *vdso =
      RANGES_FIND(target->listed, target->listed_count, target->landmarks.vdso);
  return !vdso ||
         target_add_region(target, (struct region){vdso->range, .executable = true}, error);
}

// A program that loads a library by its own means can tell Breakpad of it, and the maps then show
// only anonymous memory.
static bool map_listed_modules(struct target *target, struct error *error) {
  size_t from_maps = target->mapping_count, next = 0;
  ARRAY_FOR_EACH (module, target->listed, target->listed_count) {
    while (next < from_maps && target->mappings[next].range.end <= module->range.start)
      next++;
    bool is_mapped =
        next < from_maps && range_overlaps(target->mappings[next].range, module->range);
    if (!is_mapped && module->range.start != target->landmarks.vdso &&
        !target_add_mapping(target, module->range, 0, module->path, error))
      return false;
  }
  target_sort(target);
  return true;
}

// What follows the key on its line, or "".
static const char *status_value(const char *status, const char *key) {
  const char *line = strstr(status, key);
  return line ? line + strlen(key) : "";
}

// Breakpad copies the status of the thread that crashed, and LLDB that of the first.
static void read_identity_of_process(struct minidump *dump, struct target *target) {
  struct span text = minidump_stream(&dump->file, STREAM_STATUS);
  char status[MAX_STATUS_BYTES] = "\n";
  span_copy(&text, status + 1, MIN(text.size, sizeof status - 2));
  target->process_id = (int32_t)strtol(status_value(status, "\nTgid:"), NULL, 10);
  target->owner = (uint32_t)strtoul(status_value(status, "\nUid:"), NULL, 10);
  long tid = strtol(status_value(status, "\nPid:"), NULL, 10);
  const char *name = status_value(status, "\nName:\t");
  ARRAY_FOR_EACH (thread, target->threads, target->thread_count)
    if (thread->tid == tid && !thread->name.text[0])
      snprintf(thread->name.text, sizeof thread->name.text, "%.*s", (int)strcspn(name, "\n"), name);

  struct span stream = minidump_stream(&dump->file, STREAM_PROCESS);
  struct md_process process;
  if (SPAN_READ(&stream, &process) && process.flags & 1)
    target->process_id = process.pid;
}

static void read_command(struct minidump *dump, struct target *target) {
  struct span arguments = minidump_stream(&dump->file, STREAM_COMMAND);
  const struct listed_module *program =
      RANGES_FIND(target->listed, target->listed_count, target->landmarks.program);
  if (arguments.size)
    target_set_command(target, arguments.bytes, arguments.size);
  else if (program)
    target_set_command(target, program->path, strlen(program->path));
}

bool minidump_read_process(struct minidump *dump, struct target *target, struct error *error) {
  struct span vector = minidump_stream(&dump->file, STREAM_AUXV);
  target_set_landmarks(target, vector.bytes, vector.size);
  if (!read_modules(dump, target, error) || !read_maps(dump, target, error) ||
      (!maps_are_whole(target) && !add_known_regions(dump, target, error)) ||
      !map_listed_modules(target, error))
    return false;
  if (!target->mapping_count)
    warnings_add(target->warnings,
                 "the minidump lists no modules, so no code can be named or unwound; get a fresh "
                 "copy");
  read_load_order(dump, target);
  read_identity_of_process(dump, target);
  read_command(dump, target);
  return true;
}

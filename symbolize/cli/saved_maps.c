#include "symbolize/cli/saved_maps.h"

#include "symbolize/base/array.h"
#include "symbolize/cli/line_reader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

struct maps_entry {
  struct mapping mapping;
  bool executable;
  uint64_t major, minor, inode;
  struct text path;
};

static bool scan_gap(struct text *text) {
  const char *start = text->start;
  *text = text_trim(*text);
  return text->start > start;
}

static bool scan_permissions(struct text *text, bool *executable) {
  if (text_length(*text) < 4 || (text->start[2] != 'x' && text->start[2] != '-'))
    return false;
  *executable = text->start[2] == 'x';
  text->start += 4;
  return true;
}

// START-END PERMISSIONS OFFSET MAJOR:MINOR INODE [PATH]
static bool parse_entry(struct text line, struct maps_entry *entry) {
  struct mapping *mapping = &entry->mapping;
  line = text_trim(line);
  bool parsed = scan_hex(&line, &mapping->start) && scan_literal(&line, "-") &&
                scan_hex(&line, &mapping->end) && scan_gap(&line) &&
                scan_permissions(&line, &entry->executable) && scan_gap(&line) &&
                scan_hex(&line, &mapping->position) && scan_gap(&line) &&
                scan_hex(&line, &entry->major) && scan_literal(&line, ":") &&
                scan_hex(&line, &entry->minor) && scan_gap(&line) &&
                scan_digits(&line, 10, &entry->inode);
  entry->path = text_trim(line);
  return parsed;
}

// The kernel escapes a newline, and nothing else.
static char *decode_path(struct text path) {
  char *decoded = malloc(text_length(path) + 1);
  if (!decoded)
    return NULL;
  char *out = decoded;
  for (; text_length(path); out++)
    if (scan_literal(&path, "\\012"))
      *out = '\n';
    else
      *out = *path.start++;
  *out = '\0';
  return decoded;
}

// Maps have no build IDs. But where the file is on the very device that they name, a new inode or a
// write since they were saved shows a rebuild or an upgrade.
static bool has_changed(const char *path, const struct maps_entry *entry, const struct stat *maps) {
  struct stat file;
  if (stat(path, &file) != 0 || major(file.st_dev) != entry->major ||
      minor(file.st_dev) != entry->minor)
    return false;
  bool newer = file.st_mtim.tv_sec != maps->st_mtim.tv_sec
                   ? file.st_mtim.tv_sec > maps->st_mtim.tv_sec
                   : file.st_mtim.tv_nsec > maps->st_mtim.tv_nsec;
  return file.st_ino != entry->inode || (newer && S_ISREG(maps->st_mode));
}

static bool add_entry(struct address_space *space, struct maps_entry *entry,
                      const struct stat *maps) {
  struct module *module =
      address_space_add_module(space, space->module_count, decode_path(entry->path));
  if (!module)
    return false;
  module->unusable = maps && has_changed(module->path, entry, maps);
  entry->mapping.module_number = module->number;
  entry->mapping.by_file_offset = true;
  return address_space_map(space, entry->mapping);
}

// Anonymous code between two mappings of one file, all three in step, is that file's: a helper for
// huge pages has moved it.
struct neighbours {
  struct maps_entry before; // the last entry with a file, without its path
  struct mapping moved;     // empty unless anonymous code came next
};

static bool is_moved_code(const struct neighbours *seen, const struct maps_entry *next) {
  const struct mapping *before = &seen->before.mapping;
  return seen->moved.end && seen->moved.start == before->end &&
         seen->moved.end == next->mapping.start && next->inode &&
         next->inode == seen->before.inode &&
         next->mapping.start - next->mapping.position == before->start - before->position;
}

static bool follow_entry(struct address_space *space, struct neighbours *seen,
                         struct maps_entry *entry, const struct stat *maps) {
  if (!text_length(entry->path)) {
    seen->moved = entry->executable ? entry->mapping : (struct mapping){0};
    return true;
  }
  struct maps_entry moved = *entry;
  moved.mapping = seen->moved;
  moved.mapping.position = entry->mapping.position - (seen->moved.end - seen->moved.start);
  bool fits = (!is_moved_code(seen, entry) || add_entry(space, &moved, maps)) &&
              (!entry->executable || add_entry(space, entry, maps));
  *seen = (struct neighbours){.before = {.mapping = entry->mapping, .inode = entry->inode}};
  return fits;
}

static bool read_entries(struct address_space *space, struct line_reader *reader,
                         const struct stat *maps, struct error *error) {
  struct neighbours seen = {0};
  for (struct line line; line_reader_next(reader, &line);) {
    struct maps_entry entry = {0};
    if (line.is_piece || !parse_entry(line.body, &entry))
      continue;
    if (entry.executable && text_length(entry.path) &&
        address_space_mapping(space, entry.mapping.start))
      return error_set(error, ERROR_UNSUPPORTED,
                       "maps %#lx twice; keep the maps of one process at one time",
                       entry.mapping.start);
    if (!follow_entry(space, &seen, &entry, maps))
      return error_set(error, ERROR_UNSUPPORTED, "has more than %d mappings of code", MAX_MODULES);
  }
  if (reader->error)
    return error_set(error, ERROR_SYSTEM, "cannot be read (%s)", strerror(reader->error));
  return space->mapping_count > 0 ||
         error_set(error, ERROR_UNSUPPORTED,
                   "lists no executable mapping; it should be a copy of /proc/PID/maps, in UTF-8");
}

bool saved_maps_read(struct address_space *space, int descriptor, bool check_files,
                     struct error *error) {
  AUTO_FREE struct line_reader *reader = calloc(1, sizeof *reader);
  if (!reader)
    return error_set(error, ERROR_SYSTEM, "cannot be read (out of memory)");
  reader->descriptor = descriptor;
  struct stat maps;
  check_files = check_files && fstat(descriptor, &maps) == 0;
  return read_entries(space, reader, check_files ? &maps : NULL, error);
}

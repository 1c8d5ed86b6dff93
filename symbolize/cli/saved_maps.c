#include "symbolize/cli/saved_maps.h"

#include "common/array.h"
#include "common/maps.h"
#include "common/range.h"
#include "symbolize/cli/line_reader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

static char *copy_path(const struct maps_line *entry) {
  char *path = malloc(entry->path_length + 1);
  if (path)
    shstk_maps_copy_path(entry, path, entry->path_length + 1);
  return path;
}

// Maps have no build IDs. But where the file is on the very device that they name, a new inode or a
// write since they were saved shows a rebuild or an upgrade.
static bool has_changed(const char *path, const struct maps_line *entry, const struct stat *maps) {
  struct stat file;
  if (stat(path, &file) != 0 || major(file.st_dev) != entry->major ||
      minor(file.st_dev) != entry->minor)
    return false;
  bool newer = file.st_mtim.tv_sec != maps->st_mtim.tv_sec
                   ? file.st_mtim.tv_sec > maps->st_mtim.tv_sec
                   : file.st_mtim.tv_nsec > maps->st_mtim.tv_nsec;
  return file.st_ino != entry->inode || (newer && S_ISREG(maps->st_mode));
}

static bool add_entry(struct address_space *space, const struct maps_line *entry,
                      uint64_t load_address, const struct stat *maps) {
  struct module *module = address_space_add_module(space, space->module_count, copy_path(entry));
  if (!module)
    return false;
  module->unusable = maps && has_changed(module->path, entry, maps);
  return address_space_map(space, (struct mapping){
                                      .start = entry->start,
                                      .end = entry->end,
                                      .module_number = module->number,
                                      .position = entry->offset,
                                      .by_file_offset = true,
                                      .load_address = load_address,
                                  });
}

// Anonymous code between two mappings of one file, whose offsets leave just that much room, is that
// file's code: a helper for huge pages has moved it.
struct neighbours {
  struct maps_line before; // the last entry with a file; its path is gone
  uint64_t load_address;   // of that file's first page; or 0
  struct range moved;      // empty unless anonymous code came next
};

static bool is_moved_code(const struct neighbours *seen, const struct maps_line *next) {
  const struct maps_line *before = &seen->before;
  return seen->moved.end && seen->moved.start == before->end && seen->moved.end == next->start &&
         next->inode && next->inode == before->inode &&
         next->start - next->offset == before->start - before->offset;
}

static bool follow_entry(struct address_space *space, struct neighbours *seen,
                         const struct maps_line *entry, const struct stat *maps) {
  if (!entry->path_length) {
    seen->moved = entry->executable ? (struct range){entry->start, entry->end} : (struct range){0};
    return true;
  }
  struct maps_line moved = *entry;
  moved.start = seen->moved.start;
  moved.end = seen->moved.end;
  moved.offset -= range_size(seen->moved);
  // Several segments of a small file may start in its first page.
  bool is_same_file = seen->load_address && entry->inode == seen->before.inode &&
                      (entry->offset || !seen->before.offset);
  uint64_t load_address = is_same_file ? seen->load_address : entry->offset ? 0 : entry->start;
  bool fits = (!is_moved_code(seen, entry) || add_entry(space, &moved, load_address, maps)) &&
              (!entry->executable || add_entry(space, entry, load_address, maps));
  *seen = (struct neighbours){.before = *entry, .load_address = load_address};
  return fits;
}

static bool read_entries(struct address_space *space, struct line_reader *reader,
                         const struct stat *maps, struct error *error) {
  struct neighbours seen = {0};
  for (struct line line; line_reader_next(reader, &line);) {
    struct maps_line entry;
    struct text text = text_trim(line.body);
    if (line.is_piece || !shstk_maps_parse(text.start, text_length(text), &entry))
      continue;
    if (entry.executable && entry.path_length && address_space_mapping(space, entry.start))
      return error_set(error, ERROR_UNSUPPORTED,
                       "maps %#lx twice; keep the maps of one process at one time", entry.start);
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

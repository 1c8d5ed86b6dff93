#include "coredump/target/layout_watch.h"

#include "common/array.h"
#include "coredump/target/proc.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  HEADER_BYTES = 1024
};

static bool is_executable(const struct target *target, const struct mapping *mapping) {
  const struct region *region = target_region(target, mapping->range.start);
  return region && region->executable;
}

// A file's mappings are neighbours.
static void drop_data_files(struct target *target) {
  size_t kept = 0;
  for (size_t first = 0, end; first < target->mapping_count; first = end) {
    const char *path = target->mappings[first].path;
    bool has_code = false;
    for (end = first; end < target->mapping_count && !strcmp(target->mappings[end].path, path);
         end++)
      has_code |= is_executable(target, &target->mappings[end]);
    for (size_t i = first; i < end; i++) {
      if (has_code) {
        target->mappings[kept++] = target->mappings[i];
      } else {
        free(target->mappings[i].path);
        free(target->mappings[i].local_path);
      }
    }
  }
  target->mapping_count = kept;
}

// False if not all of them can be read.
static bool read_headers(const struct layout_watch *watch, pid_t tid, uint8_t *bytes) {
  for (size_t done = 0, count; done < watch->header_count; done += count) {
    count = MIN(watch->header_count - done, IOV_MAX);
    struct iovec local = {bytes + done * HEADER_BYTES, count * HEADER_BYTES};
    if (process_vm_readv(tid, &local, 1, watch->headers + done, count, 0) != (ssize_t)local.iov_len)
      return false;
  }
  return true;
}

// Returns whether they differ from those that were read last.
static bool read_sizes(struct layout_watch *watch, pid_t tid) {
  enum {
    TOTAL_FIELD = 0,
    DATA_FIELD = 5
  };
  char text[160], *next = text;
  uint64_t fields[DATA_FIELD + 1];
  proc_read_start(proc_path(tid, "statm").text, text, sizeof text);
  ARRAY_FOR_EACH (field, fields, ARRAY_LENGTH(fields))
    *field = strtoull(next, &next, 10);
  bool differ = watch->sizes[0] != fields[TOTAL_FIELD] || watch->sizes[1] != fields[DATA_FIELD];
  watch->sizes[0] = fields[TOTAL_FIELD];
  watch->sizes[1] = fields[DATA_FIELD];
  return differ;
}

bool layout_watch_restart(struct layout_watch *watch, struct target *target, pid_t tid,
                          struct error *error) {
  drop_data_files(target);
  watch->header_count = 0;
  ARRAY_FOR_EACH (mapping, target->mappings, target->mapping_count) {
    const struct region *region = target_region(target, mapping->range.start);
    struct iovec header = {(void *)mapping->range.start, HEADER_BYTES};
    if (!mapping->file_offset && region && !region->writable &&
        !ARRAY_PUSH(watch->headers, watch->header_count, header))
      return error_no_memory(error);
  }
  free(watch->bytes);
  if (!(watch->bytes = calloc(2 * watch->header_count + 1, HEADER_BYTES)))
    return error_no_memory(error);
  read_headers(watch, tid, watch->bytes);
  read_sizes(watch, tid);
  watch->has_code = true;
  return true;
}

static bool have_same_mappings(const struct target *a, const struct target *b) {
  if (a->mapping_count != b->mapping_count)
    return false;
  for (size_t i = 0; i < a->mapping_count; i++) {
    const struct mapping *ours = &a->mappings[i], *theirs = &b->mappings[i];
    if (ours->range.start != theirs->range.start || ours->range.end != theirs->range.end ||
        ours->file_offset != theirs->file_offset || strcmp(ours->path, theirs->path) != 0)
      return false;
  }
  return true;
}

void layout_watch_update(struct layout_watch *watch, struct target *target, pid_t tid,
                         bool surely) {
  if (!watch->has_code || !(read_sizes(watch, tid) || surely))
    return;
  struct error error;
  struct target *now = target_open(NULL, &error);
  watch->has_code = now && proc_read_maps(tid, now, &error);
  if (watch->has_code) {
    drop_data_files(now);
    watch->has_code = have_same_mappings(target, now);
  }
  if (watch->has_code) {
    struct region *old = target->regions;
    target->regions = now->regions;
    target->region_count = now->region_count;
    now->regions = old;
  }
  target_close(now);
}

bool layout_watch_code_is_same(const struct layout_watch *watch, pid_t tid) {
  size_t size = watch->header_count * HEADER_BYTES;
  return watch->has_code && read_headers(watch, tid, watch->bytes + size) &&
         memcmp(watch->bytes, watch->bytes + size, size) == 0;
}

void layout_watch_close(struct layout_watch *watch) {
  free(watch->headers);
  free(watch->bytes);
}

#include "runtime/run/objects.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "common/program.h"
#include "runtime/lib/arch/arch.h"

/* /etc/ld.so.cache, as glibc 2.32 and later write it. Its strings are given by file offset. */
#define CACHE_MAGIC "glibc-ld.so.cache1.1"
struct cache_header {
  char magic[sizeof CACHE_MAGIC - 1];
  uint32_t count;
  uint32_t unused[6];
};
struct cache_entry {
  uint32_t flags, name, path, unused;
  uint64_t capabilities;
};

static bool try_path(struct object *object, const char *path) {
  struct file file;
  if (!file_open(&file, path) || elf_kind(&file) != ELF_NATIVE)
    return false;
  object->file = file;
  object->path = path;
  object->instrumentation = instrumentation_of(&object->file);
  return true;
}

static const char *folder_of(const char *path, bool follow_links) {
  char *real = follow_links ? realpath(path, NULL) : NULL;
  return dirname(real ?: formatted("%s", path));
}

static const char *expand_origin(const char *path, const struct object *owner) {
  static const char *const spellings[] = {"$ORIGIN", "${ORIGIN}"};
  for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++)
    if (strncmp(path, spellings[i], strlen(spellings[i])) == 0)
      return formatted("%s%s", folder_of(owner->path, !owner->needed_by),
                       path + strlen(spellings[i]));
  return path;
}

static bool try_folders(struct object *object, const char *list, const struct object *owner) {
  char *rest = list && list[0] ? formatted("%s", list) : NULL;
  for (const char *folder; (folder = strsep(&rest, ":"));) {
    folder = folder[0] ? expand_origin(folder, owner) : ".";
    if (try_path(object, formatted("%s/%s", folder, object->name)))
      return true;
  }
  return false;
}

static bool try_cache(struct object *object) {
  struct file cache;
  struct cache_header header;
  struct cache_entry entry;
  bool usable = file_open(&cache, "/etc/ld.so.cache") &&
                file_read(&cache, 0, &header, sizeof header) &&
                memcmp(header.magic, CACHE_MAGIC, sizeof header.magic) == 0;
  for (size_t i = 0; usable && !object->path && i < header.count; i++) {
    if (!file_read(&cache, sizeof header + i * sizeof entry, &entry, sizeof entry))
      break;
    const char *name = file_string(&cache, entry.name), *path = file_string(&cache, entry.path);
    if (name && path && !entry.capabilities && strcmp(name, object->name) == 0)
      try_path(object, path);
  }
  return object->path != NULL;
}

static bool locate(struct object *object, const struct object *program, const char *loader) {
  const struct object *parent = object->needed_by;
  if (strchr(object->name, '/'))
    return try_path(object, expand_origin(object->name, parent));
  const char *run_path = elf_dynamic_string(&parent->file, DT_RUNPATH, 0);
  for (const struct object *owner = parent; owner && !run_path; owner = owner->needed_by)
    if (try_folders(object, elf_dynamic_string(&owner->file, DT_RPATH, 0), owner))
      return true;
  return try_folders(object, getenv("LD_LIBRARY_PATH"), program) ||
         try_folders(object, run_path, parent) || try_cache(object) ||
         try_folders(object, folder_of(loader, true), program) ||
         try_folders(object, arch_facts.system_folders, program);
}

static bool answers_to(const struct object *object, const char *name) {
  const char *soname = elf_dynamic_string(&object->file, DT_SONAME, 0);
  return strcmp(object->name, name) == 0 || (soname && strcmp(soname, name) == 0);
}

static void add(struct object *list, const char *name, const struct object *needed_by,
                const char *loader) {
  /* musl's loader is its C library too. */
  if (strstr(basename((char *)loader), "ld-musl") && is_one_of(name, "libc.so libc.musl-*"))
    return;
  struct object *last = list;
  for (struct object *object = list; object; object = object->next) {
    if (answers_to(object, name))
      return;
    last = object;
  }
  last->next = must_have(malloc(sizeof *last));
  *last->next = (struct object){.name = name, .needed_by = needed_by};
  locate(last->next, list, loader);
}

const struct object *objects_of(const struct program *program) {
  struct object *list = must_have(malloc(sizeof *list));
  *list = (struct object){.name = program->binary};
  if (!try_path(list, program->binary))
    return NULL;
  if (!program->loader)
    return list;
  add(list, program->loader, list, program->loader);
  for (const struct object *object = list; object; object = object->next) {
    const char *name;
    for (size_t i = 0; (name = elf_dynamic_string(&object->file, DT_NEEDED, i)); i++)
      add(list, name, object, program->loader);
  }
  return list;
}

size_t objects_count(const struct object *objects, object_test *is_wanted) {
  size_t count = 0;
  for (const struct object *object = objects; object; object = object->next)
    count += is_wanted(object);
  return count;
}

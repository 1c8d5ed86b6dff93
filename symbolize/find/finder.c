#include "symbolize/find/finder.h"

#include "common/array.h"
#include "common/paths.h"
#include "symbolize/find/digest.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <stdlib.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

// One search. Once a file is found, each further try does nothing, so a search reads as the list of
// its places.
struct search {
  struct finder *finder;
  struct build_id build_id;
  bool id_may_be_digest;
  bool (*accept)(const struct search *, const struct binary *, struct error *);
  uint32_t checksum;
  const struct split_request *split;
  bool stay_in_sysroot;
  struct found_file found;
  struct error refusal; // about the first candidate that was there but would not do
};

static bool check_build_id(const struct build_id *wanted, const struct binary *binary,
                           struct error *error) {
  if (!wanted->size || build_id_equal(wanted, &binary->build_id))
    return true;
  if (!binary->build_id.size)
    return error_set(error, ERROR_UNSUPPORTED, "is of another build (it has no build ID)");
  return error_set(error, ERROR_UNSUPPORTED, "is of another build (%s)",
                   build_id_format(&binary->build_id).text);
}

// Takes over the binary, which is NULL if opening it gave the error.
static void consider(struct search *search, struct found_file candidate, const char *path,
                     struct error *error) {
  if (candidate.binary && search->accept(search, candidate.binary, error)) {
    search->found = candidate;
    return;
  }
  binary_close(candidate.binary);
  if (error->kind != ERROR_ABSENT && search->refusal.kind == ERROR_NONE)
    error_record(&search->refusal, error->kind, "%s%s %s", candidate.root ?: "", path,
                 error->message);
}

static struct binary *open_in_root(const char *root, const char *path, struct error *error) {
  if (!root)
    return binary_open(path, error);
  AUTO_FREE char *resolved = path_in_root(root, path);
  if (resolved)
    return binary_open(resolved, error);
  path_explain_errno(error);
  return NULL;
}

// Frees the path, which may be NULL.
static void try_path(struct search *search, const char *root, char *path) {
  struct error error = {0};
  if (path && !search->found.binary)
    consider(search, (struct found_file){open_in_root(root, path, &error), root}, path, &error);
  free(path);
}

static void try_image(struct search *search, const struct sym_request *request) {
  struct error error = {0};
  void *copy = malloc(request->image_size);
  if (!copy)
    return;
  memcpy(copy, request->image, request->image_size);
  struct binary *binary = binary_open_image(request->path, copy, request->image_size, &error);
  consider(search, (struct found_file){binary, NULL}, request->path, &error);
}

// Frees the relative path, which may be NULL.
static void try_debug_dirs(struct search *search, char *relative) {
  const struct sym_options *options = &search->finder->options;
  if (!relative)
    return;
  for (size_t i = 0; i < options->debug_dir_count; i++)
    try_path(search, NULL, path_format("%s/%s", options->debug_dirs[i], relative));
  try_path(search, options->sysroot, path_format(SYSTEM_DEBUG_DIR "/%s", relative));
  if (options->sysroot && !search->stay_in_sysroot)
    try_path(search, NULL, path_format(SYSTEM_DEBUG_DIR "/%s", relative));
  free(relative);
}

static void try_build_id(struct search *search, const char *suffix) {
  struct build_id_text id = build_id_format(&search->build_id);
  if (search->build_id.size)
    try_debug_dirs(search, path_format(".build-id/%.2s/%s%s", id.text, id.text + 2, suffix));
}

static void try_any_name(struct search *search, bool needs_code) {
  struct finder *finder = search->finder;
  if (search->found.binary || !search->build_id.size)
    return;
  // GDB passes the system's directory along with the user's.
  for (size_t i = 0; !finder->cache->indexed && i < finder->options.debug_dir_count; i++)
    if (strcmp(finder->options.debug_dirs[i], SYSTEM_DEBUG_DIR) != 0)
      build_id_index_add(&finder->cache->index, finder->options.debug_dirs[i],
                         finder->options.warnings);
  finder->cache->indexed = true;
  ARRAY_FOR_EACH (file, finder->cache->index.files, finder->cache->index.count)
    if ((build_id_equal(&file->build_id, &search->build_id) ||
         (search->id_may_be_digest && digest_abbreviates(&search->build_id, &file->build_id))) &&
        !(needs_code && file->lacks_code))
      try_path(search, NULL, strdup(file->path));
}

static void try_download(struct search *search, enum download_kind kind) {
  struct finder *finder = search->finder;
  if (!search->found.binary)
    try_path(
        search, NULL,
        downloader_fetch(&finder->cache->downloader, kind, &search->build_id, &finder->options));
}

// A file's path within its root, without links; NULL for an image.
static char *real_path(struct found_file file) {
  if (!file.binary->mapped)
    return NULL;
  return path_resolve(file.root, file.binary->path + (file.root ? strlen(file.root) : 0));
}

static char *real_directory(struct found_file file) {
  AUTO_FREE char *path = real_path(file);
  const char *slash = path ? strrchr(path, '/') : NULL;
  return slash ? strndup(path, (size_t)(slash - path)) : NULL;
}

static void try_beside(struct search *search, struct found_file file, const char *subdirectory,
                       const char *name) {
  AUTO_FREE char *directory = search->found.binary ? NULL : real_directory(file);
  if (directory)
    try_path(search, file.root, path_format("%s/%s%s", directory, subdirectory, name));
}

// Programs and libraries.

static bool accept_program(const struct search *search, const struct binary *binary,
                           struct error *error) {
  if (binary->header.e_type != ET_EXEC && binary->header.e_type != ET_DYN)
    return error_set(error, ERROR_UNSUPPORTED, "is %s, not a program or a shared library",
                     binary->header.e_type == ET_CORE ? "a core file" : "an object file");
  return (search->id_may_be_digest && digest_matches(&search->build_id, binary)) ||
         check_build_id(&search->build_id, binary, error);
}

// Crashpad names a library by its soname alone.
static void try_library_folders(struct search *search, const struct sym_request *request) {
  static const char *const folders[] = {"/lib/x86_64-linux-gnu",
                                        "/lib/aarch64-linux-gnu",
                                        "/usr/lib/x86_64-linux-gnu",
                                        "/usr/lib/aarch64-linux-gnu",
                                        "/lib64",
                                        "/usr/lib64",
                                        "/lib",
                                        "/usr/lib",
                                        "/usr/local/lib"};
  static const char *const beside[] = {".", "lib", "../lib"};
  const char *root = search->finder->options.sysroot;
  const char *slash = strrchr(request->neighbour, '/');
  for (size_t i = 0; slash && i < ARRAY_LENGTH(beside); i++)
    try_path(search, root,
             path_format("%.*s/%s/%s", (int)(slash - request->neighbour), request->neighbour,
                         beside[i], request->path));
  ARRAY_FOR_EACH (folder, folders, ARRAY_LENGTH(folders))
    try_path(search, root, path_format("%s/%s", *folder, request->path));
}

// Places where only a build ID can tell that a file is the right one.
static void try_program_elsewhere(struct search *search, const struct sym_request *request) {
  AUTO_FREE char *path = path_without_deleted(request->path);
  if (!path)
    return;
  if (strcmp(path, request->path) != 0)
    try_path(search, search->finder->options.sysroot, strdup(path));
  try_build_id(search, "");
  try_debug_dirs(search, strdup(basename(path)));
  try_any_name(search, true);
  if (!request->names_only)
    try_download(search, DOWNLOAD_EXECUTABLE);
  try_build_id(search, ".debug");
  try_debug_dirs(search, path_format("%s.debug", basename(path)));
  try_any_name(search, false);
  try_download(search, DOWNLOAD_DEBUG_FILE);
  if (request->names_only)
    try_download(search, DOWNLOAD_EXECUTABLE);
}

static void warn_of_program(const struct search *search, const struct sym_request *request) {
  const struct sym_options *options = &search->finder->options;
  struct error cause = search->refusal;
  if (cause.kind == ERROR_NONE)
    error_record(&cause, ERROR_ABSENT, "it is missing%s%s", options->sysroot ? " from " : "",
                 options->sysroot ?: "");
  const char *loss = search->found.binary ? "only debug information" : "no names";
  if (request->build_id.size)
    warnings_add(
        options->warnings,
        "%s for %s: %s; supply the file with build ID %s through %s, %s or DEBUGINFOD_URLS", loss,
        request->path, cause.message, build_id_format(&request->build_id).text,
        options->remedies->sysroot, options->remedies->debug_dir);
  else
    warnings_add(options->warnings,
                 "%s for %s: %s, and its build ID is unknown; supply the file through %s", loss,
                 request->path, cause.message, options->remedies->sysroot);
}

struct found_file finder_find_program(struct finder *finder, const struct sym_request *request) {
  struct search search = {
      .finder = finder,
      .build_id = request->build_id,
      .id_may_be_digest = request->id_may_be_digest,
      .accept = accept_program,
      .stay_in_sysroot = true,
  };
  if (request->image)
    try_image(&search, request);
  if (request->local_path)
    try_path(&search, NULL, strdup(request->local_path));
  bool local_refused = search.refusal.kind != ERROR_NONE && search.refusal.kind != ERROR_SYSTEM;
  if (!request->image)
    try_path(&search, finder->options.sysroot, strdup(request->path));
  if (request->neighbour && !strchr(request->path, '/'))
    try_library_folders(&search, request);
  if (!search.found.binary && request->build_id.size)
    try_program_elsewhere(&search, request);

  const struct binary *binary = search.found.binary;
  if (!binary || (!request->names_only && binary_lacks_code(binary)))
    warn_of_program(&search, request);
  else if (local_refused)
    warnings_add(finder->options.warnings, "%s; using %s instead", search.refusal.message,
                 binary->path);
  return search.found;
}

struct found_file finder_open_program(struct finder *finder, const char *path,
                                      struct error *error) {
  struct search search = {.finder = finder, .accept = accept_program};
  if (finder->options.sysroot && path[0] == '/')
    try_path(&search, finder->options.sysroot, strdup(path));
  if (search.refusal.kind == ERROR_NONE)
    try_path(&search, NULL, strdup(path));
  *error = search.refusal;
  if (!search.found.binary && error->kind == ERROR_NONE)
    error_record(error, ERROR_ABSENT, "%s is missing", path);
  return search.found;
}

// Separate debug files.

static bool accept_debug_file(const struct search *search, const struct binary *binary,
                              struct error *error) {
  // A debug link often has the name of the program itself, which is no cause for a warning.
  if (!binary_has_dwarf(binary) && !binary_lacks_code(binary))
    return error_set(error, ERROR_ABSENT, "has no debug information");
  if (search->build_id.size)
    return check_build_id(&search->build_id, binary, error);
  return libdeflate_crc32(0, binary->contents.bytes, binary->contents.size) == search->checksum ||
         error_set(error, ERROR_UNSUPPORTED, "is of another build (its checksum differs)");
}

static void try_debug_link(struct search *search, struct found_file program, const char *name) {
  try_beside(search, program, "", name);
  try_beside(search, program, ".debug/", name);
  AUTO_FREE char *directory = search->found.binary ? NULL : real_directory(program);
  if (directory)
    try_debug_dirs(search, path_format("%s/%s", directory + (directory[0] == '/'), name));
  try_debug_dirs(search, strdup(name));
}

struct found_file finder_find_debug_file(struct finder *finder, struct found_file program) {
  const struct binary *binary = program.binary;
  struct search search = {
      .finder = finder, .build_id = binary->build_id, .accept = accept_debug_file};
  try_build_id(&search, ".debug");
  const char *link = dwelf_elf_gnu_debuglink(binary->elf, &search.checksum);
  if (link)
    try_debug_link(&search, program, link);
  if (binary->build_id.size) {
    try_debug_dirs(&search, path_format("%s.debug", basename(binary->path)));
    try_debug_dirs(&search, strdup(basename(binary->path)));
  }
  try_any_name(&search, false);
  try_download(&search, DOWNLOAD_DEBUG_FILE);
  if (!search.found.binary && search.refusal.kind != ERROR_NONE)
    warnings_add(finder->options.warnings,
                 "no debug information for %s: %s; supply the debug file%s%s through %s",
                 binary->path, search.refusal.message,
                 binary->build_id.size ? " with build ID " : "",
                 build_id_format(&binary->build_id).text, finder->options.remedies->debug_dir);
  return search.found;
}

// dwz's supplementary files.

// DWARF 5's .debug_sup: in a debug file the supplement's name and ID, in the supplement its own ID.
static const char *read_debug_sup(const struct binary *binary, struct build_id *id) {
  struct span section = binary_section(binary, ".debug_sup");
  span_take(&section, 3); // the version, and which of the two this is
  const char *name = span_string(&section);
  uint64_t size = span_uleb128(&section);
  struct span bytes = span_take(&section, size);
  *id = build_id_from(bytes.bytes, bytes.size);
  return name;
}

static const char *read_supplement_link(const struct binary *binary, struct build_id *id) {
  struct span section = binary_section(binary, ".gnu_debugaltlink");
  const char *name = span_string(&section);
  *id = build_id_from(section.bytes, section.size);
  return name ? name : read_debug_sup(binary, id);
}

static bool accept_supplement(const struct search *search, const struct binary *binary,
                              struct error *error) {
  struct build_id id;
  read_debug_sup(binary, &id);
  return build_id_equal(&search->build_id, &id) || check_build_id(&search->build_id, binary, error);
}

struct found_file finder_find_supplement(struct finder *finder, struct found_file debug_file) {
  struct search search = {.finder = finder, .accept = accept_supplement};
  const char *name = read_supplement_link(debug_file.binary, &search.build_id);
  if (!name || !search.build_id.size)
    return search.found;
  if (name[0] == '/')
    try_path(&search, finder->options.sysroot, strdup(name));
  else
    try_beside(&search, debug_file, "", name);
  try_build_id(&search, ".debug");
  const char *below_debug_dir = strstr(name, ".dwz/");
  if (below_debug_dir)
    try_debug_dirs(&search, strdup(below_debug_dir));
  try_beside(&search, debug_file, "", basename(name));
  try_debug_dirs(&search, strdup(basename(name)));
  try_any_name(&search, false);
  try_download(&search, DOWNLOAD_DEBUG_FILE);
  if (!search.found.binary)
    warnings_add(finder->options.warnings,
                 "some names are missing from %s, which shares them through dwz with %s: %s; "
                 "supply the file with build ID %s through %s",
                 debug_file.binary->path, name,
                 search.refusal.kind != ERROR_NONE ? search.refusal.message : "that is missing",
                 build_id_format(&search.build_id).text, finder->options.remedies->debug_dir);
  return search.found;
}

// Split DWARF.

static bool accept_split(const struct search *search, const struct binary *binary,
                         struct error *error) {
  return search->split->accept(search->split->context, binary) ||
         error_set(error, ERROR_UNSUPPORTED, "is of another build, or corrupt");
}

struct found_file finder_find_split_unit(struct finder *finder,
                                         const struct split_request *request) {
  struct search search = {.finder = finder, .accept = accept_split, .split = request};
  const char *name = request->name;
  AUTO_FREE char *built = name[0] == '/' || !request->directory
                              ? strdup(name)
                              : path_format("%s/%s", request->directory, name);
  if (!built)
    return search.found;
  if (finder->options.sysroot)
    try_path(&search, finder->options.sysroot, strdup(built));
  try_path(&search, NULL, strdup(built));
  try_beside(&search, request->debug_file, "", name);
  try_beside(&search, request->debug_file, "", basename(name));
  try_beside(&search, request->program, "", basename(name));
  try_debug_dirs(&search, strdup(name));
  try_debug_dirs(&search, strdup(basename(name)));
  if (!search.found.binary)
    warnings_add(finder->options.warnings,
                 "no inlined calls for part of %s: %s%s; put that file, or a .dwp file, beside the "
                 "program, or supply it through %s",
                 request->program.binary->path,
                 search.refusal.kind != ERROR_NONE ? search.refusal.message : built,
                 search.refusal.kind != ERROR_NONE ? "" : " is missing",
                 finder->options.remedies->debug_dir);
  return search.found;
}

struct found_file finder_find_package(struct finder *finder, const struct split_request *request) {
  struct search search = {.finder = finder, .accept = accept_split, .split = request};
  AUTO_FREE char *program = real_path(request->program);
  AUTO_FREE char *name = program ? path_format("%s.dwp", basename(program)) : NULL;
  if (name) {
    try_beside(&search, request->program, "", name);
    try_beside(&search, request->debug_file, "", name);
    try_debug_dirs(&search, path_format("%s.dwp", program + 1));
    try_debug_dirs(&search, strdup(name));
  }
  return search.found;
}

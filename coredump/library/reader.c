#include "coredump/library/reader.h"

#include "common/array.h"
#include "coredump/library/boundary.h"
#include "coredump/target/proc_files.h"
#include "coredump/target/proc_paths.h"

#include <stdlib.h>

enum {
  MAX_KEPT_FILES = 256
};

// Copies a string, or NULL, into the reader. False if memory runs out.
static bool keep(struct shstk_reader *reader, const char **copy, const char *text) {
  *copy = text;
  return pool_keep(&reader->strings, copy);
}

// The same for a list of strings.
static bool keep_all(struct shstk_reader *reader, const char *const **copy,
                     const char *const *texts, size_t count) {
  const char **list = pool_zeroed(&reader->strings, count, sizeof *list);
  *copy = list;
  for (size_t i = 0; i < count; i++)
    if (!list || !keep(reader, &list[i], texts[i]))
      return false;
  return true;
}

static bool keep_options(struct shstk_reader *reader, const struct shstk_reader_options *given) {
  const char *const *dirs;
  reader->ignored.count = given->ignore_count;
  if (!keep_all(reader, &dirs, given->debug_dirs, given->debug_dir_count) ||
      !keep_all(reader, &reader->ignored.patterns, given->ignore, given->ignore_count))
    return false;
  struct remedies *remedies = &reader->remedies;
  reader->options = (struct sym_options){.debug_dirs = dirs,
                                         .debug_dir_count = given->debug_dir_count,
                                         .remedies = remedies,
                                         .consent = {given->may_download, given->context}};
  return keep(reader, &reader->options.sysroot,
              given->sysroot && *given->sysroot ? given->sysroot : NULL) &&
         keep(reader, &remedies->sysroot, given->sysroot_remedy ?: "the option sysroot") &&
         keep(reader, &remedies->debug_dir, given->debug_dir_remedy ?: "the option debug_dirs") &&
         keep(reader, &remedies->one_thread,
              given->one_thread_remedy ?: "choose one thread with the option thread") &&
         keep(reader, &remedies->all_threads,
              given->all_threads_remedy ?: "leave the option thread out to see them all");
}

struct shstk_reader *shstk_reader_open(const struct shstk_reader_options *options,
                                       struct shstk_error *public_error) {
  struct error error;
  struct shstk_reader_options given;
  struct shstk_reader *reader =
      SIZED_TAKE(&given, options, &error) ? allocate_zeroed(sizeof *reader, &error) : NULL;
  if (reader)
    reader->holders = 1;
  if (reader && (keep_options(reader, &given) || error_no_memory(&error)))
    return reader;
  shstk_reader_close(reader);
  error_publish(&error, public_error);
  return NULL;
}

void shstk_reader_close(struct shstk_reader *reader) {
  if (!reader || --reader->holders)
    return;
  ARRAY_FOR_EACH (root, reader->roots, reader->root_count)
    symbolizer_close(root->symbolizer);
  free(reader->roots);
  warnings_free(&reader->last_warnings);
  pool_free(&reader->strings);
  free(reader);
}

const char *shstk_reader_warning(const struct shstk_reader *reader, size_t index) {
  return index < reader->last_warnings.count ? reader->last_warnings.messages[index] : NULL;
}

// Files are closed only while no snapshot can be using one: that is, while the reader's only
// holders are the caller and the snapshot that is being opened.
static void forget_files_if_many(struct shstk_reader *reader) {
  size_t count = 0;
  ARRAY_FOR_EACH (root, reader->roots, reader->root_count)
    count += symbolizer_file_count(root->symbolizer);
  while (count > MAX_KEPT_FILES && reader->holders <= 2 && reader->root_count)
    symbolizer_close(reader->roots[--reader->root_count].symbolizer);
}

struct symbolizer *reader_symbolizer(struct shstk_reader *reader, pid_t tid, struct error *error) {
  struct sym_options options = reader->options;
  struct proc_status status;
  struct proc_root path;
  pid_t pid = 0;
  if (tid && !options.sysroot && proc_read_status(tid, &status) &&
      proc_find_root(status.process, &path)) {
    pid = status.process;
    options.sysroot = path.text;
  }
  forget_files_if_many(reader);
  ARRAY_FOR_EACH (root, reader->roots, reader->root_count)
    if (root->pid == pid)
      return root->symbolizer;

  struct symbolizer *symbolizer = symbolizer_open(&options, error);
  if (symbolizer && ARRAY_PUSH(reader->roots, reader->root_count, (struct root){pid, symbolizer}))
    return symbolizer;
  symbolizer_close(symbolizer);
  (void)error_no_memory(error);
  return NULL;
}

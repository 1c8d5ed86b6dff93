#include "common/array.h"
#include "common/paths.h"
#include "symbolize/sym_file.h"

#include <stdlib.h>

// The answer to a request, kept so that asking again costs nothing.
struct answer {
  const char *path;       // NULL if the answer is not to be given again
  const char *local_path; // "" if there was none
  struct build_id build_id;
  struct sym_file *file; // or NULL
  struct finder finder;
  struct warnings warnings; // all that has been said of the file
  struct answer *older;
};

struct symbolizer {
  struct sym_options options;
  struct finder_cache finder_cache;
  struct answer *newest_answer;
  size_t answer_count;
  struct pool pool;
};

static bool copy_options(struct symbolizer *symbolizer, const struct sym_options *options) {
  static const struct remedies command_line = {.sysroot = "--sysroot", .debug_dir = "--debug-dir"};
  struct pool *pool = &symbolizer->pool;
  const char **dirs = pool_zeroed(pool, options->debug_dir_count, sizeof *dirs);
  for (size_t i = 0; dirs && i < options->debug_dir_count; i++)
    if (!(dirs[i] = pool_format(pool, "%s", options->debug_dirs[i])))
      return false;
  size_t root_length = options->sysroot ? strlen(options->sysroot) : 0;
  while (root_length && options->sysroot[root_length - 1] == '/')
    root_length--;
  symbolizer->options = (struct sym_options){
      .sysroot = root_length ? pool_string(pool, options->sysroot, root_length) : NULL,
      .debug_dirs = dirs,
      .debug_dir_count = options->debug_dir_count,
      .warnings = options->warnings,
      .remedies = options->remedies ?: &command_line,
      .consent = options->consent,
  };
  return dirs && (!root_length || symbolizer->options.sysroot);
}

struct symbolizer *symbolizer_open(const struct sym_options *options, struct error *error) {
  struct symbolizer *symbolizer = calloc(1, sizeof *symbolizer);
  if (symbolizer && copy_options(symbolizer, options))
    return symbolizer;
  symbolizer_close(symbolizer);
  (void)error_no_memory(error);
  return NULL;
}

void symbolizer_close(struct symbolizer *symbolizer) {
  if (!symbolizer)
    return;
  for (struct answer *answer = symbolizer->newest_answer; answer; answer = answer->older) {
    sym_file_destroy(answer->file);
    warnings_free(&answer->warnings);
  }
  downloader_close(&symbolizer->finder_cache.downloader);
  build_id_index_free(&symbolizer->finder_cache.index);
  pool_free(&symbolizer->pool);
  free(symbolizer);
}

void symbolizer_set_warnings(struct symbolizer *symbolizer, struct warnings *warnings) {
  symbolizer->options.warnings = warnings;
}

const struct remedies *symbolizer_remedies(const struct symbolizer *symbolizer) {
  return symbolizer->options.remedies;
}

const char *symbolizer_sysroot(const struct symbolizer *symbolizer) {
  return symbolizer->options.sysroot;
}

int symbolizer_open_source(struct symbolizer *symbolizer, const char *path) {
  const char *root = symbolizer->options.sysroot;
  AUTO_FREE char *in_root = root ? path_in_root(root, path) : NULL;
  struct error error;
  return path_open_regular(in_root ?: path, &error);
}

size_t symbolizer_file_count(const struct symbolizer *symbolizer) {
  return symbolizer->answer_count;
}

static bool is_stale(const struct sym_file *file) {
  return file &&
         (binary_is_stale(file->program.binary) || binary_is_stale(file->debug_file.binary));
}

// The latest answer to this request, unless its files have changed under a long-running caller.
static const struct answer *find_answer(const struct symbolizer *symbolizer,
                                        const struct sym_request *request) {
  for (const struct answer *answer = symbolizer->newest_answer; answer; answer = answer->older) {
    if (answer->path && build_id_equal(&answer->build_id, &request->build_id) &&
        strcmp(answer->path, request->path) == 0 &&
        strcmp(answer->local_path, request->local_path ?: "") == 0)
      return is_stale(answer->file) ? NULL : answer;
  }
  return NULL;
}

static struct answer *add_answer(struct symbolizer *symbolizer) {
  struct answer *answer = pool_zeroed(&symbolizer->pool, 1, sizeof *answer);
  if (!answer)
    return NULL;
  answer->warnings.echo = &symbolizer->options.warnings;
  answer->finder = (struct finder){symbolizer->options, &symbolizer->finder_cache};
  answer->finder.options.warnings = &answer->warnings;
  answer->older = symbolizer->newest_answer;
  symbolizer->newest_answer = answer;
  symbolizer->answer_count++;
  return answer;
}

struct sym_file *sym_file_open(struct symbolizer *symbolizer, const struct sym_request *request) {
  bool identified = !request->image || request->build_id.size;
  const struct answer *known = identified ? find_answer(symbolizer, request) : NULL;
  if (known && symbolizer->options.warnings)
    warnings_add_all(symbolizer->options.warnings, &known->warnings);
  if (known)
    return known->file;
  struct answer *answer = add_answer(symbolizer);
  if (!answer)
    return NULL;
  struct finder *finder = &answer->finder;
  answer->file = sym_file_create(finder, finder_find_program(finder, request));
  answer->build_id = request->build_id;
  answer->local_path = pool_format(&symbolizer->pool, "%s", request->local_path ?: "");
  if (identified && answer->local_path)
    answer->path = pool_format(&symbolizer->pool, "%s", request->path);
  return answer->file;
}

struct sym_file *sym_file_open_path(struct symbolizer *symbolizer, const char *path,
                                    struct error *error) {
  struct answer *answer = add_answer(symbolizer);
  struct found_file program = {0};
  if (answer) {
    program = finder_open_program(&answer->finder, path, error);
    answer->file = sym_file_create(&answer->finder, program);
  }
  if (!answer || (program.binary && !answer->file))
    error_record(error, ERROR_SYSTEM, "out of memory");
  return answer ? answer->file : NULL;
}

#include "symbolize/base/array.h"
#include "symbolize/base/paths.h"
#include "symbolize/sym_file.h"

#include <stdlib.h>

// The answer to a request, kept so that asking again costs nothing.
struct answer {
  const char *path;       // NULL if the answer is not to be given again
  const char *local_path; // "" if there was none
  struct build_id build_id;
  struct sym_file *file; // or NULL
};

struct symbolizer {
  struct finder finder;
  struct warnings unheard; // stands in if the caller wants none
  struct answer *answers;
  size_t answer_count;
  struct pool pool;
};

static bool copy_options(struct symbolizer *symbolizer, const struct sym_options *options) {
  struct pool *pool = &symbolizer->pool;
  const char **dirs = pool_zeroed(pool, options->debug_dir_count, sizeof *dirs);
  for (size_t i = 0; dirs && i < options->debug_dir_count; i++)
    if (!(dirs[i] = pool_format(pool, "%s", options->debug_dirs[i])))
      return false;
  size_t root_length = options->sysroot ? strlen(options->sysroot) : 0;
  while (root_length && options->sysroot[root_length - 1] == '/')
    root_length--;
  symbolizer->finder.options = (struct sym_options){
      .sysroot = root_length ? pool_string(pool, options->sysroot, root_length) : NULL,
      .debug_dirs = dirs,
      .debug_dir_count = options->debug_dir_count,
      .warnings = options->warnings ?: &symbolizer->unheard,
      .remedies = options->remedies ?: &command_line_remedies,
  };
  return dirs && (!root_length || symbolizer->finder.options.sysroot);
}

struct symbolizer *symbolizer_open(const struct sym_options *options, struct error *error) {
  struct symbolizer *symbolizer = calloc(1, sizeof *symbolizer);
  if (symbolizer && copy_options(symbolizer, options))
    return symbolizer;
  symbolizer_close(symbolizer);
  error_record(error, ERROR_SYSTEM, "out of memory");
  return NULL;
}

void symbolizer_close(struct symbolizer *symbolizer) {
  if (!symbolizer)
    return;
  for (size_t i = 0; i < symbolizer->answer_count; i++)
    sym_file_destroy(symbolizer->answers[i].file);
  free(symbolizer->answers);
  downloader_close(&symbolizer->finder.downloader);
  build_id_index_free(&symbolizer->finder.index);
  warnings_free(&symbolizer->unheard);
  pool_free(&symbolizer->pool);
  free(symbolizer);
}

const struct remedies *symbolizer_remedies(const struct symbolizer *symbolizer) {
  return symbolizer->finder.options.remedies;
}

int symbolizer_open_source(struct symbolizer *symbolizer, const char *path) {
  const char *root = symbolizer->finder.options.sysroot;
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
  for (size_t i = symbolizer->answer_count; i-- > 0;) {
    const struct answer *answer = &symbolizer->answers[i];
    if (answer->path && build_id_equal(&answer->build_id, &request->build_id) &&
        strcmp(answer->path, request->path) == 0 &&
        strcmp(answer->local_path, request->local_path ?: "") == 0)
      return is_stale(answer->file) ? NULL : answer;
  }
  return NULL;
}

struct sym_file *sym_file_open(struct symbolizer *symbolizer, const struct sym_request *request) {
  bool identified = !request->image || request->build_id.size;
  const struct answer *known = identified ? find_answer(symbolizer, request) : NULL;
  if (known)
    return known->file;
  struct answer *answer = ARRAY_APPEND(symbolizer->answers, symbolizer->answer_count);
  if (!answer)
    return NULL;
  struct finder *finder = &symbolizer->finder;
  answer->file = sym_file_create(finder, finder_find_program(finder, request));
  answer->build_id = request->build_id;
  answer->local_path = pool_format(&symbolizer->pool, "%s", request->local_path ?: "");
  if (identified && answer->local_path)
    answer->path = pool_format(&symbolizer->pool, "%s", request->path);
  return answer->file;
}

struct sym_file *sym_file_open_path(struct symbolizer *symbolizer, const char *path,
                                    struct error *error) {
  struct answer *answer = ARRAY_APPEND(symbolizer->answers, symbolizer->answer_count);
  struct found_file program = {0};
  if (answer) {
    program = finder_open_program(&symbolizer->finder, path, error);
    answer->file = sym_file_create(&symbolizer->finder, program);
  }
  if (!answer || (program.binary && !answer->file))
    error_record(error, ERROR_SYSTEM, "out of memory");
  return answer ? answer->file : NULL;
}

// Reads the input as saved maps, then filters it as a log. The sysroot is no directory, so that no
// path in the input leads to a file.
#include "common/text.h"
#include "symbolize/cli/log_filter.h"
#include "symbolize/cli/saved_maps.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition) {
  if (!condition)
    abort();
}

static void check_warning(const char *message) {
  char *escaped = NULL;
  size_t size;
  FILE *out = open_memstream(&escaped, &size);
  text_write_escaped(out, message);
  fclose(out);
  require(!strchr(escaped, '\033'));
  free(escaped);
}

// Returns whether the maps or the markup gave any cause to change the log.
static bool filter_file(int descriptor, struct text log, struct printer *printer,
                        struct warnings *warnings) {
  static struct line_reader reader;
  struct log_filter filter = {
      .printer = printer,
      .resolver.options = {.sysroot = "/dev/null", .warnings = warnings},
      .hide_modules = text_length(log) % 2,
  };
  struct error error;
  require(lseek(descriptor, 0, SEEK_SET) == 0);
  saved_maps_read(&filter.saved_maps, descriptor, false, &error);
  bool may_change = filter.saved_maps.mapping_count || text_find(log, "{{{");
  require(lseek(descriptor, 0, SEEK_SET) == 0);
  memset(&reader, 0, offsetof(struct line_reader, buffer));
  reader.descriptor = descriptor;
  log_filter_run(&filter, &reader);
  log_filter_close(&filter);
  return may_change;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  unsetenv("DEBUGINFOD_URLS");
  int descriptor = memfd_create("log", 0);
  require(descriptor >= 0 && write(descriptor, data, size) == (ssize_t)size);
  char *output = NULL;
  size_t output_size = 0;
  struct warnings warnings = {0};
  struct printer printer = {
      .out = open_memstream(&output, &output_size),
      .warn = check_warning,
      .warnings = &warnings,
  };
  struct text log = {(const char *)data, (const char *)data + size};
  bool may_change = filter_file(descriptor, log, &printer, &warnings);
  fclose(printer.out);

  require(may_change || (output_size == size && memcmp(output, data, size) == 0));
  require(memchr(data, '\033', size) || !memchr(output, '\033', output_size));
  free(output);
  warnings_free(&warnings);
  close(descriptor);
  return 0;
}

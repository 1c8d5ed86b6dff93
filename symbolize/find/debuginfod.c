#include "symbolize/find/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The client is loaded on demand, as libdw does it: it brings in libcurl and many other libraries,
// which would slow every start. It stays loaded.
static bool load_client(struct downloader *downloader) {
  void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
  if (!library)
    return false;
  struct debuginfod_client *(*begin)(void) = dlsym(library, "debuginfod_begin");
  downloader->find[DOWNLOAD_EXECUTABLE] = dlsym(library, "debuginfod_find_executable");
  downloader->find[DOWNLOAD_DEBUG_FILE] = dlsym(library, "debuginfod_find_debuginfo");
  downloader->end = dlsym(library, "debuginfod_end");
  if (begin && downloader->find[DOWNLOAD_EXECUTABLE] && downloader->find[DOWNLOAD_DEBUG_FILE] &&
      downloader->end)
    downloader->client = begin(); // NULL from the stub that some builds of elfutils ship
  return downloader->client != NULL;
}

static bool has_servers(void) {
  const char *servers = getenv("DEBUGINFOD_URLS");
  return servers && servers[strspn(servers, " ")];
}

char *downloader_fetch(struct downloader *downloader, enum download_kind kind,
                       const struct build_id *build_id, const struct sym_options *options) {
  const struct download_consent *consent = &options->consent;
  struct warnings *warnings = options->warnings;
  if (!build_id->size || !has_servers() ||
      (consent->is_given && !consent->is_given(consent->context)))
    return NULL;
  if (!downloader->started && !load_client(downloader))
    warnings_add(warnings, "DEBUGINFOD_URLS is set, but libdebuginfod.so.1 is missing or only a "
                           "stub; install it (libdebuginfod1 on Debian)");
  downloader->started = true;
  if (!downloader->client)
    return NULL;
  char *path = NULL;
  int result =
      downloader->find[kind](downloader->client, build_id->bytes, (int)build_id->size, &path);
  if (result >= 0) {
    close(result);
    return path;
  }
  errno = -result;
  if (result != -ENOENT)
    warnings_add(warnings, "debuginfod failed (%m); check DEBUGINFOD_URLS, or empty it");
  if (result == -ETIME) // else every further file would wait as long again
    downloader_close(downloader);
  return NULL;
}

void downloader_close(struct downloader *downloader) {
  if (downloader->client)
    downloader->end(downloader->client);
  downloader->client = NULL;
}

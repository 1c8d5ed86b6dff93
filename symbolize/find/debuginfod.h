// Fetching files by build ID from the servers in DEBUGINFOD_URLS.
#ifndef SYMBOLIZE_FIND_DEBUGINFOD_H
#define SYMBOLIZE_FIND_DEBUGINFOD_H

#include "symbolize/find/request.h"

enum download_kind {
  DOWNLOAD_EXECUTABLE,
  DOWNLOAD_DEBUG_FILE,
};

// Starts out zeroed.
struct downloader {
  bool started;
  struct debuginfod_client *client; // NULL without the library, or after servers failed to answer
  int (*find[2])(struct debuginfod_client *, const unsigned char *id, int size, char **path);
  void (*end)(struct debuginfod_client *);
};

// The file's path in the client's cache, from malloc; or NULL.
char *downloader_fetch(struct downloader *downloader, enum download_kind kind,
                       const struct build_id *build_id, const struct sym_options *options);
void downloader_close(struct downloader *downloader);

#endif

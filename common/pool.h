// Memory that is handed out piece by piece and freed all at once.
#ifndef COMMON_POOL_H
#define COMMON_POOL_H

#include "common/error.h"

#include <stddef.h>

// Starts out zeroed.
struct pool {
  struct pool_block *blocks;
  char *next;
  size_t left;
};

// Each returns NULL if memory runs out.
void *pool_zeroed(struct pool *pool, size_t count, size_t size);
char *pool_string(struct pool *pool, const char *text, size_t length);
char *pool_format(struct pool *pool, const char *format, ...) PRINTF_LIKE(2);

// Replaces `*text`, unless it is NULL, by a copy in the pool. False if memory runs out.
bool pool_keep(struct pool *pool, const char **text);

void pool_free(struct pool *pool);

#endif

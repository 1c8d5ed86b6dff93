#include "common/pool.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  BLOCK_SIZE = 32 * 1024,
  ALIGNMENT = sizeof(uint64_t),
};

struct pool_block {
  struct pool_block *older;
  uint64_t contents[];
};

static void *add_block(struct pool *pool, size_t size) {
  struct pool_block *block = malloc(sizeof *block + size);
  if (!block)
    return NULL;
  block->older = pool->blocks;
  pool->blocks = block;
  return block->contents;
}

static void *take(struct pool *pool, size_t size) {
  if (size > PTRDIFF_MAX)
    return NULL;
  if (size > BLOCK_SIZE / 8)
    return add_block(pool, size);
  size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  if (size >= pool->left) {
    char *block = add_block(pool, BLOCK_SIZE);
    if (!block)
      return NULL;
    pool->next = block;
    pool->left = BLOCK_SIZE;
  }
  pool->left -= size;
  pool->next += size;
  return pool->next - size;
}

void *pool_zeroed(struct pool *pool, size_t count, size_t size) {
  size_t total;
  void *memory = __builtin_mul_overflow(count, size, &total) ? NULL : take(pool, total);
  return memory ? memset(memory, 0, total) : NULL;
}

char *pool_string(struct pool *pool, const char *text, size_t length) {
  char *copy = take(pool, length + 1);
  if (copy) {
    memcpy(copy, text, length);
    copy[length] = '\0';
  }
  return copy;
}

char *pool_format(struct pool *pool, const char *format, ...) {
  char *text = NULL;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  if (length < 0)
    return NULL;
  char *copy = pool_string(pool, text, (size_t)length);
  free(text);
  return copy;
}

bool pool_keep(struct pool *pool, const char **text) {
  return !*text || (*text = pool_string(pool, *text, strlen(*text)));
}

void pool_free(struct pool *pool) {
  while (pool->blocks) {
    struct pool_block *block = pool->blocks;
    pool->blocks = block->older;
    free(block);
  }
  *pool = (struct pool){0};
}

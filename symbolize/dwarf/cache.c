#include "symbolize/dwarf/cache.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct cache_entry {
  const void *key;
  const void *value;
};

// The key's entry, or the free one where it belongs.
static struct cache_entry *find_entry(const struct cache *cache, const void *key) {
  size_t index = (uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32;
  for (;; index++) {
    struct cache_entry *entry = &cache->entries[index & (cache->capacity - 1)];
    if (!entry->key || entry->key == key)
      return entry;
  }
}

static bool grow(struct cache *cache) {
  struct cache grown = {.count = cache->count};
  grown.capacity = cache->capacity ? cache->capacity * 2 : 64;
  grown.entries = calloc(grown.capacity, sizeof *grown.entries);
  if (!grown.entries)
    return false;
  for (size_t i = 0; i < cache->capacity; i++)
    if (cache->entries[i].key)
      *find_entry(&grown, cache->entries[i].key) = cache->entries[i];
  free(cache->entries);
  *cache = grown;
  return true;
}

const void *cache_get(const struct cache *cache, const void *key) {
  return cache->capacity ? find_entry(cache, key)->value : NULL;
}

void cache_put(struct cache *cache, const void *key, const void *value) {
  if (cache->count >= cache->capacity / 2 && !grow(cache))
    return;
  struct cache_entry *entry = find_entry(cache, key);
  cache->count += !entry->key;
  *entry = (struct cache_entry){key, value};
}

void cache_free(struct cache *cache) {
  free(cache->entries);
  *cache = (struct cache){0};
}

// A hash table from one pointer to another.
#ifndef SYMBOLIZE_DWARF_CACHE_H
#define SYMBOLIZE_DWARF_CACHE_H

#include <stddef.h>

// Starts out zeroed.
struct cache {
  struct cache_entry *entries;
  size_t count;
  size_t capacity; // zero or a power of two
};

// NULL if the key is not there.
const void *cache_get(const struct cache *cache, const void *key);

// The key must not be NULL. If memory runs out the pair is forgotten.
void cache_put(struct cache *cache, const void *key, const void *value);
void cache_free(struct cache *cache);

#endif

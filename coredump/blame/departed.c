#include "coredump/blame/departed.h"

enum {
  LARGEST_FRAME = 256 << 10
};

size_t departed_find(struct engine *engine, uint64_t cfa, struct site **sites, size_t room) {
  size_t count = 0;
  uint64_t word;
  for (uint64_t depth = FRAME_ALIGNMENT + WORD_BYTES;
       depth < LARGEST_FRAME && count < room &&
       target_read_return_address(engine->target, cfa - depth, &word);
       depth += WORD_BYTES) {
    if (!sites_could_return_to(&engine->sites, word) || !engine_spend(engine))
      continue;
    struct site *site = sites_get(&engine->sites, word, false);
    uint64_t size = site_frame_size(site);
    if (size && size < depth && size + site_callee_slot_depth(site) == depth)
      sites[count++] = site;
  }
  return count;
}

#include "runtime/lib/stacks/entries.h"

#include "runtime/lib/stacks/thread.h"

static bool all_entries(struct entries *entries) {
  uintptr_t shadow_sp = arch_shadow_sp();
  region_t region = shstk_self.region;
  if (shadow_sp && !region_holds(region, shadow_sp))
    region = shstk_region_discover(shadow_sp);
  *entries = (struct entries){(const uint64_t *)shadow_sp, (const uint64_t *)region_end(region)};
  return shadow_sp && region;
}

bool shstk_entries_above(uintptr_t pc, struct entries *entries) {
  if (!all_entries(entries))
    return false;
  while (entries->next < entries->end)
    if (*entries->next++ == pc)
      return true;
  return false;
}

bool shstk_entries_interrupted(struct entries *entries) {
  return all_entries(entries) && entries_leave_handler(entries);
}

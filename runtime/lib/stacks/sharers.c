/* The parent and its children all run this code on one struct. Only the parent, the `owner`,
 * changes the list, or decides that the children have ended. */
#include "runtime/lib/stacks/sharers.h"

#include <sched.h>

#include "runtime/lib/stacks/soft.h"

/* The list holds this while clone has not returned. */
#define UNBORN (-1)

/* A look takes a few system calls, which is then a small part of the time of those calls. */
#define CALLS_BETWEEN_LOOKS 1024

static bool is_owner(const struct sharers *sharers) {
  return sharers->owner > 0 && SYSCALL(SYS_gettid) == sharers->owner;
}

/* One that has executed another program counts until it has ended, and been waited for. */
static void drop_ended(struct sharers *sharers) {
  for (unsigned i = sharers->count; i-- > 0;)
    if (sharers->children[i] != UNBORN && SYSCALL(SYS_tkill, sharers->children[i], 0) == -ESRCH)
      sharers->children[i] = sharers->children[--sharers->count];
}

void shstk_sharers_expect(int flags) {
  struct sharers *sharers = &shstk_self.sharers;
  uint64_t mask = shstk_signals_block();
  if (!sharers->exist) {
    sharers->owner = (int32_t)SYSCALL(SYS_gettid);
    sharers->exist = true;
    signal_fence();
    shstk_soft_detach(current_context());
  }
  /* In another PID namespace, the child could have the owner's ID. */
  if (is_owner(sharers) && !(flags & CLONE_NEWPID))
    drop_ended(sharers);
  if (is_owner(sharers) && !(flags & CLONE_NEWPID) && sharers->count < MOST_KNOWN_SHARERS)
    sharers->children[sharers->count++] = UNBORN;
  else
    sharers->are_unknown = true;
  shstk_signals_restore(mask);
}

void shstk_sharers_add(int child) {
  struct sharers *sharers = &shstk_self.sharers;
  for (unsigned i = 0; !sharers->are_unknown && i < sharers->count; i++) {
    if (sharers->children[i] == UNBORN) {
      sharers->children[i] = child > 0 ? child : sharers->children[--sharers->count];
      return;
    }
  }
}

bool shstk_sharers_remain(void) {
  struct sharers *sharers = &shstk_self.sharers;
  if (!sharers->exist)
    return false;
  if (++sharers->calls % CALLS_BETWEEN_LOOKS != 0 || sharers->are_unknown || !is_owner(sharers))
    return true;
  uint64_t mask = shstk_signals_block();
  drop_ended(sharers);
  sharers->exist = sharers->count > 0 || sharers->are_unknown;
  shstk_signals_restore(mask);
  return sharers->exist;
}

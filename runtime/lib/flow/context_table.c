/* The contexts that have started and not finished, by their ordinary stacks.
 *
 * A program can abandon a context without a word. Its shadow stacks are recovered when the memory
 * of its ordinary stack is given to makecontext again.
 *
 * The table is a treap, linked through the contexts: in order of their stacks, and balanced by a
 * hash of their own addresses. Nothing here recurses, for it may run on a tiny stack. */
#include "runtime/lib/flow/flow.h"
#include "runtime/lib/stacks/soft.h"
#include "runtime/lib/sys/pool.h"

static struct lock lock;
static struct context *root;

/* Contexts are never unmapped, for old jmp_bufs and ucontexts point to them. */
static struct context *spare;

static uint64_t priority(const struct context *context) {
  uint64_t mixed = (uintptr_t)context * ODD_MIXER;
  return (mixed ^ mixed >> 32) * ODD_MIXER;
}

static bool comes_before(const struct context *context, uintptr_t low, uintptr_t high) {
  return context->low < low || (context->low == low && context->high < high);
}

/* Returns the last context that sorts before the stack [low, high), or with `after` the next one.
 */
static struct context *neighbour(uintptr_t low, uintptr_t high, bool after) {
  struct context *best = NULL;
  for (struct context *at = root; at;) {
    bool before = comes_before(at, low, high);
    if (before != after)
      best = at;
    at = at->children[before];
  }
  return best;
}

static void insert(struct context *context) {
  struct context **link = &root;
  while (*link && priority(*link) > priority(context))
    link = &(*link)->children[comes_before(*link, context->low, context->high)];
  /* The new context takes this place, and the subtree that was here is split between its sides. */
  struct context *rest = *link, **ends[] = {&context->children[0], &context->children[1]};
  *link = context;
  while (rest) {
    bool before = comes_before(rest, context->low, context->high);
    *ends[!before] = rest;
    ends[!before] = &rest->children[before];
    rest = rest->children[before];
  }
  *ends[0] = *ends[1] = NULL;
}

/* Returns false if it is not in the table. */
static bool unlink_context(const struct context *context) {
  struct context **link = &root;
  while (*link && *link != context)
    link = &(*link)->children[comes_before(*link, context->low, context->high)];
  if (!*link)
    return false;
  struct context *sides[] = {context->children[0], context->children[1]};
  while (sides[0] && sides[1]) {
    bool right = priority(sides[1]) > priority(sides[0]);
    *link = sides[right];
    link = &sides[right]->children[!right];
    sides[right] = *link;
  }
  *link = sides[0] ?: sides[1];
  return true;
}

static void discard(struct context *context) {
  if (!unlink_context(context))
    return;
  shstk_soft_stack_close(context->soft);
  shstk_region_unmap(context->region);
  *context = (struct context){.generation = context->generation + 1, .children = {spare}};
  spare = context;
}

static struct context *take_spare(void) {
  struct context *page = spare ? NULL : shstk_pool_take(PAGE_BYTES);
  for (size_t i = 0; page && i < PAGE_BYTES / sizeof *page; i++) {
    page[i] = (struct context){.children = {spare}};
    spare = &page[i];
  }
  struct context *context = spare;
  if (context)
    spare = context->children[0];
  return context;
}

/* A stack that lies wholly inside another may be a local array of a live context. */
static bool is_overwritten(const struct context *old, uintptr_t low, uintptr_t high) {
  bool holds_it = old->low < low && high < old->high;
  return !old->running && !holds_it && old->low < high && low < old->high;
}

static struct context *find_or_insert(uintptr_t low, uintptr_t high) {
  struct context *context = neighbour(low, high, true);
  if (context && context->low == low && context->high == high)
    return context;
  context = neighbour(low, 0, false);
  if (context && is_overwritten(context, low, high))
    discard(context);
  for (struct context *next = neighbour(low, 0, true); (context = next) && context->low < high;) {
    next = neighbour(context->low, context->high + 1, true);
    if (is_overwritten(context, low, high))
      discard(context);
  }
  context = take_spare();
  if (context) {
    context->low = low;
    context->high = high;
    insert(context);
  }
  return context;
}

struct context *shstk_context_open(uintptr_t low, uintptr_t high) {
  shstk_lock(&lock);
  struct context *context = find_or_insert(low, high);
  if (context) {
    context->generation++;
    context->soft_refused = false;
    shstk_soft_clear(context->soft);
  }
  shstk_unlock(&lock);
  return context;
}

void shstk_context_close(struct context *context) {
  shstk_lock(&lock);
  discard(context);
  shstk_unlock(&lock);
}

void shstk_contexts_forked(void) {
  /* Another thread was changing the table. Its contexts still work, but will not be freed. */
  if (lock.held) {
    root = spare = NULL;
    lock.held = false;
  }
}

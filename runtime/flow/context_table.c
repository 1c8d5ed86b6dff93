/* The contexts that have started and not finished, by their ordinary stacks.
 *
 * A program can abandon a context without a word. Its shadow stacks are recovered when the memory
 * of its ordinary stack is given to makecontext again. */
#include <string.h>

#include "runtime/flow/flow.h"
#include "runtime/soft/soft.h"

static struct lock lock;
static struct context **table; /* in order of `low` */
static size_t count, capacity;

/* Contexts are never unmapped, for old jmp_bufs and ucontexts point to them. */
static struct context *spare;

static size_t first_at_or_above(uintptr_t low) {
  size_t begin = 0;
  for (size_t end = count; begin < end;) {
    size_t middle = begin + (end - begin) / 2;
    if (table[middle]->low < low)
      begin = middle + 1;
    else
      end = middle;
  }
  return begin;
}

static void remove_at(size_t index) {
  struct context *context = table[index];
  memmove(&table[index], &table[index + 1], (--count - index) * sizeof(void *));
  shstk_soft_stack_close(context->soft);
  shstk_region_unmap(context->region);
  *context = (struct context){.generation = context->generation + 1, .next_free = spare};
  spare = context;
}

static bool make_room(void) {
  if (!spare) {
    struct context *page = shstk_map(PAGE_BYTES);
    if (!page)
      return false;
    for (size_t i = 1; i < PAGE_BYTES / sizeof *page; i++)
      page[i - 1].next_free = &page[i];
    spare = page;
  }
  if (count < capacity)
    return true;
  size_t size = capacity ? 2 * capacity * sizeof(void *) : PAGE_BYTES;
  struct context **larger = shstk_map(size);
  if (!larger)
    return false;
  if (table) {
    memcpy(larger, table, count * sizeof(void *));
    shstk_unmap(table, capacity * sizeof(void *));
  }
  table = larger;
  capacity = size / sizeof(void *);
  return true;
}

/* A stack that lies wholly inside another may be a local array of a live context. */
static bool is_overwritten(const struct context *old, uintptr_t low, uintptr_t high) {
  bool holds_it = old->low < low && high < old->high;
  return !old->running && !holds_it && old->low < high && low < old->high;
}

static struct context *find_or_insert(uintptr_t low, uintptr_t high) {
  size_t index = first_at_or_above(low);
  for (size_t i = index; i < count && table[i]->low == low; i++)
    if (table[i]->high == high)
      return table[i];
  if (index > 0 && is_overwritten(table[index - 1], low, high))
    remove_at(--index);
  for (size_t i = index; i < count && table[i]->low < high;) {
    if (is_overwritten(table[i], low, high))
      remove_at(i);
    else
      i++;
  }
  if (!make_room())
    return NULL;
  struct context *context = spare;
  spare = context->next_free;
  context->low = low;
  context->high = high;
  memmove(&table[index + 1], &table[index], (count++ - index) * sizeof(void *));
  table[index] = context;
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
  for (size_t i = first_at_or_above(context->low); i < count; i++) {
    if (table[i] == context) {
      remove_at(i);
      break;
    }
  }
  shstk_unlock(&lock);
}

void shstk_contexts_forked(void) {
  /* Another thread was changing the table. Its contexts still work, but will not be freed. */
  if (lock.held) {
    table = NULL;
    spare = NULL;
    count = capacity = 0;
    lock.held = false;
  }
}

#include "coredump/blame/byte_source.h"

#include "common/array.h"
#include "coredump/blame/pattern.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  SEARCH_BYTES = 32 << 20, // over all threads, which takes some tens of milliseconds
  CHUNK_BYTES = 64 << 10,
  SIDE_BYTES = 32 << 10,    // that are compared, on either side of the buffer's end
  UNNAMED_BYTES = 256,      // below the damage, that stand in for a buffer if none is suspected
  STACK_MARGIN = 256 << 10, // below a stack pointer, that may be stack where its start is unknown
  ANCHOR_BYTES = 16,
  MAX_HITS = 256,
  // What a match must have. A few bytes recur by chance, and a buffer's own bytes by design.
  LEAST_MATCH = 32,
  LEAST_TELLING_BYTES = 16,
  LEAST_PAST_END = 8,
  AMPLE_PAST_END = 64, // a long overrun needs a quarter of itself matched, up to this
};

struct search {
  struct engine *engine;
  struct range span; // of the stack: the buffer and the overwritten range
  size_t buffer_size;
  uint8_t *bytes;    // of the span
  size_t anchors[4]; // offsets in it of the pieces that are sought
  size_t anchor_count;
  struct range *stacks;
  size_t stack_count;
  size_t hits;
  struct range best;
};

// Zeros and ones lie everywhere.
static size_t count_telling(const uint8_t *bytes, size_t size) {
  size_t count = 0;
  for (size_t i = 0; i < size; i++)
    count += bytes[i] && bytes[i] != UINT8_MAX;
  return count;
}

// The program may have written over parts of the span since, so several pieces are tried.
static void choose_anchors(struct search *search) {
  size_t last = range_size(search->span) - ANCHOR_BYTES, end = search->buffer_size;
  const size_t offsets[] = {0, end - MIN(end, ANCHOR_BYTES), MIN(end + WORD_BYTES, last), last};
  ARRAY_FOR_EACH (offset, offsets, ARRAY_LENGTH(offsets))
    if (count_telling(search->bytes + *offset, ANCHOR_BYTES) >= ANCHOR_BYTES / sizeof(uint32_t))
      search->anchors[search->anchor_count++] = *offset;
}

static void list_stacks(struct search *search, const struct trace *trace) {
  struct target *target = search->engine->target;
  ARRAY_FOR_EACH (thread, target->threads, target->thread_count) {
    struct range stack = target_stack_range(target, thread);
    uint64_t pointer = thread->registers.value[REGISTER_SP];
    search->engine->out_of_memory |= !ARRAY_PUSH(search->stacks, search->stack_count, stack);
    if (thread != trace->thread || range_holds(stack, search->span.start))
      continue;
    // This is a fiber. Only dead frames lie below it for certain, and they end where zeros begin.
    struct range used = {align_down(MIN(pointer, search->span.start), SMALLEST_PAGE),
                         MAX(search->span.end, trace_last_frame(trace)->cfa)};
    while (search->span.start - used.start < STACK_MARGIN &&
           target_is_zero(target, (struct range){used.start, used.start + SMALLEST_PAGE}) ==
               ANSWER_NO)
      used.start -= SMALLEST_PAGE;
    search->engine->out_of_memory |= !ARRAY_PUSH(search->stacks, search->stack_count, used);
  }
}

static bool lies_in_stack(const struct search *search, struct range range) {
  ARRAY_FOR_EACH (stack, search->stacks, search->stack_count)
    if (range_holds(*stack, range.start) && range.end <= stack->end)
      return true;
  return false;
}

// A core leaves out a module's constants, so those come from its file.
static bool read_data(struct engine *engine, uint64_t address, void *buffer, size_t size) {
  const struct region *region = target_region(engine->target, address);
  return region && region->writable ? target_read(engine->target, address, buffer, size)
                                    : modules_read_code(&engine->modules, address, buffer, size);
}

static bool agrees(const struct search *search, uint64_t shift, size_t offset) {
  uint8_t byte;
  return read_data(search->engine, shift + offset, &byte, 1) && byte == search->bytes[offset];
}

// A loop makes a counter with no source. A fill says little either, unless there is as much of it.
static bool is_telling(const struct search *search, size_t start, size_t end) {
  struct sample match = {search->bytes + start, NULL, end - start};
  size_t overrun = range_size(search->span) - search->buffer_size;
  size_t needed = MIN(overrun, MAX(LEAST_PAST_END, MIN(overrun / 4, AMPLE_PAST_END)));
  if (match.size < LEAST_MATCH || end < search->buffer_size + needed ||
      count_telling(match.bytes, match.size) < LEAST_TELLING_BYTES)
    return false;
  struct run run = pattern_find_run(match);
  if (run.length + WORD_BYTES <= match.size || run.pattern == PATTERN_TEXT)
    return true;
  return run.pattern == PATTERN_FILL && start < search->buffer_size &&
         end + WORD_BYTES > range_size(search->span);
}

// Widens a hit to all that matches, and returns the address after that.
static uint64_t weigh_hit(struct search *search, size_t anchor, uint64_t address) {
  uint64_t shift = address - anchor;
  size_t start = anchor, end = anchor + ANCHOR_BYTES;
  search->hits++;
  while (start && agrees(search, shift, start - 1))
    start--;
  while (end < range_size(search->span) && agrees(search, shift, end))
    end++;
  struct range match = {shift + start, shift + end};
  if (range_size(match) > range_size(search->best) && !range_overlaps(match, search->span) &&
      !lies_in_stack(search, match) && is_telling(search, start, end))
    search->best = match;
  return match.end;
}

static void search_chunk(struct search *search, const uint8_t *bytes, struct range chunk) {
  ARRAY_FOR_EACH (anchor, search->anchors, search->anchor_count) {
    for (uint64_t at = chunk.start; at < chunk.end && search->hits < MAX_HITS;) {
      const uint8_t *hit =
          memmem(bytes + (at - chunk.start), chunk.end - at, search->bytes + *anchor, ANCHOR_BYTES);
      if (!hit)
        break;
      at = weigh_hit(search, *anchor, chunk.start + (uint64_t)(hit - bytes));
    }
  }
}

// Each chunk begins with the end of the one before, for an anchor that lies across both.
static void search_range(struct search *search, uint8_t *bytes, struct range range) {
  for (uint64_t at = range.start; at < range.end && search->hits < MAX_HITS; at += CHUNK_BYTES) {
    struct range chunk = range_up_to(at, CHUNK_BYTES, range.end);
    chunk.start -= at == range.start ? 0 : ANCHOR_BYTES;
    if (read_data(search->engine, chunk.start, bytes, range_size(chunk)) &&
        !bytes_are_zero(bytes, range_size(chunk)))
      search_chunk(search, bytes, chunk);
  }
}

static int compare_sizes(const void *left, const void *right) {
  const struct range *a = left, *b = right;
  if (range_size(*a) != range_size(*b))
    return range_size(*a) < range_size(*b) ? -1 : 1;
  return (a->start > b->start) - (a->start < b->start);
}

// All that can be written but stacks and mapped files, and the program's own constants.
static size_t list_places(const struct search *search, struct range **places) {
  struct engine *engine = search->engine;
  size_t count = 0;
  ARRAY_FOR_EACH (region, engine->target->regions, engine->target->region_count) {
    bool is_data = !target_mapping(engine->target, region->range.start) ||
                   modules_find(&engine->modules, region->range.start);
    // The guard at a stack's start may be part of its mapping.
    struct range upper = {region->range.start + range_size(region->range) / 2, region->range.end};
    if (region->writable && is_data && !lies_in_stack(search, upper))
      engine->out_of_memory |= !ARRAY_PUSH(*places, count, region->range);
  }
  const struct module *program = modules_executable(&engine->modules);
  for (size_t i = 0; program && i < program->segment_count; i++) {
    const Elf64_Phdr *segment = &program->segments[i];
    struct range range =
        range_up_to(program->bias + segment->p_vaddr, segment->p_filesz, UINT64_MAX);
    if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
      engine->out_of_memory |= !ARRAY_PUSH(*places, count, range);
  }
  return count;
}

// The small places are searched whole, and the large ones share what is then left of the limit.
static void search_places(struct search *search) {
  AUTO_FREE struct range *places = NULL;
  AUTO_FREE uint8_t *bytes = malloc(CHUNK_BYTES + ANCHOR_BYTES);
  size_t count = bytes ? list_places(search, &places) : 0;
  uint64_t *searched = &search->engine->bytes_searched;
  if (count)
    qsort(places, count, sizeof *places, compare_sizes);
  for (size_t i = 0; i < count; i++) {
    uint64_t share = (SEARCH_BYTES - *searched) / (count - i);
    struct range range = range_up_to(places[i].start, share, places[i].end);
    *searched += range_size(range);
    search_range(search, bytes, range);
  }
}

static struct module *find_module(const struct modules *modules, uint64_t address) {
  ARRAY_FOR_EACH (module, modules->items, modules->count)
    ARRAY_FOR_EACH (segment, module->segments, module->segment_count)
      if (segment->p_type == PT_LOAD &&
          address - module->bias - segment->p_vaddr < segment->p_memsz)
        return module;
  return NULL;
}

// A match may take in a few bytes of a neighbour by chance, so its middle says whose it is.
struct memory_area memory_area_describe(struct engine *engine, struct range range) {
  uint64_t middle = range.start + range_size(range) / 2;
  struct memory_area area = {range, find_module(&engine->modules, middle), NULL};
  struct sym_file *file = area.module ? module_file(&engine->modules, area.module) : NULL;
  area.variable = file ? sym_file_variable_at(file, middle - area.module->bias) : NULL;
  return area;
}

void byte_source_find(struct engine *engine, struct trace *trace) {
  struct range overwritten = trace->overwritten;
  uint64_t below = trace->suspect.found ? range_size(trace->suspect.local.range) : 0;
  struct search search = {.engine = engine, .buffer_size = MIN(below ?: UNNAMED_BYTES, SIDE_BYTES)};
  search.span = range_up_to(overwritten.start, SIDE_BYTES, overwritten.end);
  search.span.start -= search.buffer_size;
  if (search.span.start > overwritten.start || range_size(search.span) < LEAST_MATCH ||
      engine->bytes_searched >= SEARCH_BYTES)
    return;
  AUTO_FREE uint8_t *bytes = search.bytes = malloc(range_size(search.span));
  if (!bytes || !target_read(engine->target, search.span.start, bytes, range_size(search.span)))
    return;
  choose_anchors(&search);
  if (!search.anchor_count)
    return;
  list_stacks(&search, trace);
  search_places(&search);
  free(search.stacks);
  if (range_size(search.best))
    trace->copied_from = memory_area_describe(engine, search.best);
}

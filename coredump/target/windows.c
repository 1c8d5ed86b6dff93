#include "coredump/target/windows.h"

#include "coredump/target/extents.h"
#include "coredump/target/registry_layout.h"
#include "symbolize/base/array.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>

enum {
  PAGE_BYTES = SMALLEST_PAGE,
  BUDGET_PAGES = (64 << 20) / PAGE_BYTES,
  NEEDED_BUDGET_PAGES = (1 << 30) / PAGE_BYTES, // needed pages may go past the first budget
  STACK_WINDOW = 16 << 20,
  SHADOW_WINDOW = 64 << 20,
  DATA_WINDOW = 64 << 10,
  MAX_ABORT_MESSAGE = 1 << 20,
  RANK_NEEDED = 0, // the higher a page's rank, the sooner it is dropped
  RANK_READ_ONLY_PENALTY = 4,
  RANK_COUNT = 72,
};

struct page {
  uint8_t bytes[PAGE_BYTES]; // first, so that an extent can own the page
  struct range range;
  STAILQ_ENTRY(page) link;
};

struct seen_segment {
  struct range range;
  uint64_t first_page; // its place in `zero_pages`
};

struct windows {
  struct seen_segment *segments;
  size_t segment_count;
  uint64_t *zero_pages; // a bit for each page that went by
  size_t zero_page_words;
  uint64_t pages_seen;

  STAILQ_HEAD(, page) ranks[RANK_COUNT]; // oldest first
  size_t pages_kept;
  struct extents kept; // takes the ranks' place at the end

  struct range *needed; // by the threads: sorted and merged
  size_t needed_count;
  size_t threads_considered;
  struct range announced; // by the last of the runtime's headers
};

struct windows *windows_open(void) {
  struct windows *windows = calloc(1, sizeof *windows);
  for (size_t rank = 0; windows && rank < RANK_COUNT; rank++)
    STAILQ_INIT(&windows->ranks[rank]);
  return windows;
}

static struct page *take_oldest(struct windows *windows, size_t rank) {
  struct page *page = STAILQ_FIRST(&windows->ranks[rank]);
  if (page) {
    STAILQ_REMOVE_HEAD(&windows->ranks[rank], link);
    windows->pages_kept--;
  }
  return page;
}

void windows_close(struct windows *windows) {
  if (!windows)
    return;
  for (size_t rank = 0; rank < RANK_COUNT; rank++)
    for (struct page *page; (page = take_oldest(windows, rank));)
      free(page);
  extents_free(&windows->kept);
  free(windows->needed);
  free(windows->zero_pages);
  free(windows->segments);
  free(windows);
}

static bool need(struct windows *windows, const struct target *target, uint64_t address,
                 uint64_t size) {
  const struct region *region = target_region(target, address);
  if (!region)
    return true;
  struct range *range = ARRAY_APPEND(windows->needed, windows->needed_count);
  if (range)
    *range = range_up_to(align_down(address, PAGE_BYTES), size, region->range.end);
  return range != NULL;
}

static void merge_needed(struct windows *windows) {
  struct range *needed = windows->needed;
  RANGES_SORT(needed, windows->needed_count);
  size_t count = 0;
  for (size_t i = 0; i < windows->needed_count; i++) {
    if (count && needed[i].start <= needed[count - 1].end)
      needed[count - 1].end = MAX(needed[count - 1].end, needed[i].end);
    else
      needed[count++] = needed[i];
  }
  windows->needed_count = count;
}

// A call through a bad pointer took it from one of these places.
static bool need_operands(struct windows *windows, const struct target *target,
                          const struct thread *thread) {
  for (size_t number = 0; number < target->arch->abi.count; number++)
    if (!need(windows, target, thread->registers.value[number], 2 * (uint64_t)PAGE_BYTES))
      return false;
  return true;
}

static bool consider_threads(struct windows *windows, const struct target *target) {
  if (windows->threads_considered == target->thread_count)
    return true;
  while (windows->threads_considered < target->thread_count) {
    const struct thread *thread = &target->threads[windows->threads_considered++];
    uint64_t stack_pointer = thread->registers.value[REGISTER_SP];
    if (!need(windows, target, thread->shadow_pointer, SHADOW_WINDOW) ||
        !need(windows, target, stack_pointer, STACK_WINDOW) ||
        !need(windows, target, stack_pointer - target->arch->red_zone, PAGE_BYTES) ||
        !need(windows, target, thread->thread_pointer, PAGE_BYTES) ||
        !need(windows, target, thread_control_block(target->arch, thread), PAGE_BYTES) ||
        (thread == target->threads && !need_operands(windows, target, thread)))
      return false;
  }
  merge_needed(windows);
  return true;
}

// Registry blocks and software stacks announce themselves. So does the library's copy of the first
// block, which only points to the real one.
static void note_header(struct windows *windows, const struct page *page, uint64_t segment_end) {
  struct shstk_header header;
  memcpy(&header, page->bytes, sizeof header);
  if (header_has_magic(&header, SHSTK_REGISTRY_MAGIC))
    windows->announced = page->range;
  else if (header_has_magic(&header, SHSTK_SOFT_STACK_MAGIC) && header.self == page->range.start)
    windows->announced = (struct range){page->range.start, MAX(segment_end, page->range.end)};
}

// glibc's last words: the size of their mapping, then text.
static bool could_be_abort_message(const struct target *target, const struct page *page) {
  uint32_t size;
  memcpy(&size, page->bytes, sizeof size);
  if (!size || size % target->page_size || size > MAX_ABORT_MESSAGE)
    return false;
  const char *text = (const char *)page->bytes + sizeof size;
  size_t room = PAGE_BYTES - sizeof size, length = strnlen(text, room);
  return length && bytes_are_zero(text + length, room - length);
}

// The start of a module's data or of its .bss, where glibc has the pointer to those words.
static bool is_module_data(const struct target *target, struct core_segment segment,
                           uint64_t address) {
  return segment.writable && address - segment.range.start < DATA_WINDOW &&
         target_mapping(target, segment.range.start - 1);
}

// Stacks of both kinds fill from their ends, so a page matters less the further it is from one.
static size_t rank_page(const struct windows *windows, const struct target *target,
                        const struct page *page, struct core_segment segment) {
  uint64_t address = page->range.start;
  bool elf_header = address == segment.range.start && memcmp(page->bytes, ELFMAG, SELFMAG) == 0;
  if (elf_header || range_holds(windows->announced, address) ||
      segment.range.start == target->landmarks.vdso || could_be_abort_message(target, page) ||
      is_module_data(target, segment, address) ||
      RANGES_FIND(windows->needed, windows->needed_count, address))
    return RANK_NEEDED;
  uint64_t pages_to_end = (segment.range.end - address) / PAGE_BYTES;
  return 64 - (size_t)__builtin_clzll(pages_to_end | 1) +
         (segment.writable ? 0 : RANK_READ_ONLY_PENALTY);
}

static bool keep_page(struct windows *windows, const struct page *page, size_t rank) {
  struct page *copy = NULL;
  if (windows->pages_kept >= BUDGET_PAGES) {
    for (size_t victim = RANK_COUNT - 1; !copy && victim >= MAX(rank, 1); victim--)
      copy = take_oldest(windows, victim);
    if (!copy && (rank != RANK_NEEDED || windows->pages_kept >= NEEDED_BUDGET_PAGES))
      return true;
  }
  if (!copy && !(copy = malloc(sizeof *copy)))
    return false;
  *copy = *page;
  STAILQ_INSERT_TAIL(&windows->ranks[rank], copy, link);
  windows->pages_kept++;
  return true;
}

static bool count_page(struct windows *windows, bool zero) {
  uint64_t index = windows->pages_seen++;
  if (index % 64 == 0 && !ARRAY_APPEND(windows->zero_pages, windows->zero_page_words))
    return false;
  windows->zero_pages[index / 64] |= (uint64_t)zero << index % 64;
  return true;
}

bool windows_keep(struct windows *windows, const struct target *target, struct input *input,
                  struct core_segment segment, struct error *error) {
  struct seen_segment *seen = ARRAY_APPEND(windows->segments, windows->segment_count);
  if (!seen || !consider_threads(windows, target))
    return error_no_memory(error);
  *seen = (struct seen_segment){{segment.range.start, segment.range.start}, windows->pages_seen};

  struct page page = {0};
  for (size_t size = PAGE_BYTES; size == PAGE_BYTES && seen->range.end < segment.range.end;) {
    size = input_read(input, segment.file_offset + range_size(seen->range), page.bytes,
                      MIN(PAGE_BYTES, segment.range.end - seen->range.end));
    page.range = (struct range){seen->range.end, seen->range.end + size};
    seen->range.end += size;
    bool zero = bytes_are_zero(page.bytes, size);
    if (!count_page(windows, zero))
      return error_no_memory(error);
    if (zero)
      continue;
    note_header(windows, &page, segment.range.end);
    if (!keep_page(windows, &page, rank_page(windows, target, &page, segment)))
      return error_no_memory(error);
  }
  return true;
}

bool windows_finish(struct windows *windows, struct error *error) {
  for (size_t rank = 0; rank < RANK_COUNT; rank++)
    for (struct page *page; (page = take_oldest(windows, rank));)
      if (!extents_add(&windows->kept, page->range, page))
        return error_no_memory(error);
  extents_sort(&windows->kept);
  RANGES_SORT(windows->segments, windows->segment_count);
  return true;
}

size_t windows_read(const struct windows *windows, uint64_t address, void *buffer, size_t size) {
  const struct seen_segment *seen = RANGES_FIND(windows->segments, windows->segment_count, address);
  if (!seen)
    return 0;
  uint64_t offset = address - seen->range.start, index = seen->first_page + offset / PAGE_BYTES;
  if (!(windows->zero_pages[index / 64] >> index % 64 & 1))
    return extents_read(&windows->kept, address, buffer, size);
  size = MIN(size, MIN(PAGE_BYTES - offset % PAGE_BYTES, seen->range.end - address));
  memset(buffer, 0, size);
  return size;
}

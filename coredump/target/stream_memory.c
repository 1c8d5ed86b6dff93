#include "coredump/target/stream_memory.h"

#include "common/array.h"
#include "coredump/target/extents.h"
#include "coredump/target/link_map.h"
#include "coredump/target/registry_layout.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>

enum {
  CHUNK_BYTES = SMALLEST_PAGE, // whatever the target's page size
  BUDGET_CHUNKS = (64 << 20) / CHUNK_BYTES,
  NEEDED_BUDGET_CHUNKS = (1 << 30) / CHUNK_BYTES, // needed chunks may go past the first budget
  STACK_WINDOW = 16 << 20,
  SHADOW_WINDOW = 64 << 20,
  DATA_WINDOW = 64 << 10,
  MAX_ABORT_MESSAGE = 1 << 20,
  RANK_NEEDED = 0, // the higher a chunk's rank, the sooner it is dropped
  RANK_LINK_MAP = 1,
  RANK_READ_ONLY_PENALTY = 4,
  RANK_COUNT = 72,
};

struct chunk {
  uint8_t bytes[CHUNK_BYTES]; // first, so that an extent can own the chunk
  struct range range;
  STAILQ_ENTRY(chunk) link;
};

struct seen_segment {
  struct range range;
  uint64_t first_chunk; // its place in `zero_chunks`
};

struct stream_memory {
  struct seen_segment *segments;
  size_t segment_count;
  uint64_t *zero_chunks; // a bit for each chunk that went by
  size_t zero_chunk_words;
  uint64_t chunks_seen;

  STAILQ_HEAD(, chunk) ranks[RANK_COUNT]; // oldest first
  size_t chunks_kept;
  struct extents kept; // takes the ranks' place at the end

  struct range *needed; // by the threads: sorted and merged
  size_t needed_count;
  size_t threads_considered;
  struct range announced; // by the last of the runtime's headers
};

struct stream_memory *stream_memory_open(void) {
  struct stream_memory *memory = calloc(1, sizeof *memory);
  for (size_t rank = 0; memory && rank < RANK_COUNT; rank++)
    STAILQ_INIT(&memory->ranks[rank]);
  return memory;
}

static struct chunk *take_oldest(struct stream_memory *memory, size_t rank) {
  struct chunk *chunk = STAILQ_FIRST(&memory->ranks[rank]);
  if (chunk) {
    STAILQ_REMOVE_HEAD(&memory->ranks[rank], link);
    memory->chunks_kept--;
  }
  return chunk;
}

void stream_memory_close(struct stream_memory *memory) {
  if (!memory)
    return;
  for (size_t rank = 0; rank < RANK_COUNT; rank++)
    for (struct chunk *chunk; (chunk = take_oldest(memory, rank));)
      free(chunk);
  extents_free(&memory->kept);
  free(memory->needed);
  free(memory->zero_chunks);
  free(memory->segments);
  free(memory);
}

static bool need(struct stream_memory *memory, const struct target *target, uint64_t address,
                 uint64_t size) {
  const struct region *region = target_region(target, address);
  return !region ||
         ARRAY_PUSH(memory->needed, memory->needed_count,
                    range_up_to(align_down(address, CHUNK_BYTES), size, region->range.end));
}

static void merge_needed(struct stream_memory *memory) {
  struct range *needed = memory->needed;
  RANGES_SORT(needed, memory->needed_count);
  size_t count = 0;
  for (size_t i = 0; i < memory->needed_count; i++) {
    if (count && needed[i].start <= needed[count - 1].end)
      needed[count - 1].end = MAX(needed[count - 1].end, needed[i].end);
    else
      needed[count++] = needed[i];
  }
  memory->needed_count = count;
}

// A call through a bad pointer took it from one of these places.
static bool need_operands(struct stream_memory *memory, const struct target *target,
                          const struct thread *thread) {
  for (size_t number = 0; number < target->arch->abi.count; number++)
    if (!need(memory, target, thread->registers.value[number], 2 * (uint64_t)CHUNK_BYTES))
      return false;
  return true;
}

static bool consider_threads(struct stream_memory *memory, const struct target *target) {
  if (memory->threads_considered == target->thread_count)
    return true;
  while (memory->threads_considered < target->thread_count) {
    const struct thread *thread = &target->threads[memory->threads_considered++];
    uint64_t stack_pointer = thread->registers.value[REGISTER_SP];
    if (!need(memory, target, thread->shadow_pointer, SHADOW_WINDOW) ||
        !need(memory, target, stack_pointer, STACK_WINDOW) ||
        !need(memory, target, stack_pointer - target->arch->red_zone, CHUNK_BYTES) ||
        !need(memory, target, thread->thread_pointer, CHUNK_BYTES) ||
        !need(memory, target, thread_control_block(target->arch, thread), CHUNK_BYTES) ||
        (thread == target->threads && !need_operands(memory, target, thread)))
      return false;
  }
  merge_needed(memory);
  return true;
}

// Registry blocks and software stacks announce themselves. So does the library's copy of the first
// block, which only points to the real one.
static void note_header(struct stream_memory *memory, const struct chunk *chunk,
                        uint64_t segment_end) {
  struct shstk_header header;
  memcpy(&header, chunk->bytes, sizeof header);
  if (header_has_magic(&header, SHSTK_REGISTRY_MAGIC))
    memory->announced = chunk->range;
  else if (header_has_magic(&header, SHSTK_SOFT_STACK_MAGIC) && header.self == chunk->range.start)
    memory->announced = (struct range){chunk->range.start, MAX(segment_end, chunk->range.end)};
}

// glibc's last words: the size of their mapping, then text.
static bool could_be_abort_message(const struct target *target, const struct chunk *chunk) {
  uint32_t size;
  memcpy(&size, chunk->bytes, sizeof size);
  if (!size || size % target->page_size || size > MAX_ABORT_MESSAGE)
    return false;
  const char *text = (const char *)chunk->bytes + sizeof size;
  size_t room = CHUNK_BYTES - sizeof size, length = strnlen(text, room);
  return length && bytes_are_zero(text + length, room - length);
}

// The start of a module's data or of its .bss, where glibc has the pointer to those words.
static bool is_module_data(const struct target *target, struct core_segment segment,
                           uint64_t address) {
  return segment.writable && address - segment.range.start < DATA_WINDOW &&
         target_mapping(target, segment.range.start - 1);
}

// Stacks of both kinds fill from their ends, so a chunk matters less the further it is from one.
static size_t rank_chunk(const struct stream_memory *memory, const struct target *target,
                         const struct chunk *chunk, struct core_segment segment) {
  uint64_t address = chunk->range.start;
  bool elf_header = address == segment.range.start && memcmp(chunk->bytes, ELFMAG, SELFMAG) == 0;
  if (elf_header || range_holds(memory->announced, address) ||
      segment.range.start == target->landmarks.vdso || could_be_abort_message(target, chunk) ||
      is_module_data(target, segment, address) ||
      RANGES_FIND(memory->needed, memory->needed_count, address))
    return RANK_NEEDED;
  if (!target->mapping_count && link_map_may_lie_in(chunk->bytes, chunk->range))
    return RANK_LINK_MAP;
  uint64_t chunks_to_end = (segment.range.end - address) / CHUNK_BYTES;
  return 64 - (size_t)__builtin_clzll(chunks_to_end | 1) +
         (segment.writable ? 0 : RANK_READ_ONLY_PENALTY);
}

static bool keep_chunk(struct stream_memory *memory, const struct chunk *chunk, size_t rank) {
  struct chunk *copy = NULL;
  if (memory->chunks_kept >= BUDGET_CHUNKS) {
    for (size_t victim = RANK_COUNT - 1; !copy && victim >= MAX(rank, 1); victim--)
      copy = take_oldest(memory, victim);
    if (!copy && (rank != RANK_NEEDED || memory->chunks_kept >= NEEDED_BUDGET_CHUNKS))
      return true;
  }
  if (!copy && !(copy = malloc(sizeof *copy)))
    return false;
  *copy = *chunk;
  STAILQ_INSERT_TAIL(&memory->ranks[rank], copy, link);
  memory->chunks_kept++;
  return true;
}

static bool count_chunk(struct stream_memory *memory, bool zero) {
  uint64_t index = memory->chunks_seen++;
  if (index % 64 == 0 && !ARRAY_APPEND(memory->zero_chunks, memory->zero_chunk_words))
    return false;
  memory->zero_chunks[index / 64] |= (uint64_t)zero << index % 64;
  return true;
}

bool stream_memory_keep(struct stream_memory *memory, const struct target *target,
                        struct input *input, struct core_segment segment, struct error *error) {
  struct seen_segment *seen = ARRAY_APPEND(memory->segments, memory->segment_count);
  if (!seen || !consider_threads(memory, target))
    return error_no_memory(error);
  *seen = (struct seen_segment){{segment.range.start, segment.range.start}, memory->chunks_seen};

  struct chunk chunk = {0};
  for (size_t size = CHUNK_BYTES; size == CHUNK_BYTES && seen->range.end < segment.range.end;) {
    size = input_read(input, segment.file_offset + range_size(seen->range), chunk.bytes,
                      MIN(CHUNK_BYTES, segment.range.end - seen->range.end));
    chunk.range = (struct range){seen->range.end, seen->range.end + size};
    seen->range.end += size;
    bool zero = bytes_are_zero(chunk.bytes, size);
    if (!count_chunk(memory, zero))
      return error_no_memory(error);
    if (zero)
      continue;
    note_header(memory, &chunk, segment.range.end);
    if (!keep_chunk(memory, &chunk, rank_chunk(memory, target, &chunk, segment)))
      return error_no_memory(error);
  }
  return true;
}

bool stream_memory_finish(struct stream_memory *memory, struct error *error) {
  for (size_t rank = 0; rank < RANK_COUNT; rank++)
    for (struct chunk *chunk; (chunk = take_oldest(memory, rank));)
      if (!extents_add(&memory->kept, chunk->range, chunk))
        return error_no_memory(error);
  extents_sort(&memory->kept);
  RANGES_SORT(memory->segments, memory->segment_count);
  return true;
}

size_t stream_memory_read(const struct stream_memory *memory, uint64_t address, void *buffer,
                          size_t size) {
  const struct seen_segment *seen = RANGES_FIND(memory->segments, memory->segment_count, address);
  if (!seen)
    return 0;
  uint64_t offset = address - seen->range.start, index = seen->first_chunk + offset / CHUNK_BYTES;
  if (!(memory->zero_chunks[index / 64] >> index % 64 & 1))
    return extents_read(&memory->kept, address, buffer, size);
  size = MIN(size, MIN(CHUNK_BYTES - offset % CHUNK_BYTES, seen->range.end - address));
  memset(buffer, 0, size);
  return size;
}

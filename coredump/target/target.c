#include "coredump/target/target.h"

#include "common/array.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct target *target_open(struct warnings *warnings, struct error *error) {
  struct target *target = allocate_zeroed(sizeof *target, error);
  if (target)
    target->warnings = warnings;
  return target;
}

void target_close(struct target *target) {
  if (!target)
    return;
  if (target->memory.close)
    target->memory.close(target->memory.context);
  target_forget_mappings(target);
  ARRAY_FOR_EACH (module, target->listed, target->listed_count)
    free(module->path);
  free(target->listed);
  free(target->extra_blocks);
  free(target->mappings);
  free(target->regions);
  free(target->threads);
  free(target);
}

bool target_set_machine(struct target *target, unsigned machine, struct error *error) {
  const struct arch *arch = arch_for_machine(machine);
  if (!arch)
    return error_set(error, ERROR_UNSUPPORTED, "its ELF machine is %u, and only %s are supported",
                     machine, arch_supported_names);
  target_set_arch(target, arch);
  return true;
}

void target_set_arch(struct target *target, const struct arch *arch) {
  target->arch = arch;
  target->page_size = arch->default_page_size;
}

struct thread *target_add_thread(struct target *target, int32_t tid, struct error *error) {
  if (target->thread_count == MAX_THREADS) {
    error_record(error, ERROR_UNSUPPORTED, "it has more threads than the limit of %d", MAX_THREADS);
    return NULL;
  }
  struct thread *thread = ARRAY_APPEND(target->threads, target->thread_count);
  if (thread)
    thread->tid = thread->own_tid = tid;
  else
    (void)error_no_memory(error);
  return thread;
}

bool target_add_region(struct target *target, struct region region, struct error *error) {
  return ARRAY_PUSH(target->regions, target->region_count, region) || error_no_memory(error);
}

bool target_add_mapping(struct target *target, struct range range, uint64_t file_offset,
                        const char *path, struct error *error) {
  struct mapping mapping = {range, file_offset, .path = strdup(path)};
  if (mapping.path && ARRAY_PUSH(target->mappings, target->mapping_count, mapping))
    return true;
  free(mapping.path);
  return error_no_memory(error);
}

bool mapping_set_local_path(struct mapping *mapping, const char *path, struct error *error) {
  free(mapping->local_path);
  mapping->local_path = strdup(path);
  return mapping->local_path || error_no_memory(error);
}

void target_forget_mappings(struct target *target) {
  for (size_t i = 0; i < target->mapping_count; i++) {
    free(target->mappings[i].path);
    free(target->mappings[i].local_path);
  }
  target->mapping_count = 0;
}

void target_set_page_size(struct target *target, uint64_t size) {
  if (size >= SMALLEST_PAGE && size <= LARGEST_PAGE && powerof2(size))
    target->page_size = size;
}

void target_set_landmarks(struct target *target, const void *auxiliary_vector, size_t size) {
  uint64_t values[AT_SYSINFO_EHDR + 1] = {0};
  Elf64_auxv_t item;
  for (size_t at = 0; size - at >= sizeof item; at += sizeof item) {
    memcpy(&item, (const char *)auxiliary_vector + at, sizeof item);
    if (item.a_type < ARRAY_LENGTH(values))
      values[item.a_type] = item.a_un.a_val;
  }
  target->landmarks = (struct landmarks){.entry = values[AT_ENTRY],
                                         .program_headers = values[AT_PHDR],
                                         .program_name = values[AT_EXECFN],
                                         .platform = values[AT_PLATFORM],
                                         .vdso = values[AT_SYSINFO_EHDR],
                                         .main_stack = values[AT_RANDOM]};
  target_set_page_size(target, values[AT_PAGESZ]);
}

void target_set_command(struct target *target, const void *arguments, size_t size) {
  const char *text = arguments;
  size = MIN(size, sizeof target->command - 1);
  while (size && !text[size - 1])
    size--;
  for (size_t i = 0; i < size; i++)
    target->command[i] = (char)(text[i] ?: ' ');
  target->command[size] = '\0';
}

// The kernel puts the name of the platform beneath the arguments, and no program changes that, not
// even one that sets its own title. An overflow has to pass through it.
bool target_arguments_are_overwritten(struct target *target) {
  char platform[WORD_BYTES];
  return target->landmarks.platform &&
         target_read(target, target->landmarks.platform, platform, sizeof platform) &&
         strncmp(platform, target->arch->name, sizeof platform) != 0;
}

void target_sort(struct target *target) {
  RANGES_SORT(target->regions, target->region_count);
  RANGES_SORT(target->mappings, target->mapping_count);
}

const struct region *target_region(const struct target *target, uint64_t address) {
  return RANGES_FIND(target->regions, target->region_count, address);
}

struct mapping *target_mapping(const struct target *target, uint64_t address) {
  return RANGES_FIND(target->mappings, target->mapping_count, address);
}

static const uint8_t *cached_block(struct target *target, uint64_t address) {
  struct memory_cache *cache = &target->cache;
  size_t slot = address / CACHE_BLOCK_BYTES % CACHED_BLOCKS;
  if (!cache->filled[slot] || cache->addresses[slot] != address) {
    cache->addresses[slot] = address;
    cache->filled[slot] = target->memory.read(target->memory.context, address, cache->blocks[slot],
                                              CACHE_BLOCK_BYTES) == CACHE_BLOCK_BYTES;
  }
  return cache->filled[slot] ? cache->blocks[slot] : NULL;
}

bool target_read(struct target *target, uint64_t address, void *buffer, size_t size) {
  if (address + size < address)
    return false;
  for (uint8_t *out = buffer; size;) {
    size_t offset = address % CACHE_BLOCK_BYTES, count = MIN(size, CACHE_BLOCK_BYTES - offset);
    const uint8_t *block = cached_block(target, address - offset);
    if (block)
      memcpy(out, block + offset, count);
    else if (target->memory.read(target->memory.context, address, out, count) != count)
      return false;
    address += count;
    out += count;
    size -= count;
  }
  return true;
}

bool target_read_late(struct target *target, uint64_t address, void *buffer, size_t size) {
  const struct target_memory *memory = &target->memory;
  return target_read(target, address, buffer, size) ||
         (memory->read_late && memory->read_late(memory->context, address, buffer, size) == size);
}

bool target_read_word(struct target *target, uint64_t address, uint64_t *word) {
  return target_read(target, address, word, sizeof *word);
}

uint64_t target_strip_signature(const struct target *target, uint64_t word) {
  uint64_t mask = target->thread_count ? target->threads->signature_mask : 0;
  return word & ~(mask ?: target->arch->signature_bits);
}

bool target_read_return_address(struct target *target, uint64_t slot, uint64_t *pc) {
  if (!target_read_word(target, slot, pc))
    return false;
  *pc = target_strip_signature(target, *pc);
  return true;
}

bool target_read_pending_return(struct target *target, const struct registers *registers,
                                uint64_t *word) {
  if (target->arch->pushed_by_call)
    return target_read_word(target, registers->value[REGISTER_SP], word);
  *word = registers->value[target->arch->abi.return_address];
  return register_known(registers, target->arch->abi.return_address);
}

enum answer target_is_zero(struct target *target, struct range range) {
  uint8_t bytes[CACHE_BLOCK_BYTES];
  bool is_zero = true;
  for (size_t size; range.start < range.end; range.start += size) {
    size = MIN(range_size(range), sizeof bytes);
    if (!target_read(target, range.start, bytes, size))
      return ANSWER_UNKNOWN;
    is_zero &= bytes_are_zero(bytes, size);
  }
  return is_zero ? ANSWER_YES : ANSWER_NO;
}

static bool read_word(void *target, uint64_t address, uint64_t *word) {
  return target_read_word(target, address, word);
}

struct word_reader target_word_reader(struct target *target) {
  return (struct word_reader){read_word, target, target->vector_words};
}

bool target_read_signal_context(struct target *target, const struct registers *registers,
                                struct signal_context *context) {
  uint8_t bytes[MAX_SIGNAL_FRAME_BYTES];
  uint64_t address = registers->value[REGISTER_SP];
  return register_known(registers, REGISTER_SP) &&
         target_read(target, address, bytes, target->arch->signal_frame_size) &&
         target->arch->parse_signal_frame(bytes, address, context);
}

bool bytes_are_zero(const void *bytes, size_t size) {
  const uint8_t *first = bytes;
  return !size || (*first == 0 && memcmp(first, first + 1, size - 1) == 0);
}

#include "coredump/walk/references.h"

#include "common/array.h"

#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
  MAX_MODULE_BYTES = 256 << 20,
  MAX_DATA_BYTES = 32 << 20, // of one segment
  MAX_MODULE_SPAN = 1 << 30, // what `from` can hold
};

struct indexer {
  const struct module *module;
  struct range code;
  struct reference *references;
  size_t count;
  bool failed;
};

static void note_reference(void *context, uint64_t from, uint64_t to, enum reference_kind kind) {
  struct indexer *indexer = context;
  if (!range_holds(indexer->code, to))
    return;
  uint64_t start = indexer->module->range.start;
  struct reference reference = {(uint32_t)(to - start), (uint32_t)(from - start) % MAX_MODULE_SPAN,
                                kind};
  indexer->failed |= !ARRAY_PUSH(indexer->references, indexer->count, reference);
}

// This finds initialized pointers, the addends of relocations and the values of exported symbols
// alike, for each is an aligned word that holds an address as the file numbers it.
static void note_words(struct indexer *indexer, struct span bytes, uint64_t address) {
  for (size_t at = -address % WORD_BYTES; at + WORD_BYTES <= bytes.size; at += WORD_BYTES) {
    uint64_t word;
    memcpy(&word, bytes.bytes + at, sizeof word);
    note_reference(indexer, 0, word + indexer->module->bias, REFERENCE_ADDRESS);
  }
}

static bool scan_module(struct indexer *indexer, const struct instruction_set *instructions) {
  const struct module *module = indexer->module;
  uint64_t total = 0;
  indexer->code = (struct range){UINT64_MAX, 0};
  ARRAY_FOR_EACH (segment, module->segments, module->segment_count) {
    total += segment->p_type == PT_LOAD ? segment->p_filesz : 0;
    uint64_t start = segment->p_vaddr + module->bias;
    if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
      indexer->code = (struct range){indexer->code.end ? indexer->code.start : start,
                                     start + segment->p_filesz};
  }
  if (total > MAX_MODULE_BYTES || range_size(module->range) >= MAX_MODULE_SPAN ||
      !indexer->code.end)
    return false;
  ARRAY_FOR_EACH (segment, module->segments, module->segment_count) {
    struct span bytes = sym_file_contents(module->file, segment->p_offset, segment->p_filesz);
    if (segment->p_type != PT_LOAD)
      continue;
    if (bytes.overrun)
      return false;
    note_words(indexer, bytes, segment->p_vaddr);
    if (segment->p_flags & PF_X)
      instructions->find_references(bytes, segment->p_vaddr + module->bias, module->bias == 0,
                                    note_reference, indexer);
  }
  return !indexer->failed;
}

static int compare_references(const void *left, const void *right) {
  const struct reference *a = left, *b = right;
  return (a->to > b->to) - (a->to < b->to);
}

static int compare_indexes(const void *left, const void *right) {
  const struct module_index *a = left, *b = right;
  return (a->module > b->module) - (a->module < b->module);
}

const struct module_index *references_index(struct references *all, const struct module *module) {
  struct module_index **found =
      tfind(&(struct module_index){.module = module}, &all->indexes, compare_indexes);
  if (found)
    return (*found)->is_whole ? *found : NULL;
  struct indexer indexer = {.module = module};
  bool is_whole = module->file && scan_module(&indexer, all->modules->target->arch->instructions);
  AUTO_FREE struct reference *references = indexer.references;
  size_t count = is_whole ? indexer.count : 0;
  struct module_index *index = malloc(sizeof *index + count * sizeof *references);
  if (index)
    *index = (struct module_index){module, is_whole, count};
  if (!index || !tsearch(index, &all->indexes, compare_indexes)) {
    free(index);
    *all->out_of_memory = true;
    return NULL;
  }
  if (count)
    qsort(memcpy(index->references, references, count * sizeof *references), count,
          sizeof *references, compare_references);
  return is_whole ? index : NULL;
}

const struct reference *references_from(const struct module_index *index, uint64_t address) {
  size_t low = 0;
  for (size_t high = index->count; low < high;) {
    size_t middle = low + (high - low) / 2;
    if (index->references[middle].to < address - index->module->range.start)
      low = middle + 1;
    else
      high = middle;
  }
  return &index->references[low];
}

static int compare_addresses(const void *left, const void *right) {
  uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
  return (a > b) - (a < b);
}

static void note_bound(struct references *all, struct range data) {
  uint64_t words[SMALLEST_PAGE / WORD_BYTES];
  for (uint64_t at = align_down(data.start, sizeof words); at < data.end; at += sizeof words) {
    if (!target_read_late(all->modules->target, at, words, sizeof words))
      continue;
    ARRAY_FOR_EACH (word, words, ARRAY_LENGTH(words))
      if (*word >= SMALLEST_PAGE && modules_hold_code(all->modules, *word))
        *all->out_of_memory |= !ARRAY_PUSH(all->bound, all->bound_count, *word);
  }
}

bool references_is_bound(struct references *all, uint64_t address) {
  if (all->modules->target->is_minidump)
    return true; // the data that would tell is seldom there
  if (!all->has_bound) {
    ARRAY_FOR_EACH (module, all->modules->items, all->modules->count)
      ARRAY_FOR_EACH (segment, module->segments, module->segment_count)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
          note_bound(all, range_up_to(module->bias + segment->p_vaddr,
                                      MIN(segment->p_filesz, MAX_DATA_BYTES), UINT64_MAX));
    if (all->bound_count)
      qsort(all->bound, all->bound_count, sizeof address, compare_addresses);
    all->has_bound = true;
  }
  return all->bound_count &&
         bsearch(&address, all->bound, all->bound_count, sizeof address, compare_addresses);
}

void references_close(struct references *references) {
  tdestroy(references->indexes, free);
  free(references->bound);
}

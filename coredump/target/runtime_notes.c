#include "coredump/target/runtime_notes.h"

#include "common/array.h"
#include "coredump/target/registry_layout.h"

#include <sys/param.h>

enum {
  NOTE_ALIGNMENT = 4,
  MAX_SEGMENTS_SEARCHED = 8,
  MAX_PAGES_SEARCHED = 1 << 18,
};

static bool hooks_fit(const struct module *module, struct shstk_hooks_note hooks,
                      uint64_t file_address) {
  struct range entry, exit;
  return sym_code_range(module->file, file_address + hooks.exit, &exit) &&
         exit.start == file_address + hooks.exit && exit.end == file_address + hooks.end &&
         sym_code_range(module->file, file_address + hooks.entry, &entry) &&
         entry.start == file_address + hooks.entry;
}

// Where a moved note used to be: the one place from which it leads to two functions of just the
// right sizes. Linkers put notes at one end of a read-only segment. 0 if that is not certain.
static uint64_t find_origin(const struct module *module, struct shstk_hooks_note hooks) {
  uint64_t origin = 0;
  size_t searched = 0;
  ARRAY_FOR_EACH (segment, module->segments, module->segment_count) {
    if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W) ||
        searched++ >= MAX_SEGMENTS_SEARCHED)
      continue;
    uint64_t start = align_down(segment->p_vaddr, SMALLEST_PAGE);
    uint64_t size = MIN(segment->p_memsz, UINT32_MAX) + (segment->p_vaddr - start) + SMALLEST_PAGE;
    for (uint64_t at = 0; at < size; at += NOTE_ALIGNMENT) {
      if (at == SMALLEST_PAGE && size > 3 * (uint64_t)SMALLEST_PAGE)
        at = align_down(size, SMALLEST_PAGE) - 2 * (uint64_t)SMALLEST_PAGE;
      if (start + at == origin || !hooks_fit(module, hooks, start + at))
        continue;
      if (origin)
        return 0;
      origin = start + at;
    }
  }
  return origin ? module->bias + origin : 0;
}

static void read_hooks(struct module *module, struct shstk_hooks_note hooks, uint64_t address,
                       bool moved) {
  if (moved && !hooks_fit(module, hooks, address - module->bias))
    address = find_origin(module, hooks);
  if (!address)
    return;
  module->hooks[module->hook_count].entry =
      (struct range){address + hooks.entry, address + hooks.exit};
  module->hooks[module->hook_count++].exit =
      (struct range){address + hooks.exit, address + hooks.end};
}

void runtime_note_read(struct module *module, const struct note *note, uint64_t address,
                       bool moved) {
  struct shstk_registry_note registry;
  struct shstk_hooks_note hooks;
  if (strcmp(note->owner, SHSTK_NOTE_OWNER) != 0)
    return;
  module->notes_moved |= moved;
  if (moved && !module->file)
    return;
  if (note->type == SHSTK_NOTE_REGISTRY && note->size >= sizeof registry && !moved) {
    memcpy(&registry, note->data, sizeof registry);
    module->registry = address + registry.registry;
  } else if (note->type == SHSTK_NOTE_HOOKS && note->size >= sizeof hooks &&
             module->hook_count < ARRAY_LENGTH(module->hooks)) {
    memcpy(&hooks, note->data, sizeof hooks);
    read_hooks(module, hooks, address, moved);
  }
}

// The first block is initialized data, and starts a page.
static uint64_t search_data(const struct module *module, struct target *target,
                            size_t *pages_left) {
  ARRAY_FOR_EACH (segment, module->segments, module->segment_count) {
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
      continue;
    uint64_t start = module->bias + segment->p_vaddr;
    struct shstk_header header;
    for (uint64_t at = -start % SMALLEST_PAGE; at < segment->p_filesz && *pages_left;
         at += SMALLEST_PAGE, --*pages_left)
      if (target_read(target, start + at, &header, sizeof header) &&
          header_has_magic(&header, SHSTK_REGISTRY_MAGIC))
        return start + at;
  }
  return 0;
}

void runtime_find_registries(struct modules *modules) {
  size_t pages_left = MAX_PAGES_SEARCHED;
  ARRAY_FOR_EACH (module, modules->items, modules->count)
    if (!module->registry && (module->notes_need_file || module->notes_moved))
      module->registry = search_data(module, modules->target, &pages_left);
}

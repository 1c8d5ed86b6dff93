#include "runtime/lib/unwind/sites.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>

#include "runtime/lib/elf/loaded.h"

#define MOST_SAVED_BYTES 128

_Static_assert(sizeof(struct site_line) == 64, "a lookup should touch one line");

struct site_line shstk_site_lines[1 << SITE_CACHE_BITS];

static uint32_t id_at(uintptr_t place) {
  uint32_t id;
  memcpy(&id, (const void *)place, sizeof id);
  return id;
}

/* A module's first page holds its headers, so it is sure to be readable. */
static bool is_in_first_page(uintptr_t place, uintptr_t pc) {
  uintptr_t start = shstk_elf_loaded_start(pc);
  return start && place - start <= PAGE_BYTES - sizeof(uint32_t);
}

bool shstk_build_is_loaded(struct build build, uintptr_t pc) {
  return is_in_first_page(build.place, pc) && id_at(build.place) == build.id;
}

/* Returns false if the module's build cannot be told from another. */
static bool find_build(uintptr_t pc, struct build *build) {
  struct elf module;
  struct elf_note note;
  const char *name = shstk_elf_find_loaded(pc, &module);
  *build = (struct build){0};
  if (!name)
    return false;
  if (!LIBC_UNLOADS || !*name || shstk_elf_holds(&module, (uintptr_t)find_build) ||
      shstk_elf_holds(&module, (uintptr_t)getauxval))
    return true;
  if (!shstk_elf_find_note(&module, ELF_NOTE_GNU, NT_GNU_BUILD_ID, &note) ||
      note.size < sizeof build->id || !is_in_first_page(note.position, pc))
    return false;
  *build = (struct build){note.position, id_at(note.position)};
  return true;
}

static void write_line(uintptr_t pc, const struct site *site) {
  struct site_line *line = site_line_for(pc);
  struct build build;
  uint32_t version = __atomic_load_n(&line->version, __ATOMIC_RELAXED) & ~UINT32_C(1);
  if (!find_build(pc - 1, &build) ||
      !__atomic_compare_exchange_n(&line->version, &version, version + 1, false, __ATOMIC_RELAXED,
                                   __ATOMIC_RELAXED))
    return;
  __atomic_thread_fence(__ATOMIC_RELEASE);
  line->pc = pc;
  line->build_place = build.place;
  line->build_id = build.id;
  line->site = *site;
  __atomic_store_n(&line->version, version + 2, __ATOMIC_RELEASE);
}

static bool find_words_under_cfa(struct saved_register saved, uint8_t *words) {
  *words = saved.how == SAVED_AT_CFA ? (uint8_t)(saved.offset / -(int)sizeof(void *)) : 0;
  return saved.how == SAVED_IN_PLACE || (*words && *words * -(int)sizeof(void *) == saved.offset);
}

static struct plain_frame as_plain_frame(const struct cfi *cfi) {
  const struct row *row = &cfi->row;
  struct plain_frame plain = {row->cfa_offset,
                              .is_based_on_fp = row->cfa_register == ARCH_DWARF_FP};
  bool is_plain = !cfi->signal_frame && !row->cfa_is_stored &&
                  (plain.is_based_on_fp || row->cfa_register == ARCH_DWARF_SP) &&
                  find_words_under_cfa(row->return_address, &plain.return_address) &&
                  plain.return_address && (!ARCH_PUSHED_BY_CALL || plain.return_address == 1) &&
                  find_words_under_cfa(row->fp, &plain.fp) &&
                  find_words_under_cfa(row->base, &plain.base);
  /* A wrong frame pointer must not lead far below the stack pointer. */
  int deepest = MAX(plain.return_address, MAX(plain.fp, plain.base)) * (int)sizeof(void *);
  is_plain &= deepest <= (plain.is_based_on_fp ? MOST_SAVED_BYTES : plain.cfa_offset);
  return is_plain ? plain : (struct plain_frame){0};
}

bool shstk_site_find(uintptr_t pc, bool exact, struct site *site) {
  if (!exact && site_find_cached(pc, site, sizeof *site, &(uintptr_t){0}))
    return true;
  struct cfi cfi;
  if (!shstk_cfi_find(pc - !exact, &cfi))
    return false;
  *site = (struct site){.signal_frame = cfi.signal_frame, .row = cfi.row};
  if (!exact) {
    site->plain = as_plain_frame(&cfi);
    site->plain.has_entry = shstk_soft_has_entry(pc, false, &cfi) == ENTRY_CERTAIN;
    write_line(pc, site);
  }
  return true;
}

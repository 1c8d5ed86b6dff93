/* What a walk needs to know of one address in the code. Reading CFI takes some 100 ns, so what is
 * found for return addresses is cached. It makes no system call, and is safe in a handler. */
#ifndef RUNTIME_LIB_UNWIND_SITES_H
#define RUNTIME_LIB_UNWIND_SITES_H

#include "runtime/lib/unwind/hooks.h"

/* Nearly every frame that makes a call is of this form, which a walk can cross in a few
 * instructions. Its CFA is the stack or the frame pointer plus an offset, and it keeps registers
 * just under that. */
struct plain_frame {
  _Alignas(8) int32_t cfa_offset; /* 0 if the frame is of another form */
  bool is_based_on_fp : 1;
  bool has_entry : 1; /* for certain, whatever the form */
  /* How many words under the CFA each register is saved. It is 0 for one that is left in place. */
  uint8_t return_address, fp, base;
};

struct site {
  struct plain_frame plain; /* it is not worked out for a program counter */
  struct row row;
  bool signal_frame;
};

/* `pc` may be any number. It is a return address, unless `exact`. Returns false if it has no CFI.
 */
bool shstk_site_find(uintptr_t pc, bool exact, struct site *site);

/* The rest is here so that a lookup can be inlined. */

#define SITE_CACHE_BITS 12

/* After dlclose, another build of a library can have the same addresses and other CFI. So what is
 * cached for a library holds only while the same build ID is at the same place. The place is 0 for
 * a module that is never unloaded: the program, libc and the runtime. */
struct build {
  uintptr_t place;
  uint32_t id; /* its first bytes */
};

bool shstk_build_is_loaded(struct build build, uintptr_t pc);

/* Nobody waits for a line. A writer makes its `version` odd for the time, and a reader that sees an
 * odd number, or a change, reads the CFI instead. */
struct site_line {
  _Alignas(64) uintptr_t pc;
  uintptr_t build_place;
  uint32_t build_id;
  uint32_t version;
  struct site site;
};

extern struct site_line shstk_site_lines[] __attribute__((visibility("hidden")));

ALWAYS_INLINE struct site_line *site_line_for(uintptr_t pc) {
  return &shstk_site_lines[pc * ODD_MIXER >> (64 - SITE_CACHE_BITS)];
}

/* For a return address. It copies the first `size` bytes of the site. `*checked` is 0 at the start
 * of a walk, and then spares it a second check of the same build. */
ALWAYS_INLINE bool site_find_cached(uintptr_t pc, void *site, size_t size, uintptr_t *checked) {
  const struct site_line *line = site_line_for(pc);
  uint32_t version = __atomic_load_n(&line->version, __ATOMIC_ACQUIRE);
  if (UNLIKELY(line->pc != pc || !pc || version % 2))
    return false;
  struct build build = {line->build_place, line->build_id};
  __builtin_memcpy(site, &line->site, size);
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  if (UNLIKELY(__atomic_load_n(&line->version, __ATOMIC_RELAXED) != version))
    return false;
  if (!UNLIKELY(build.place) || (build.place ^ build.id) == *checked)
    return true;
  if (!shstk_build_is_loaded(build, pc - 1))
    return false;
  *checked = build.place ^ build.id;
  return true;
}

#endif

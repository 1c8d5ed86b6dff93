#include "runtime/run/instrumentation.h"

#include "runtime/abi/registry.h"

/* Every linker writes this one form: version 1, and a pointer and a count of four bytes each. */
static size_t count_fdes(const struct file *file) {
  enum {
    EH_PE_UDATA4 = 0x03
  };
  struct {
    uint8_t version, pointer_encoding, count_encoding, row_encoding;
    int32_t eh_frame;
    uint32_t count;
  } header;
  struct file table = elf_segment(file, PT_GNU_EH_FRAME);
  bool is_read = file_read(&table, 0, &header, sizeof header) && header.version == 1 &&
                 header.count_encoding == EH_PE_UDATA4;
  return is_read ? header.count : 0;
}

struct instrumentation instrumentation_of(const struct file *file) {
  struct instrumentation found = {.has_hooks =
                                      elf_has_note(file, SHSTK_NOTE_OWNER, SHSTK_NOTE_HOOKS),
                                  .unrecorded = count_fdes(file)};
  found.linked = found.has_hooks || elf_imports(file, "shstk_soft_catch");
  struct file section;
  uint8_t coverage;
  for (unsigned index = 0; elf_next_section(file, COVERAGE_SECTION, &index, &section);) {
    for (size_t at = 0; file_read(&section, at, &coverage, 1) && coverage < COVERAGE_COUNT; at++) {
      found.by_coverage[coverage]++;
      found.unrecorded -= found.unrecorded && coverage != COVERAGE_NO_CFI;
    }
  }
  return found;
}

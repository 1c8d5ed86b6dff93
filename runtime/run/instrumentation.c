#include "runtime/run/instrumentation.h"

#include <stdlib.h>

#include "runtime/abi/registry.h"
#include "runtime/run/functions.h"
#include "symbolize/base/program.h"

static int by_address(const void *left, const void *right) {
  const struct coverage_record *one = left, *other = right;
  return (one->address > other->address) - (one->address < other->address);
}

/* The records of the functions that the link has kept, in the order of their addresses. */
static struct coverage_record *read_records(const struct file *file, size_t *count) {
  struct coverage_record *records = NULL, record;
  struct file section;
  for (unsigned index = 0; elf_next_section(file, COVERAGE_SECTION, &index, &section);)
    for (size_t at = 0; file_read(&section, at, &record, sizeof record); at += sizeof record)
      if (record.address && record.coverage < COVERAGE_COUNT &&
          elf_content_at(file, record.address).size)
        *MUST_APPEND(records, *count) = record;
  if (records)
    qsort(records, *count, sizeof *records, by_address);
  return records;
}

struct instrumentation instrumentation_of(const struct file *file) {
  struct instrumentation found = {.linked = elf_has_note(file, SHSTK_NOTE_OWNER, SHSTK_NOTE_HOOKS) ||
                                            elf_imports(file, "shstk_soft_land")};
  size_t count = 0;
  AUTO_FREE struct coverage_record *records = read_records(file, &count);
  /* A linker may fold identical functions into one. */
  for (size_t i = 0; i < count; i++)
    found.by_coverage[records[i].coverage] += i == 0 || records[i].address != records[i - 1].address;
  struct functions functions = functions_of(file);
  for (size_t i = 0; records && i < functions.count; i++) {
    struct coverage_record wanted = {.address = functions_start(&functions, i)};
    found.unrecorded += !bsearch(&wanted, records, count, sizeof wanted, by_address);
  }
  return found;
}

#include "runtime/run/functions.h"

/* Every linker writes this one form: version 1, a pointer and a count of four bytes each, and rows
 * of signed distances from the header, sorted by `start`. */
struct header {
  uint8_t version, pointer_encoding, count_encoding, row_encoding;
  int32_t eh_frame;
  uint32_t count;
};
struct row {
  int32_t start, fde;
};
enum {
  EH_PE_UDATA4 = 0x03,
  EH_PE_SDATA4 = 0x0b,
  EH_PE_DATAREL = 0x30,
};

struct functions functions_of(const struct file *file) {
  struct functions functions = {0};
  struct header header;
  const struct file *content = &functions.table.content;
  if (elf_next_span(file, PT_GNU_EH_FRAME, 0, &(unsigned){0}, &functions.table) &&
      file_read(content, 0, &header, sizeof header) && header.version == 1 &&
      header.count_encoding == EH_PE_UDATA4 &&
      header.row_encoding == (EH_PE_DATAREL | EH_PE_SDATA4) &&
      header.count <= (content->size - sizeof header) / sizeof(struct row))
    functions.count = header.count;
  return functions;
}

uint64_t functions_start(const struct functions *functions, size_t index) {
  struct row row = {0};
  file_read(&functions->table.content, sizeof(struct header) + index * sizeof row, &row,
            sizeof row);
  return functions->table.address + (uint64_t)row.start;
}

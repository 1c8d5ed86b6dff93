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
  struct functions functions = {.file = file};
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

/* Gives the addresses of a function and of its FDE. */
static uint64_t read_row(const struct functions *functions, size_t index, uint64_t *fde) {
  struct row row = {0};
  file_read(&functions->table.content, sizeof(struct header) + index * sizeof row, &row,
            sizeof row);
  *fde = functions->table.address + (uint64_t)row.fde;
  return functions->table.address + (uint64_t)row.start;
}

/* An FDE that has its start in four bytes, absolute or relative, has its size in the next four. Any
 * other function is taken to reach as far as the next. */
static uint64_t size_of(const struct file *file, uint64_t start, uint64_t fde_address) {
  struct fde {
    uint32_t length, cie, start, size;
  } fde;
  struct file content = elf_content_at(file, fde_address);
  if (!file_read(&content, 0, &fde, sizeof fde))
    return UINT64_MAX;
  uint64_t relative = start - (fde_address + offsetof(struct fde, start));
  bool is_short = (fde.start == start || fde.start == (uint32_t)relative) && fde.size != 0;
  return is_short ? fde.size : UINT64_MAX;
}

bool functions_find(const struct functions *functions, uint64_t address, uint64_t *start) {
  uint64_t fde;
  size_t low = 0;
  for (size_t high = functions->count; low < high;) {
    size_t middle = low + (high - low) / 2;
    if (read_row(functions, middle, &fde) <= address)
      low = middle + 1;
    else
      high = middle;
  }
  if (low == 0)
    return false;
  *start = read_row(functions, low - 1, &fde);
  return address - *start < size_of(functions->file, *start, fde);
}

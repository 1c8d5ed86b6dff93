#include "symbolize/dwarf/line_header.h"

#include "common/array.h"

#include <dwarf.h>
#include <stdlib.h>

struct header_reader {
  struct span input;
  const struct section_set *sections;
  size_t offset_size;
};

struct field {
  const char *text;
  uint64_t number;
};

static bool read_field(struct header_reader *reader, uint64_t form, struct field *field) {
  static const uint8_t sizes[] = {[DW_FORM_data1] = 1,
                                  [DW_FORM_data2] = 2,
                                  [DW_FORM_data4] = 4,
                                  [DW_FORM_data8] = 8,
                                  [DW_FORM_data16] = 16};
  struct span *input = &reader->input;
  if (form == DW_FORM_string)
    field->text = span_string(input);
  else if (form == DW_FORM_strp || form == DW_FORM_line_strp)
    field->text =
        span_string_at(reader->sections->of[form == DW_FORM_strp ? DEBUG_STR : DEBUG_LINE_STR],
                       span_integer(input, reader->offset_size));
  else if (form == DW_FORM_udata)
    field->number = span_uleb128(input);
  else if (form == DW_FORM_block)
    span_take(input, span_uleb128(input));
  else if (form < ARRAY_LENGTH(sizes) && sizes[form])
    field->number = span_integer(input, sizes[form]);
  else
    return false;
  return !input->overrun;
}

// DWARF 5 describes the fields of a table's entries before the entries.
static bool read_described_table(struct header_reader *reader, struct line_file **entries,
                                 size_t *count) {
  unsigned field_count = span_byte(&reader->input);
  struct span description = reader->input;
  for (unsigned i = 0; i < 2 * field_count; i++)
    span_uleb128(&reader->input);
  uint64_t left = span_uleb128(&reader->input);
  if (left > reader->input.size)
    return false;
  for (; left > 0; left--) {
    struct span fields = description;
    struct line_file entry = {0};
    for (unsigned i = 0; i < field_count; i++) {
      uint64_t meaning = span_uleb128(&fields);
      struct field field = {0};
      if (!read_field(reader, span_uleb128(&fields), &field))
        return false;
      if (meaning == DW_LNCT_path)
        entry.name = field.text;
      else if (meaning == DW_LNCT_directory_index)
        entry.directory = field.number;
    }
    if (!ARRAY_PUSH(*entries, *count, entry))
      return false;
  }
  return true;
}

// Before DWARF 5 each table ends with an empty name, and leaves its entry 0 implied.
static bool read_fixed_tables(struct line_header *header, struct span *input,
                              const char *directory) {
  struct line_file entry = {.name = directory};
  do {
    if (!ARRAY_PUSH(header->directories, header->directory_count, entry))
      return false;
    entry.name = span_string(input);
  } while (entry.name && entry.name[0]);

  entry.name = NULL;
  while (ARRAY_PUSH(header->files, header->file_count, entry)) {
    entry.name = span_string(input);
    if (!entry.name || !entry.name[0])
      return true;
    entry.directory = span_uleb128(input);
    span_uleb128(input); // the time
    span_uleb128(input); // the size
  }
  return false;
}

static bool read_parameters(struct line_header *header, struct span *input, uint64_t version) {
  header->instruction_size = span_byte(input);
  bool vliw = version >= 4 && span_byte(input) > 1;
  span_byte(input); // whether rows start out as statements
  header->line_base = (int8_t)span_byte(input);
  header->line_range = span_byte(input);
  header->opcode_base = span_byte(input);
  header->operand_counts = span_take(input, header->opcode_base - 1U);
  return !vliw && header->line_range != 0 && !input->overrun;
}

bool line_header_read(struct line_header *header, const struct section_set *sections,
                      uint64_t offset, const char *directory) {
  *header = (struct line_header){0};
  struct header_reader reader = {.sections = sections, .offset_size = 4};
  struct span section = span_from(sections->of[DEBUG_LINE], offset);
  uint64_t size = span_integer(&section, 4);
  if (size == UINT32_MAX) {
    reader.offset_size = 8;
    size = span_integer(&section, 8);
  }
  struct span unit = span_take(&section, size);
  uint64_t version = span_integer(&unit, 2);
  if (version < 2 || version > 5)
    return false;
  if (version == 5)
    span_take(&unit, 2); // the sizes of an address and a segment selector
  reader.input = span_take(&unit, span_integer(&unit, reader.offset_size));
  header->program = unit;
  if (!read_parameters(header, &reader.input, version))
    return false;
  if (version < 5)
    return read_fixed_tables(header, &reader.input, directory) && !reader.input.overrun;
  return read_described_table(&reader, &header->directories, &header->directory_count) &&
         read_described_table(&reader, &header->files, &header->file_count);
}

void line_header_free(struct line_header *header) {
  free(header->directories);
  free(header->files);
  *header = (struct line_header){0};
}

// Drops empty and "." components, in place. ".." stays, for it may follow a symbolic link.
static char *tidy_path(char *path) {
  char *start = path + (path[0] == '/'), *out = start;
  for (const char *in = start; *in; in += *in == '/') {
    size_t length = (size_t)(strchrnul(in, '/') - in);
    if (length > 1 || (length == 1 && in[0] != '.')) {
      if (out > start)
        *out++ = '/';
      out = (char *)memmove(out, in, length) + length;
    }
    in += length;
  }
  *out = '\0';
  return path;
}

static const char *join(struct pool *pool, const char *directory, const char *name) {
  if (!name)
    return NULL;
  const char *prefix = directory && name[0] != '/' ? directory : "";
  char *path = pool_zeroed(pool, strlen(prefix) + sizeof "/" + strlen(name), 1);
  if (!path)
    return NULL;
  stpcpy(stpcpy(stpcpy(path, prefix), *prefix ? "/" : ""), name);
  return tidy_path(path);
}

static const char *directory_path(struct line_header *header, struct pool *pool, uint64_t index) {
  if (index >= header->directory_count)
    return NULL;
  struct line_file *directory = &header->directories[index];
  if (!directory->path)
    directory->path = join(pool, index ? header->directories[0].name : NULL, directory->name);
  return directory->path;
}

const char *line_header_path(struct line_header *header, struct pool *pool, uint64_t file) {
  if (file >= header->file_count)
    return NULL;
  struct line_file *entry = &header->files[file];
  if (!entry->path)
    entry->path = join(pool, directory_path(header, pool, entry->directory), entry->name);
  return entry->path;
}

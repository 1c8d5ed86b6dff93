#include "coredump/target/core.h"

#include "common/array.h"
#include "coredump/target/stream_memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/xattr.h>

enum {
  MAX_NOTE_BYTES = 512 << 20
};

bool core_file_offset(const struct core *core, uint64_t address, size_t size, uint64_t *offset) {
  const struct core_segment *segment = RANGES_FIND(core->segments, core->segment_count, address);
  if (!segment || segment->range.end - address < size)
    return false;
  *offset = segment->file_offset + (address - segment->range.start);
  return true;
}

static size_t core_read(void *context, uint64_t address, void *buffer, size_t size) {
  struct core *core = context;
  if (core->streamed)
    return stream_memory_read(core->streamed, address, buffer, size);
  const struct core_segment *segment = RANGES_FIND(core->segments, core->segment_count, address);
  if (!segment)
    return 0;
  return input_read(core->input, segment->file_offset + (address - segment->range.start), buffer,
                    MIN(size, segment->range.end - address));
}

static void core_close(void *context) {
  struct core *core = context;
  stream_memory_close(core->streamed);
  input_close(core->input);
  free(core->headers.segments);
  free(core->notes.register_offsets);
  free(core->segments);
  free(core);
}

static struct core_segment dumped_part(const Elf64_Phdr *header) {
  uint64_t size = MIN(header->p_filesz, header->p_memsz);
  return (struct core_segment){
      {header->p_vaddr, header->p_vaddr + size}, header->p_offset, header->p_flags & PF_W};
}

static bool add_load(struct core *core, struct target *target, const Elf64_Phdr *header,
                     struct error *error) {
  struct region region = {
      .range = {header->p_vaddr, header->p_vaddr + header->p_memsz},
      .writable = header->p_flags & PF_W,
      .executable = header->p_flags & PF_X,
  };
  return target_add_region(target, region, error) &&
         (!header->p_filesz ||
          ARRAY_PUSH(core->segments, core->segment_count, dumped_part(header)) ||
          error_no_memory(error));
}

static bool is_usable(const Elf64_Phdr *header) {
  bool fits_file =
      header->p_offset <= INT64_MAX && header->p_filesz <= INT64_MAX - header->p_offset;
  bool fits_memory = header->p_vaddr + header->p_memsz > header->p_vaddr;
  return fits_file && (header->p_type == PT_NOTE || (header->p_type == PT_LOAD && fits_memory));
}

static bool index_segments(struct core *core, struct target *target, struct error *error) {
  const Elf64_Ehdr *file = &core->headers.file;
  if (file->e_shnum && file->e_shoff < INT64_MAX / 2) // gcore ends with a table of sections
    core->input->expected_size = file->e_shoff + file->e_shnum * sizeof(Elf64_Shdr);
  uint64_t note_bytes = 0;
  for (size_t i = 0; i < core->headers.count; i++) {
    const Elf64_Phdr *header = &core->headers.segments[i];
    if (!is_usable(header))
      continue;
    if (header->p_filesz)
      core->input->expected_size =
          MAX(core->input->expected_size, header->p_offset + header->p_filesz);
    if (header->p_type == PT_LOAD && !add_load(core, target, header, error))
      return false;
    if (header->p_type == PT_NOTE && (note_bytes += header->p_filesz) > MAX_NOTE_BYTES)
      return error_set(error, ERROR_UNSUPPORTED, "it claims more notes than the limit of %d MiB",
                       MAX_NOTE_BYTES >> 20);
  }
  RANGES_SORT(core->segments, core->segment_count);
  target_sort(target);
  return true;
}

static bool read_notes(struct core *core, struct target *target, const Elf64_Phdr *header,
                       struct error *error) {
  size_t size = header->p_filesz;
  AUTO_FREE void *bytes = input_read_new(core->input, header->p_offset, &size);
  if (!bytes)
    return error_no_memory(error);
  if (size < header->p_filesz)
    target->doubt = REASON_NOTES_TRUNCATED;
  return !size || core_notes_read(&core->notes, target, bytes, size, header->p_offset, error);
}

// A pipe must be taken as it comes. Anything else gives its notes first, which say what to keep.
static int compare_for_reading(const void *left, const void *right, void *input) {
  const Elf64_Phdr *a = left, *b = right;
  if (((struct input *)input)->access != INPUT_ONCE && a->p_type != b->p_type)
    return a->p_type == PT_NOTE ? -1 : 1;
  return (a->p_offset > b->p_offset) - (a->p_offset < b->p_offset);
}

static bool read_segments(struct core *core, struct target *target, struct error *error) {
  AUTO_FREE Elf64_Phdr *order = calloc(core->headers.count + 1, sizeof *order);
  if (!order)
    return error_no_memory(error);
  size_t count = 0;
  for (size_t i = 0; i < core->headers.count; i++) {
    const Elf64_Phdr *header = &core->headers.segments[i];
    if (is_usable(header) && header->p_filesz && (core->streamed || header->p_type == PT_NOTE))
      order[count++] = *header;
  }
  qsort_r(order, count, sizeof *order, compare_for_reading, core->input);

  for (size_t i = 0; i < count; i++) {
    // Going back for each of many overlapping segments would never end.
    bool overlaps =
        i && order[i].p_type == order[i - 1].p_type && order[i].p_offset < core->input->position;
    if (overlaps)
      continue;
    if (order[i].p_type == PT_NOTE ? !read_notes(core, target, &order[i], error)
                                   : !stream_memory_keep(core->streamed, target, core->input,
                                                         dumped_part(&order[i]), error))
      return false;
  }
  return !core->streamed || stream_memory_finish(core->streamed, error);
}

static void check_ending(struct core *core, struct target *target) {
  struct input *input = core->input;
  if (input->access != INPUT_RANDOM) {
    // A decoder checks its sums only at the end. A little may follow the last segment.
    char byte;
    input_read(input, MAX(input->position, input->expected_size) + (64 << 20), &byte, 1);
  }
  enum error_kind failure = input->failure.kind;
  target->truncated = input->size < input->expected_size;
  if (failure && failure != ERROR_TRUNCATED) {
    warnings_add(target->warnings, "the core cannot be read to its end: %s",
                 input->failure.message);
    target->doubt = REASON_CORE_UNREADABLE;
  } else if (target->truncated || failure) {
    warnings_add(
        target->warnings, "the core is truncated: it has %" PRIu64 " of %" PRIu64 " bytes%s%s; %s",
        MIN(input->size, input->expected_size), input->expected_size, failure ? ", as " : "",
        failure ? input->failure.message : "", core_truncation_advice);
  }
}

static bool fail_no_threads(const struct core *core, const struct target *target,
                            struct error *error) {
  const struct error *failure = &core->input->failure;
  if (failure->kind && failure->kind != ERROR_TRUNCATED)
    return error_set(error, failure->kind, "%s", failure->message);
  if (target->truncated)
    return error_set(error, ERROR_TRUNCATED, "it is truncated before its first thread's notes; %s",
                     core_truncation_advice);
  return error_set(error, ERROR_CORRUPT, "its notes name no thread; get a fresh copy");
}

static bool read_core(struct core *core, struct target *target, struct error *error) {
  if (!core_read_headers(core->input, &core->headers, error) ||
      !target_set_machine(target, core->headers.file.e_machine, error) ||
      !index_segments(core, target, error))
    return false;
  if (core->input->access != INPUT_RANDOM && !(core->streamed = stream_memory_open()))
    return error_no_memory(error);
  if (!read_segments(core, target, error))
    return false;
  check_ending(core, target);
  if (!target->thread_count)
    return fail_no_threads(core, target, error);
  core_notes_finish(&core->notes, target);
  target_sort(target);
  return true;
}

// systemd-coredump notes it on the file, in microseconds. The file's own time may be a copy's.
static int64_t read_time(int descriptor) {
  char digits[24] = "";
  fgetxattr(descriptor, "user.coredump.timestamp", digits, sizeof digits - 1);
  return strtoll(digits, NULL, 10) / 1000000;
}

struct core *core_open(struct target *target, struct input *input, struct error *error) {
  struct core *core = allocate_zeroed(sizeof *core, error);
  if (!core) {
    input_close(input);
    return NULL;
  }
  core->target = target;
  core->input = input;
  target->time = read_time(input->fd);
  struct stat status;
  if (fstat(input->fd, &status) == 0 && S_ISREG(status.st_mode))
    target->file_time = status.st_mtime;
  target->memory = (struct target_memory){core_read, core_close, core, NULL};
  return read_core(core, target, error) ? core : NULL;
}

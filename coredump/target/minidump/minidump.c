#include "coredump/target/minidump/minidump.h"

#include "common/array.h"
#include "coredump/target/minidump/copy.h"
#include "coredump/target/minidump/parts.h"

#include <stdlib.h>

enum {
  SYSTEM_LINUX = 0x8201,
  SYSTEM_ANDROID = 0x8203,
};

struct named_number {
  uint32_t number;
  const char *name;
};

static const struct named_number systems[] = {
    {0, "Windows"},
    {1, "Windows"},
    {2, "Windows"},
    {3, "Windows CE"},
    {0x8101, "macOS"},
    {0x8102, "iOS"},
    {0x8202, "Solaris"},
    {0x8204, "PlayStation 3"},
    {0x8205, "Native Client"},
    {0x8206, "Fuchsia"},
    {0, NULL},
};

static const struct named_number processors[] = {
    {0, "i386"},      {1, "MIPS"},        {3, "PowerPC"},     {5, "32-bit Arm"},
    {6, "Itanium"},   {10, "i386"},       {0x8001, "SPARC"},  {0x8002, "PowerPC"},
    {0x8004, "MIPS"}, {0x8005, "RISC-V"}, {0x8006, "RISC-V"}, {0, NULL},
};

static const char *name_of(const struct named_number *names, uint32_t number, const char *unknown) {
  while (names->name && names->number != number)
    names++;
  return names->name ?: unknown;
}

static bool identify(struct minidump *dump, struct target *target, struct error *error) {
  struct span stream = minidump_stream(&dump->file, STREAM_SYSTEM);
  struct md_system system;
  if (!SPAN_READ(&stream, &system))
    return error_set(error, dump->file.is_cut ? ERROR_TRUNCATED : ERROR_CORRUPT,
                     "it is a minidump that %s which system it is from; get a whole copy",
                     dump->file.is_cut ? "is truncated before it says" : "does not say");
  if (system.system != SYSTEM_LINUX && system.system != SYSTEM_ANDROID)
    return error_set(error, ERROR_UNSUPPORTED,
                     "it is a minidump from %s, and only Linux's are supported; try "
                     "minidump_stackwalk or LLDB",
                     name_of(systems, system.system, "an unknown system"));
  const struct arch *arch = arch_for_minidump(system.processor);
  if (!arch)
    return error_set(error, ERROR_UNSUPPORTED,
                     "it is a minidump of %s, and only %s are supported; try minidump_stackwalk or "
                     "LLDB",
                     name_of(processors, system.processor, "an unknown processor"),
                     arch_supported_names);
  target_set_arch(target, arch);
  dump->register_offsets = arch->minidump.offsets;
  return true;
}

static bool is_known(enum stream_type type) {
  switch (type) {
  case STREAM_UNUSED:
  case STREAM_THREADS:
  case STREAM_MODULES:
  case STREAM_MEMORY:
  case STREAM_EXCEPTION:
  case STREAM_SYSTEM:
  case STREAM_MEMORY64:
  case STREAM_PROCESS:
  case STREAM_THREAD_NAMES:
  case STREAM_CRASHPAD:
  case STREAM_STATUS:
  case STREAM_COMMAND:
  case STREAM_AUXV:
  case STREAM_MAPS:
  case STREAM_LINK_MAP:
  case STREAM_REPAIRS:
    return true;
  }
  return false;
}

static bool read_other_streams(struct minidump *dump, struct target *target, struct error *error) {
  struct md_stream stream;
  for (struct span rest = dump->file.directory; SPAN_READ(&rest, &stream);) {
    target->repaired |= stream.type == STREAM_REPAIRS;
    if (!is_known(stream.type) &&
        !minidump_add_extra_stream(dump, target, minidump_bytes(&dump->file, stream.location),
                                   error))
      return false;
  }
  return true;
}

static bool read_dump(struct minidump *dump, struct target *target, struct error *error) {
  if (!identify(dump, target, error) || !minidump_read_threads(dump, target, error) ||
      !minidump_read_memory(dump, target, error) || !read_other_streams(dump, target, error) ||
      !minidump_read_process(dump, target, error))
    return false;
  target->time = dump->file.header.time;
  target->truncated = dump->file.is_cut;
  if (target->truncated)
    warnings_add(
        target->warnings,
        "the minidump is truncated or corrupt: it refers to more than its %zu bytes; get a "
        "whole copy",
        dump->file.bytes.size);
  if (target->repaired)
    warnings_add(target->warnings,
                 "this minidump is a repaired copy; check the original to see the damage");
  return true;
}

static void close_dump(void *context) {
  struct minidump *dump = context;
  minidump_file_close(&dump->file);
  free(dump->stacks.items);
  free(dump->others.items);
  free(dump->contexts);
  free(dump);
}

static uint64_t locate_register(const void *context, size_t thread, unsigned number) {
  const struct minidump *dump = context;
  return (uint64_t)dump->contexts[thread] + dump->register_offsets[number];
}

static bool write_copy(const void *dump, const struct patch *patches, size_t count,
                       const char *description, int fd, struct error *error) {
  return minidump_write_copy(&((const struct minidump *)dump)->file, patches, count, description,
                             fd, error);
}

bool minidump_is_in(struct input *input) {
  char magic[sizeof MINIDUMP_MAGIC - 1];
  return input_peek(input, magic, sizeof magic) == sizeof magic &&
         memcmp(magic, MINIDUMP_MAGIC, sizeof magic) == 0;
}

bool minidump_open(struct target *target, struct input *input, struct dump_file *file,
                   struct error *error) {
  struct minidump *dump = allocate_zeroed(sizeof *dump, error);
  if (dump)
    target->memory = (struct target_memory){minidump_read, close_dump, dump, NULL};
  bool is_open = dump && minidump_file_open(&dump->file, input, error);
  input_close(input);
  target->is_minidump = true;
  *file = (struct dump_file){dump, minidump_locate_word, locate_register, write_copy, false};
  return is_open && read_dump(dump, target, error);
}

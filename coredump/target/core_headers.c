#include "coredump/target/core_headers.h"

#include "common/array.h"
#include "coredump/arch/arch.h"
#include "symbolize/elf/headers.h"

#include <ctype.h>
#include <sys/param.h>

enum {
  MAX_SEGMENTS = 1 << 22
};

const char core_truncation_advice[] =
    "look for the limit that cut it: ulimit -c (RLIMIT_CORE), ProcessSizeMax or ExternalSizeMax in "
    "coredump.conf, a full disk, or a copy that did not finish";

static bool fail_truncated(const struct input *input, const char *where, struct error *error) {
  if (input->failure.kind && input->failure.kind != ERROR_TRUNCATED)
    return error_set(error, input->failure.kind, "%s", input->failure.message);
  return error_set(error, ERROR_TRUNCATED, "it is truncated %s; %s", where, core_truncation_advice);
}

static bool looks_like_text(const unsigned char *bytes, size_t size) {
  for (size_t i = 0; i < size; i++)
    if (bytes[i] < ' ' && !isspace(bytes[i]))
      return false;
  return true;
}

static const char *machine_name(unsigned machine) {
  static const char *const names[] = {
      [EM_386] = "an i386",     [EM_X86_64] = "an x32",
      [EM_ARM] = "an Arm",      [EM_AARCH64] = "a big-endian or 32-bit AArch64",
      [EM_PPC64] = "a PowerPC", [EM_S390] = "an s390",
      [EM_RISCV] = "a RISC-V",  [EM_MIPS] = "a MIPS",
  };
  return machine < ARRAY_LENGTH(names) && names[machine] ? names[machine]
                                                         : "another architecture's";
}

bool core_refuse_system(const char *system, struct error *error) {
  return error_set(error, ERROR_UNSUPPORTED,
                   "it is a core of %s, and only Linux's are supported; try GDB or LLDB", system);
}

static const char *other_system(const Elf64_Ehdr *header) {
  static const char *const names[] = {[ELFOSABI_NETBSD] = "NetBSD",
                                      [ELFOSABI_SOLARIS] = "Solaris",
                                      [ELFOSABI_FREEBSD] = "FreeBSD",
                                      [ELFOSABI_OPENBSD] = "OpenBSD"};
  unsigned abi = header->e_ident[EI_OSABI];
  return abi < ARRAY_LENGTH(names) ? names[abi] : NULL;
}

static bool identify(const Elf64_Ehdr *header, bool is_foreign, struct error *error) {
  unsigned type = header->e_type, machine = header->e_machine;
  if (type == ET_EXEC || type == ET_DYN)
    return error_set(error, ERROR_UNSUPPORTED,
                     "it is an executable or a library, not a core file; name the core that it "
                     "left, or a running process with -p");
  if (type != ET_CORE)
    return error_set(error, ERROR_UNSUPPORTED, "it is an ELF %s, not a core file",
                     type == ET_REL ? "object file" : "file of an unknown type");
  if (other_system(header))
    return core_refuse_system(other_system(header), error);
  if (!arch_for_machine(machine) || is_foreign)
    return error_set(error, ERROR_UNSUPPORTED,
                     "it is %s core, and only 64-bit %s are supported; try GDB",
                     machine_name(machine), arch_supported_names);
  return true;
}

static bool read_file_header(struct input *input, Elf64_Ehdr *header, struct error *error) {
  unsigned char bytes[sizeof *header];
  size_t size = input_read(input, 0, bytes, sizeof bytes);
  if (!size && !input->failure.kind)
    return error_set(error, ERROR_TRUNCATED,
                     "it is empty, so it was truncated or never written; %s",
                     core_truncation_advice);
  enum elf_header_state state = elf_parse_header(bytes, size, header);
  if (state == ELF_HEADER_NOT_ELF)
    return error_set(
        error, ERROR_UNSUPPORTED,
        "it is %s, not a core file; give an ELF core or a minidump, plain or compressed with zstd, "
        "lz4, xz or gzip, or an apport report",
        looks_like_text(bytes, size) ? "text" : "unknown data");
  if (size >= ELF_IDENTITY_BYTES && !identify(header, state == ELF_HEADER_FOREIGN, error))
    return false;
  if (state == ELF_HEADER_TRUNCATED)
    return fail_truncated(input, "in its ELF header", error);
  if (state != ELF_HEADER_SOUND)
    return error_set(error, ERROR_CORRUPT, "its ELF header is corrupt; get a fresh copy");
  return true;
}

// With PN_XNUM the count is in the first section header, which the kernel writes last. A stream
// cannot wait for that, and a truncated file lacks it. There the table ends where the data starts.
static size_t segment_count(struct input *input, const Elf64_Ehdr *header) {
  Elf64_Shdr first;
  if (header->e_phnum != PN_XNUM)
    return header->e_phnum;
  if (input->access == INPUT_RANDOM && header->e_shoff &&
      input_read(input, header->e_shoff, &first, sizeof first) == sizeof first)
    return first.sh_info;
  return SIZE_MAX;
}

static bool fail_too_many(struct error *error) {
  return error_set(error, ERROR_UNSUPPORTED, "it claims more segments than the limit of %d",
                   MAX_SEGMENTS);
}

bool core_read_headers(struct input *input, struct core_headers *headers, struct error *error) {
  *headers = (struct core_headers){0};
  if (!read_file_header(input, &headers->file, error))
    return false;

  size_t count = segment_count(input, &headers->file);
  if (count > MAX_SEGMENTS && count != SIZE_MAX)
    return fail_too_many(error);
  uint64_t offset = headers->file.e_phoff;
  uint64_t data_offset = headers->file.e_shoff > offset ? headers->file.e_shoff : UINT64_MAX;
  for (; headers->count < count; offset += sizeof(Elf64_Phdr)) {
    if (count == SIZE_MAX && offset + sizeof(Elf64_Phdr) > data_offset)
      break;
    if (headers->count == MAX_SEGMENTS)
      return fail_too_many(error);
    Elf64_Phdr *segment = ARRAY_APPEND(headers->segments, headers->count);
    if (!segment)
      return error_no_memory(error);
    if (input_read(input, offset, segment, sizeof *segment) != sizeof *segment)
      return fail_truncated(input, "in its program headers", error);
    if (segment->p_filesz && segment->p_offset > offset)
      data_offset = MIN(data_offset, segment->p_offset);
  }
  return true;
}

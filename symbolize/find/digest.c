#include "symbolize/find/digest.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <sys/param.h>

enum {
  GUID_BYTES = 16,
  HASHED_BYTES = 4096,
};

bool digest_abbreviates(const struct build_id *digest, const struct build_id *id) {
  unsigned char guid[GUID_BYTES] = {0};
  memcpy(guid, id->bytes, MIN(id->size, sizeof guid));
  return id->size && digest->size == sizeof guid && memcmp(digest->bytes, guid, sizeof guid) == 0;
}

// Breakpad folds the start of .text with XOR. It takes whole rows, even past the section's end.
static bool is_hash_of_text(const struct build_id *digest, const struct binary *binary) {
  struct span text = binary_section(binary, ".text");
  if (!text.size || digest->size != GUID_BYTES)
    return false;
  struct span rest = span_from(binary->contents, (uint64_t)(text.bytes - binary->contents.bytes));
  unsigned char hash[GUID_BYTES] = {0};
  for (size_t i = 0; i < roundup(MIN(text.size, HASHED_BYTES), sizeof hash); i++)
    hash[i % sizeof hash] ^= span_byte(&rest);
  return memcmp(digest->bytes, hash, sizeof hash) == 0;
}

// LLDB takes the checksum in the debug link, or else that of the file.
static bool is_checksum(const struct build_id *digest, const struct binary *binary) {
  GElf_Word checksum;
  if (digest->size != sizeof checksum)
    return false;
  if (!dwelf_elf_gnu_debuglink(binary->elf, &checksum))
    checksum = libdeflate_crc32(0, binary->contents.bytes, binary->contents.size);
  return memcmp(digest->bytes, &checksum, sizeof checksum) == 0;
}

bool digest_matches(const struct build_id *digest, const struct binary *binary) {
  return binary->build_id.size ? digest_abbreviates(digest, &binary->build_id)
                               : is_hash_of_text(digest, binary) || is_checksum(digest, binary);
}

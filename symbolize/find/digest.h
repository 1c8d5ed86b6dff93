// What the writers of minidumps give in the place of a whole build ID.
#ifndef SYMBOLIZE_FIND_DIGEST_H
#define SYMBOLIZE_FIND_DIGEST_H

#include "symbolize/elf/binary.h"

// Whether the digest is the build ID cut or padded to the 16 bytes of a GUID.
bool digest_abbreviates(const struct build_id *digest, const struct build_id *id);

// The same, or for a file with no build ID, Breakpad's hash of its code or LLDB's checksum.
bool digest_matches(const struct build_id *digest, const struct binary *binary);

#endif

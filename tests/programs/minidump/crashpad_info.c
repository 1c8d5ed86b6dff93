// Offers the crash record to Crashpad's handler as a user stream. These are the structures that
// CrashpadInfo::AddUserDataMinidumpStream fills, and the note by which the handler finds them.
#include <stddef.h>
#include <stdint.h>

void *shstk_crash_record(size_t *size);

static struct stream {
  const struct stream *next;
  const void *start;
  size_t size;
  uint32_t type;
} stream = {.type = 0x73687374};

__attribute__((used)) static struct {
  uint32_t signature, size, version, options[3];
  const void *extra_ranges, *simple_annotations, *first_stream, *annotations;
} info __asm__("crashpad_info") = {0x43506164, sizeof info, 1, .first_stream = &stream};

__asm__(".pushsection .note.crashpad.info, \"a\", %note\n"
        ".p2align 2\n"
        ".long 9, 8, 0x4f464e49\n"
        ".asciz \"Crashpad\"\n"
        ".p2align 2\n"
        ".quad crashpad_info - .\n"
        ".popsection");

__attribute__((constructor)) static void offer_record(void) {
  stream.start = shstk_crash_record(&stream.size);
}

// Linked into any program, this installs Breakpad's handler before main. The environment steers it:
//
//   MINIDUMP         the file to write. Without it, there is no handler
//   MINIDUMP_RECORD  "0" leaves the crash record out, and "first" asks for it before the handler is
//                    installed. A program without the runtime has none

// The linters run without Breakpad's headers.
#if __has_include(<client/linux/handler/exception_handler.h>)
#include <client/linux/handler/exception_handler.h>

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

extern "C" __attribute__((weak)) void *shstk_crash_record(size_t *size);

static google_breakpad::ExceptionHandler *handler;

// Writes a dump with no crash.
extern "C" bool request_minidump() {
  return handler->WriteMinidump();
}

// A second thread's crash would start the file anew, just as the first one's ends the process.
static bool is_first_crash(void *) {
  static int count;
  return count++ == 0;
}

__attribute__((constructor)) static void install() {
  const char *path = getenv("MINIDUMP"), *record = getenv("MINIDUMP_RECORD") ?: "1";
  if (!path)
    return;
  size_t size;
  bool has_record = shstk_crash_record && strcmp(record, "0") != 0;
  if (has_record && strcmp(record, "first") == 0)
    shstk_crash_record(&size);
  google_breakpad::MinidumpDescriptor file(open(path, O_RDWR | O_CREAT | O_TRUNC, 0600));
  handler = new google_breakpad::ExceptionHandler(file, is_first_crash, nullptr, nullptr, true, -1);
  if (has_record) {
    void *block = shstk_crash_record(&size);
    handler->RegisterAppMemory(block, size);
  }
}
#endif

// Uses the whole interface, in what C99 and C++ have in common.
#include "shstk.h"

#include "registry.h"

int main(void) {
  void *frames[1];
  char text[1];
  shstk_strerror(shstk_enable());
  shstk_capture(frames, 1);
  shstk_capture_context(NULL, frames, 1);
  shstk_check_frame_pointers(NULL);
  shstk_crash_record(NULL);
  shstk_format_modules(text, sizeof text);
  shstk_format_trace(text, sizeof text, NULL);
  return shstk_log_modules(1) || shstk_log_trace(1, NULL) || shstk_report_crashes(NULL) ||
         shstk_disable() || shstk_registry.header.version != SHSTK_REGISTRY_VERSION;
}

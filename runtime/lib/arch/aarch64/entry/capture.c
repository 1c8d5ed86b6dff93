/* shstk_capture, with its usual case compiled in. */
#include "runtime/abi/shstk.h"
#include "runtime/lib/trace/usual.h"

__attribute__((noinline)) size_t(shstk_capture)(void **frames, size_t max) {
  return capture_usual(frames, max, CALLER(), copy_all);
}

/* A plugin that jumps, calls back, and counts what a capture has as it is loaded. */
#include <setjmp.h>
#include <stddef.h>

#ifdef CAPTURES
#include <shstk.h>

size_t frames_at_load;

__attribute__((noipa)) static size_t count_frames(void) {
  void *frames[64];
  return shstk_capture(frames, 64);
}

__attribute__((constructor)) static void load(void) {
  frames_at_load = count_frames();
}
#endif

__attribute__((noipa)) static void leap(jmp_buf target, int depth) {
  if (depth > 0)
    leap(target, depth - 1);
  else if (depth == 0)
    longjmp(target, 1);
  __asm__ volatile("");
}

__attribute__((noipa)) static size_t inner(size_t (*callback)(void)) {
  jmp_buf target;
  if (!setjmp(target))
    leap(target, 500);
  size_t result = callback();
  __asm__ volatile("");
  return result;
}

size_t plugin_call(size_t (*callback)(void)) {
  size_t result = inner(callback);
  __asm__ volatile("");
  return result;
}

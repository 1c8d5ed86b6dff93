// Forces each vector path on shstk_capture, and compares it at each depth with the known chain.
// It is linked statically, which gives it the runtime's hidden symbols.
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "runtime/lib/arch/arch.h"
#include "shstk.h"

enum {
  DEEPEST = 140,
  ROOM = DEEPEST + 16,
};

static void *chain[DEEPEST]; // outermost first
static size_t outer_frames;  // above chain[0]

static void check(size_t depth, size_t max) {
  void *frames[ROOM + 1];
  frames[max] = frames;
  size_t count = shstk_capture(frames, max), all = 2 + depth + outer_frames;
  assert(count == (max < all ? max : all) && frames[max] == frames);
  assert(count < 2 || frames[1] == __builtin_return_address(0));
  for (size_t i = 2; i < count && i < 2 + depth; i++)
    assert(frames[i] == chain[depth + 1 - i]);
}

static void descend(size_t depth) {
  chain[depth++] = __builtin_return_address(0);
  check(depth, ROOM);
  for (size_t max = 0; depth == DEEPEST && max < ROOM; max++)
    check(depth, max);
  if (depth < DEEPEST && depth % 3)
    descend(depth); // NOLINT(bugprone-branch-clone): two return addresses
  else if (depth < DEEPEST)
    descend(depth); // NOLINT(bugprone-branch-clone): two return addresses
}

int main(int count, char **arguments) {
  (void)arguments;
  assert(count == 1 || shstk_enable() == 0);
  void *frames[ROOM];
  outer_frames = shstk_capture(frames, ROOM) - 1;
  printf("%s", arch_shadow_sp() ? "hardware" : "software");
#ifdef __aarch64__
  descend(0);
  printf(" asimd");
#else
  static const char *const names[] = {"unchosen", "sse2", "avx2", "avx512"};
  for (unsigned path = COPY_UNCHOSEN; path <= shstk_copy_widest(); path++) {
    shstk_copy_path = (unsigned char)path;
    descend(0);
    assert(shstk_copy_path == (path == COPY_UNCHOSEN ? shstk_copy_widest() : path));
    printf(" %s", names[path]);
  }
#endif
  puts("");
  return 0;
}

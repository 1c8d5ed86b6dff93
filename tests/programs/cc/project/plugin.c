#include <shstk.h>
#include <shstk/registry.h>
#include <unistd.h>

#include "project.h"

extern __thread const struct shstk_soft_stack *shstk_soft_stack;

/* It logs the entries themselves, for a capture would also find the callers that have none. */
SHSTK_UNINSTRUMENTED static int log_entries(void) {
  void *frames[16] = {__builtin_return_address(0)};
  size_t count = 0;
  while (shstk_soft_stack->first[count].slot)
    count++;
  for (size_t i = 0; i < count; i++)
    frames[count - i] = (void *)shstk_soft_stack->first[i].return_address;
  struct shstk_log_options options = {
      .size = sizeof options, .frames = frames, .frame_count = 1 + count};
  return shstk_log_trace(STDOUT_FILENO, &options);
}

int in_plugin(void) {
  return log_entries() + 1;
}

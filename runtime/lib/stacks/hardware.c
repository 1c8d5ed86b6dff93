#include "runtime/lib/stacks/hardware.h"

#include <errno.h>
#include <sys/mman.h>

#include "runtime/abi/shstk.h"
#include "runtime/lib/stacks/overflow_timer.h"
#include "runtime/lib/unwind/callers.h"
#include "runtime/lib/unwind/walk.h"

#define MOST_SPACERS 64

/* The kernel puts a mapping in the highest hole that fits. So while a wide range of addresses is
 * taken, and each hole above it, a new shadow stack lands far below the mappings that will follow.
 * It then has room to grow. */
struct spacers {
  size_t count, sizes[MOST_SPACERS];
  char *starts[MOST_SPACERS];
};

static void map_spacers(struct spacers *spacers) {
  for (size_t size = SPACER_BYTES; size >= PAGE_BYTES && spacers->count < MOST_SPACERS;) {
    char *start = shstk_map_with(size, PROT_NONE);
    if (!start)
      return;
    if (start >= spacers->starts[0]) {
      spacers->starts[spacers->count] = start;
      spacers->sizes[spacers->count++] = size;
    } else {
      shstk_unmap(start, size);
      size /= 4;
    }
  }
}

__attribute__((noinline)) int shstk_hardware_turn_on(void) {
  if (!LIBC_ALLOWS_HARDWARE)
    return -ELIBBAD;
  struct callers callers = {.lowest_sp = ARCH_CALLER_SP()};
  int error = shstk_callers_list(&callers);
  if (error)
    return error;
  if (current_context() != &shstk_self.own)
    return -ENOEXEC;
  size_t size = callers.count * sizeof *callers.addresses;
  callers.capacity = callers.count;
  callers.addresses = shstk_map(size);
  if (!callers.addresses)
    return -ENOMEM;
  error = shstk_callers_list(&callers);
  if (!error) {
    uint64_t mask = shstk_signals_block();
    struct spacers spacers = {0};
    map_spacers(&spacers);
    error = shstk_arch_turn_on(callers.addresses, callers.capacity);
    for (size_t i = 0; i < spacers.count; i++)
      shstk_unmap(spacers.starts[i], spacers.sizes[i]);
    if (!error) {
      shstk_self.stack_top = callers.last_sp;
      shstk_self.switched_off = (struct shstk_switched_off){.reason = SHSTK_OFF_NEVER};
      shstk_region_note_new(arch_shadow_sp() + size);
    }
    shstk_signals_restore(mask);
  }
  shstk_unmap(callers.addresses, size);
  return error;
}

static size_t handlers_under_way(void) {
  const uint64_t *end = (const uint64_t *)region_end(shstk_region_current());
  size_t count = 0;
  for (const uint64_t *entry = (const uint64_t *)arch_shadow_sp(); entry < end; entry++)
    count += arch_is_token(entry);
  return count;
}

/* On AArch64 the return from a handler would try to turn the shadow stack on again, and fail. */
static void turn_off_in_handlers(size_t count) {
  struct walk walk = walk_from_here();
  for (enum step step = STEP_RETURN; count > 0 && step_moved(step);) {
    uintptr_t context = walk.sp + ARCH_SIGNAL_CONTEXT;
    step = shstk_walk_step(&walk);
    if (step == STEP_SIGNAL) {
      shstk_arch_turn_off_in((ucontext_t *)context);
      count--;
    }
  }
}

int shstk_disable(void) {
  if (!arch_shadow_sp())
    return 0;
  uint64_t mask = shstk_signals_block();
  size_t handlers = handlers_under_way();
  int error = shstk_arch_turn_off();
  if (!error) {
    turn_off_in_handlers(handlers);
    shstk_region_drop_reserve();
    shstk_self.region = shstk_self.own.region = 0;
    shstk_self.own.saved_shadow_sp = 0;
    shstk_overflow_timer_stop();
    if (shstk_self.own.soft || current_context()->soft || shstk_self.switched_off.reason)
      shstk_thread_publish();
    else
      shstk_thread_unregister();
  }
  shstk_signals_restore(mask);
  return error;
}

/* The kernel learns the size of a stack only from clone3, which an older glibc may not use. */
void shstk_hardware_fit_to_stack(void) {
  size_t needed = shstk_self.stack_size / ARCH_STACK_PER_SHADOW;
  /* glibc's account of a stack differs a little from the kernel's. */
  if (needed - needed / 16 <= region_mapped_size(shstk_self.region))
    return;
  region_t larger = shstk_region_map(needed);
  if (!larger || !shstk_arch_move_shadow_stack(region_end(shstk_self.region), region_end(larger)))
    return shstk_region_unmap(larger);
  shstk_self.region = shstk_self.own.region = shstk_self.larger_region = larger;
  shstk_thread_publish();
}

void shstk_hardware_free_larger(void) {
  if ((shstk_self.larger_region || shstk_self.reserve_bytes) && shstk_disable() == 0)
    shstk_region_unmap(shstk_self.larger_region);
}

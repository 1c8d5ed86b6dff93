/* The same bookkeeping through -finstrument-functions, for the benchmark: two arrays for each
 * thread, abandoned entries dropped, and the return address compared on exit. */
#include <stdint.h>
#include <stdlib.h>

#define HOOK __attribute__((no_instrument_function, noinline))
#define CAPACITY 65536

static __thread void *addresses[CAPACITY];
static __thread uintptr_t places[CAPACITY] = {UINTPTR_MAX};
static __thread size_t depth;

HOOK void __cyg_profile_func_enter(void *function, void *return_address) {
  (void)function;
  /* Inlined functions are instrumented too, and share their caller's place. */
  uintptr_t place = (uintptr_t)__builtin_dwarf_cfa();
  size_t top = depth;
  while (places[top] < place)
    top--;
  if (++top == CAPACITY)
    abort();
  depth = top;
  places[top] = place;
  addresses[top] = return_address;
}

HOOK void __cyg_profile_func_exit(void *function, void *return_address) {
  (void)function;
  size_t top = depth;
  while (addresses[top] != return_address)
    if (--top == 0)
      abort();
  depth = top - 1;
}

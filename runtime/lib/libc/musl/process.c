/* The functions of libc.h, for musl. */
#include <string.h>
#include <sys/auxv.h>

#include "runtime/lib/elf/loaded.h"
#include "runtime/lib/sys/soft_state.h"
#include "runtime/lib/sys/system.h"

/* A module that names the runtime's thread-local variables by initial-exec relocations cannot be
 * loaded, if dlopen loads the runtime with it. So hooks read the offsets from here. They stay 0 in
 * such a process, where each thread has the variables at another offset, and nothing is recorded.
 */
EXPORTED intptr_t shstk_soft_top_offset, shstk_soft_stack_offset;

/* In the architecture's static_tls.S. Returns 0 unless shstk_soft_top has a fixed offset. */
intptr_t shstk_arch_top_offset(void);

static pthread_t first_thread;

/* Every walk ends in musl's code, which has no CFI, and so reads it. A sandbox that the runtime has
 * not seen would kill the program for asking the kernel first. */
static void declare_code_readable(void) {
  /* The address of a function may be that of a PLT stub, but this text is in musl's own module. */
  struct elf libc;
  Elf64_Phdr code;
  if (shstk_elf_find_loaded((uintptr_t)strsignal(SIGSEGV), &libc) &&
      shstk_elf_next_segment(&libc, &(unsigned){0}, PT_LOAD, PF_R | PF_X, &code))
    shstk_readable_declare(libc.bias + code.p_vaddr, code.p_filesz);
}

bool shstk_libc_start(void) {
  if (gettid() == getpid())
    first_thread = pthread_self();
  shstk_elf_list_loaded();
  declare_code_readable();
  intptr_t offset = shstk_arch_top_offset();
  if (offset) {
    shstk_soft_stack_offset = offset + ((intptr_t)&shstk_soft_stack - (intptr_t)&shstk_soft_top);
    __atomic_store_n(&shstk_soft_top_offset, offset, __ATOMIC_RELEASE);
  }
  return offset;
}

/* The kernel puts these bytes between the auxiliary vector and the arguments' text. */
uintptr_t shstk_libc_first_stack_end(void) {
  return getauxval(AT_RANDOM);
}

/* For any thread but the first, pthread_getattr_np only copies from musl's record. */
bool shstk_libc_thread_stack(uintptr_t *low, uintptr_t *high) {
  pthread_attr_t attributes;
  void *start;
  size_t size;
  if (pthread_self() == first_thread || pthread_getattr_np(pthread_self(), &attributes) != 0 ||
      pthread_attr_getstack(&attributes, &start, &size) != 0)
    return false;
  *low = (uintptr_t)start;
  *high = *low + size;
  return true;
}

bool shstk_libc_sets_mask(const pthread_attr_t *attributes) {
  (void)attributes;
  return false;
}

size_t shstk_libc_signal_frame_bytes(void) {
  return getauxval(AT_MINSIGSTKSZ) ?: MINSIGSTKSZ;
}

const void *shstk_libc_abort_message(void) {
  return NULL;
}

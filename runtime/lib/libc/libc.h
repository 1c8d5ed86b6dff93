/* All that the runtime asks of a C library. Assembly may include this. A port is a folder here,
 * with:
 *
 *   libc.mk       the runtime's soname and flags, and the files that are left out of it
 *   libshstk.map  the shared library's version script
 *   facts.h       the constants that are listed below
 *   process.c     the functions of this file
 *   originals.c   shstk_originals_resolve, of sys/originals.h
 *   loaded.c      the functions of elf/loaded.h
 *
 * Each architecture's types.h has the library's jmp_buf too. facts.h defines these, as 0 or 1:
 *
 *   LIBC_ALLOWS_HARDWARE      the runtime can keep a hardware shadow stack right under it
 *   LIBC_HAS_STATIC_TLS       even a library that dlopen loads may use initial-exec TLS
 *   LIBC_HAS_VERSIONS         its loader heeds symbol versions
 *   LIBC_HAS_OLDEST_SIGNALS   it has sysv_signal, ssignal, sigblock and sigsetmask
 *   LIBC_LISTS_MODULES        its loader keeps the list that elf/loaded.h needs
 *   LIBC_UNLOADS              dlclose may unmap a library
 *   CFI_TAKES_A_LOCK          only dl_iterate_phdr finds a module, and that takes the loader's lock
 *
 * And these:
 *
 *   LIBC_SETJMPS, LIBC_LONGJMPS   the names of those functions
 *   ORIGINALS                     the functions whose originals the wrappers call
 *   SHARED_ORIGINALS, STATIC_ORIGINALS   those, with what each kind of runtime wraps besides
 *   LIBC_SIGNAL_WORDS             the array in a sigset_t
 *   LIBC_NO_HARDWARE              the text of -ELIBBAD */
#ifndef RUNTIME_LIB_LIBC_LIBC_H
#define RUNTIME_LIB_LIBC_LIBC_H

#include <features.h>

/* musl has no macro of its own. */
#ifdef __GLIBC__
#include "runtime/lib/libc/glibc/facts.h"
#else
#include "runtime/lib/libc/musl/facts.h"
#endif

#ifndef __ASSEMBLER__

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Called once, before the rest. Returns whether the runtime's thread-local storage lies at the same
 * offset from the thread pointer in every thread, as gates and landings need it to. */
bool shstk_libc_start(void);

/* An address just above the first thread's outermost frame. */
uintptr_t shstk_libc_first_stack_end(void);

/* Finds the calling thread's stack, if libc made it or was given it. Safe in a handler. */
bool shstk_libc_thread_stack(uintptr_t *low, uintptr_t *high);

/* Whether a thread that is made with these attributes gets its signal mask from them. */
bool shstk_libc_sets_mask(const pthread_attr_t *attributes);

/* The variable that points to the message of a failed assertion or a fatal error, or null. */
const void *shstk_libc_abort_message(void);

/* How much of a stack the kernel takes to deliver a signal. */
size_t shstk_libc_signal_frame_bytes(void);

#endif

#endif

/* GCC's __builtin_setjmp and __builtin_longjmp, which no wrapper sees. Clang lacks them on AArch64,
 * so there these stand in. They serve one buffer at a time. */
#ifndef OWN_JUMPS_H
#define OWN_JUMPS_H

#if defined __clang__ && defined __aarch64__
#include <setjmp.h>

static jmp_buf only_buffer;
#define __builtin_setjmp(buffer) ((void)(buffer), _setjmp(only_buffer))
#define __builtin_longjmp(buffer, value) _longjmp(only_buffer, value)
#endif

#endif

// Shared by a program and the plain library that it calls. Either may be built by shstk-cc.
#ifndef GAPS_H
#define GAPS_H

#include <stddef.h>

#define FUNCTION __attribute__((noipa))
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

// Where the calling function keeps its return address. It must keep a frame pointer.
#define OWN_SLOT ((void **)__builtin_frame_address(0) + 1)

void library_parse(size_t length);
void library_call(void (*function)(void));
void library_clear_own_slot(void);
int library_wait(int descriptor);

#endif

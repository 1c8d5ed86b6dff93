// The PLT stubs that GNU ld, gold, lld and mold write for x86.
#ifndef SYMBOLIZE_ARCH_X86_PLT_H
#define SYMBOLIZE_ARCH_X86_PLT_H

#include "symbolize/arch/plt_format.h"

extern const struct plt_format x86_64_plt_format, i386_plt_format;

#endif

// The PLT stubs that GNU ld, gold, lld and mold write for AArch64.
#ifndef SYMBOLIZE_ARCH_AARCH64_PLT_H
#define SYMBOLIZE_ARCH_AARCH64_PLT_H

#include "symbolize/arch/plt_format.h"

extern const struct plt_format aarch64_plt_format;

#endif

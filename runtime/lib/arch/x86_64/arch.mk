# What runtime/build.mk needs to know of x86-64.

# The runtime's code is fit for CET, and its files say so.
ARCH_FLAGS = -fcf-protection=full
ARCH_LINK_FLAGS := -Wl,-z,shstk

# For code that must leave the vector and floating-point registers alone, and the files here that
# are such code.
ARCH_NO_VECTORS := -mgeneral-regs-only
ARCH_CALLED_BY_HOOKS := code.c

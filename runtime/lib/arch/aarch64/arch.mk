# What runtime/build.mk needs to know of AArch64.

# The runtime's code is fit for BTI, signed return addresses and GCS. Its files say so as far as the
# toolchain knows of these. Its atomic operations call no library.
ARCH_FLAGS = -mbranch-protection=standard -mno-outline-atomics
ARCH_LINK_FLAGS :=

# For code that must leave the vector and floating-point registers alone, and the files here that
# are such code.
ARCH_NO_VECTORS := -mgeneral-regs-only
ARCH_CALLED_BY_HOOKS := code.c

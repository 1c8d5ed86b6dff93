# What runtime/build.mk needs to know of glibc.

RUNTIME_LIBRARY := libshstk.so.$(ABI)
LIBC_FLAGS := -ftls-model=initial-exec
LIBC_LINK_FLAGS :=
LIBC_READER_FLAGS :=
LEFT_OUT := $(ARCH_FOLDER)/static_tls.S

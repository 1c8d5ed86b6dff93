# What runtime/build.mk needs to know of musl.

# With a name of its own, no search path can give a program the other C library's runtime.
RUNTIME_LIBRARY := libshstk-musl.so.$(ABI)

# Initial-exec TLS would keep dlopen from loading the runtime. sys/soft_state.c needs one .tdata.
LIBC_FLAGS := -fno-data-sections

# musl-gcc asks the linker for neither of these.
LIBC_LINK_FLAGS := -Wl,--eh-frame-hdr,--build-id

# A thread's stack has 128 KiB, unless the program asks for more.
LIBC_READER_FLAGS := -Wl,-z,stack-size=8388608

# musl has no ucontext functions, and the rest serve only a hardware shadow stack.
LEFT_OUT := $(addprefix $(ARCH_FOLDER)/entry/,context.S context_start.S make_context.c) \
  $(addprefix runtime/lib/,fault/loader.c flow/cleanups.c flow/context.c flow/rebind.c \
    signals/exec.c signals/timers.c signals/waits.c unwind/callers.c)

# musl-gcc searches no folder that has the kernel's headers. Debian's cross compilers use the first.
KERNEL_HEADERS := /usr/$(RUNTIME_ARCH)-linux-gnu/include /usr/include/$(RUNTIME_ARCH)-linux-gnu /usr/include
BASE_FLAGS += -include common/musl.h $(KERNEL_HEADERS:%=-idirafter %)

// The code to which a signal handler returns on x86-64, as the C libraries write it.
#ifndef SYMBOLIZE_ARCH_X86_SIGNAL_TRAMPOLINE_H
#define SYMBOLIZE_ARCH_X86_SIGNAL_TRAMPOLINE_H

static const unsigned char x86_64_signal_trampoline[] = {
    0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, // mov $__NR_rt_sigreturn, %rax
    0x0f, 0x05,                               // syscall
};

#endif

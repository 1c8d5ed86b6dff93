// The code to which a signal handler returns on AArch64. It is in the vDSO, or in musl.
#ifndef SYMBOLIZE_ARCH_AARCH64_SIGNAL_TRAMPOLINE_H
#define SYMBOLIZE_ARCH_AARCH64_SIGNAL_TRAMPOLINE_H

static const unsigned char aarch64_signal_trampoline[] = {
    0x68, 0x11, 0x80, 0xd2, // mov x8, #__NR_rt_sigreturn
    0x01, 0x00, 0x00, 0xd4, // svc #0
};

#endif

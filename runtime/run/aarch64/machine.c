/* What shstk-run needs to know of AArch64. */
#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>

#include "runtime/lib/sys/system.h"

#define HAS_GCS (UINT64_C(1) << 32) /* in AT_HWCAP */
#define PROPERTY_GCS (1U << 2)

const struct arch_facts arch_facts = {
    .elf_machine = EM_AARCH64,
    .elf_machine_32_bit = EM_ARM,
    .property_type = GNU_PROPERTY_AARCH64_FEATURE_1_AND,
    .property_bit = PROPERTY_GCS,
    .property_name = "GCS mark",
    .property_flags = "-mbranch-protection=standard, by GCC 15 or later",
    .loader = "/lib/ld-linux-aarch64.so.1",
    .loader_message = "glibc.cpu.aarch64_gcs",
    .glibc_release = "2.41",
    .system_folders =
        "/lib/aarch64-linux-gnu:/usr/lib/aarch64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib",
    .capable_cpus = "FEAT_GCS, of Armv9.4",
    .system_call = "prctl",
};

/* A shadow stack could be turned on only once, so this asks for the state that there already is. */
int arch_try_shadow_stack(void) {
  int error = shstk_arch_probe();
  if (error)
    return error == -ENOSYS ? -EINVAL : error;
  uint64_t flags = 0;
  SYSCALL(SYS_prctl, GCS_GET_STATUS, &flags);
  return (int)SYSCALL(SYS_prctl, GCS_SET_STATUS, flags);
}

/* A program cannot ask the CPU. A kernel without support hides the feature. */
bool arch_cpu_has_shadow_stack(void) {
  return getauxval(AT_HWCAP) & HAS_GCS;
}

/* Nor can it see a hypervisor. */
const char *arch_hypervisor_name(void) {
  return NULL;
}

bool arch_boot_option_disables(const char *word) {
  return strcmp(word, ARCH_BOOT_OPTION) == 0;
}

/* What shstk-run needs to know of x86-64. */
#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/program.h"
#include "runtime/lib/arch/arch.h"

#define CPUID_HYPERVISOR 0x40000000

const struct arch_facts arch_facts = {
    .elf_machine = EM_X86_64,
    .elf_machine_32_bit = EM_386,
    .property_type = GNU_PROPERTY_X86_FEATURE_1_AND,
    .property_bit = GNU_PROPERTY_X86_FEATURE_1_SHSTK,
    .property_name = "SHSTK mark",
    .property_flags = "-fcf-protection -Wl,-z,shstk",
    .loader = "/lib64/ld-linux-x86-64.so.2",
    .loader_message = "with SHSTK support enabled",
    .glibc_release = "2.39",
    .system_folders =
        "/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib",
    .capable_cpus = "Intel 11th gen or AMD Zen 3",
    .system_call = "arch_prctl",
};

int arch_try_shadow_stack(void) {
  unsigned long features = 0;
  if (syscall(SYS_arch_prctl, SHADOW_STACK_STATUS, &features) == 0 && features & FEATURE_SHSTK)
    return 0;
  /* Nothing may return between the two calls: its address would not be on the new stack. */
  long result = SYS_arch_prctl;
  __asm__ volatile(
      "syscall; test %%eax, %%eax; jnz 1f\n"
      "mov %[call], %%eax; mov %[disable], %%edi; syscall\n"
      "1:"
      : "+a"(result), "+D"((long){SHADOW_STACK_ENABLE})
      : "S"((long)FEATURE_SHSTK), [call] "i"(SYS_arch_prctl), [disable] "i"(SHADOW_STACK_DISABLE)
      : "rcx", "r11", "cc", "memory");
  /* glibc may have locked the feature off in this process. The lock ends with exec. */
  bool locked = result == -EPERM && syscall(SYS_arch_prctl, SHADOW_STACK_STATUS, &features) == 0;
  return locked ? 0 : (int)result;
}

bool arch_cpu_has_shadow_stack(void) {
  unsigned a, b, c, d;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && c & bit_SHSTK;
}

const char *arch_hypervisor_name(void) {
  unsigned a, b, c, d, words[4] = {0};
  if (!__get_cpuid(1, &a, &b, &c, &d) || !(c >> 31))
    return NULL;
  __cpuid(CPUID_HYPERVISOR, a, words[0], words[1], words[2]);
  const char *name = formatted("%s", (const char *)words);
  return strcmp(name, "KVMKVMKVM") == 0 ? "KVM" : name[0] ? name : "a hypervisor";
}

bool arch_boot_option_disables(const char *word) {
  if (!starts_with(word, "clearcpuid="))
    return is_one_of(word, ARCH_BOOT_OPTION " noxsave noxsaves");
  const char *list = formatted(",%s,", strchr(word, '=') + 1);
  return strstr(list, ",shstk,") || strstr(list, ",user_shstk,") || strstr(list, ",xsaves,");
}

/* What shstk-run needs to know of x86-64. */
#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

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

bool arch_find_hypervisor(char name[HYPERVISOR_NAME_BYTES]) {
  unsigned a, b, c, d, words[HYPERVISOR_NAME_BYTES / sizeof(unsigned)] = {0};
  if (!__get_cpuid(1, &a, &b, &c, &d) || !(c >> 31))
    return false;
  __cpuid(CPUID_HYPERVISOR, a, words[0], words[1], words[2]);
  memcpy(name, words, sizeof words);
  if (strcmp(name, "KVMKVMKVM") == 0)
    name[strlen("KVM")] = '\0';
  return true;
}

static bool list_has(const char *list, const char *name) {
  for (size_t length; *list; list += length + (list[length] == ',')) {
    length = strcspn(list, ",");
    if (length == strlen(name) && memcmp(list, name, length) == 0)
      return true;
  }
  return false;
}

bool arch_boot_option_disables(const char *word) {
  static const char clear[] = "clearcpuid=";
  if (strncmp(word, clear, strlen(clear)) != 0)
    return !strcmp(word, ARCH_BOOT_OPTION) || !strcmp(word, "noxsave") || !strcmp(word, "noxsaves");
  const char *list = word + strlen(clear);
  return list_has(list, "shstk") || list_has(list, "user_shstk") || list_has(list, "xsaves");
}

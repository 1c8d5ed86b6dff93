#include "runtime/run/machine.h"

#include <cpuid.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runtime/run/output.h"

enum {
  SHSTK_ENABLE = 0x5001,
  SHSTK_DISABLE = 0x5002,
  SHSTK_STATUS = 0x5005,
  FEATURE_SHSTK = 1,
  CPUID_HYPERVISOR = 0x40000000,
};

int machine_probe(void) {
  unsigned long features = 0;
  if (syscall(SYS_arch_prctl, SHSTK_STATUS, &features) == 0 && features & FEATURE_SHSTK)
    return 0;
  /* Nothing may return between the two calls: its address would not be on the new stack. */
  long result = SYS_arch_prctl;
  __asm__ volatile(
      "syscall; test %%eax, %%eax; jnz 1f\n"
      "mov %[call], %%eax; mov %[disable], %%edi; syscall\n"
      "1:"
      : "+a"(result), "+D"((long){SHSTK_ENABLE})
      : "S"((long)FEATURE_SHSTK), [call] "i"(SYS_arch_prctl), [disable] "i"(SHSTK_DISABLE)
      : "rcx", "r11", "cc", "memory");
  /* glibc may have locked the feature off in this process. The lock ends with exec. */
  bool locked = result == -EPERM && syscall(SYS_arch_prctl, SHSTK_STATUS, &features) == 0;
  return locked ? 0 : (int)result;
}

const char *read_setting(const char *path) {
  char *line = NULL;
  FILE *file = fopen(path, "re");
  bool found = file && getline(&line, &(size_t){0}, file) > 0;
  if (file)
    fclose(file);
  return found ? strsep(&line, "\n") : "";
}

static bool clears_feature(const char *list) {
  char *rest = must_have(strdup(list));
  for (const char *name; (name = strsep(&rest, ","));)
    if (!strcmp(name, "shstk") || !strcmp(name, "user_shstk") || !strcmp(name, "xsaves"))
      return true;
  return false;
}

const char *machine_boot_option(const char *command_line) {
  static const char clear[] = "clearcpuid=";
  char *rest = must_have(strdup(command_line));
  for (const char *word; (word = strsep(&rest, " ")) && strcmp(word, "--") != 0;)
    if (!strcmp(word, "nousershstk") || !strcmp(word, "noxsave") || !strcmp(word, "noxsaves") ||
        (!strncmp(word, clear, strlen(clear)) && clears_feature(word + strlen(clear))))
      return word;
  return NULL;
}

static const char *hypervisor_name(void) {
  unsigned a, b, c, d, name[4] = {0};
  if (!__get_cpuid(1, &a, &b, &c, &d) || !(c >> 31))
    return NULL;
  __cpuid(CPUID_HYPERVISOR, a, name[0], name[1], name[2]);
  const char *text = (const char *)name;
  return !strcmp(text, "KVMKVMKVM") ? "KVM" : text[0] ? formatted("%s", text) : "a hypervisor";
}

struct machine machine_survey(void) {
  unsigned a, b, c, d;
  struct utsname system = {0};
  uname(&system);
  return (struct machine){
      .probe = machine_probe(),
      .cpu_capable = __get_cpuid_count(7, 0, &a, &b, &c, &d) && c & bit_SHSTK,
      .hypervisor = hypervisor_name(),
      .release = formatted("%s", system.release),
      .boot_option = machine_boot_option(read_setting("/proc/cmdline")),
  };
}

struct problem machine_cpu_problem(const struct machine *machine) {
  if (machine->cpu_capable || machine->probe == 0)
    return (struct problem){0};
  return (struct problem){"the CPU reports no shadow stack (it takes Intel 11th gen or AMD Zen 3)",
                          SOFT_REMEDY};
}

struct problem machine_hypervisor_problem(const struct machine *machine) {
  if (!machine->hypervisor || !machine_cpu_problem(machine).cause)
    return (struct problem){0};
  return (struct problem){
      formatted("this is a virtual machine, and %s may be hiding the CPU's shadow stack",
                machine->hypervisor),
      "have the host pass CET through, or " SOFT_REMEDY};
}

struct problem machine_kernel_problem(const struct machine *machine) {
  const char *release = machine->release;
  if (machine->probe == -EINVAL && strverscmp(release, "6.6") < 0)
    return (struct problem){formatted("Linux %s has no user shadow stacks", release),
                            "boot Linux 6.6 or later, built with CONFIG_X86_USER_SHADOW_STACK=y"};
  if (machine->probe == -EINVAL)
    return (struct problem){formatted("Linux %s was built without user shadow stacks", release),
                            "boot a kernel built with CONFIG_X86_USER_SHADOW_STACK=y"};
  bool explained = machine->probe == -EOPNOTSUPP && (!machine->cpu_capable || machine->boot_option);
  if (machine->probe == 0 || explained)
    return (struct problem){0};
  return (struct problem){
      formatted("Linux %s refuses a shadow stack: %s", release, strerror(-machine->probe)),
      machine->probe == -ENOMEM ? "raise ulimit -v, or lower ulimit -s"
                                : "look for a sandbox that filters arch_prctl, and at dmesg"};
}

struct problem machine_boot_problem(const struct machine *machine) {
  if (!machine->boot_option || machine->probe == 0)
    return (struct problem){0};
  return (struct problem){
      formatted("the boot option %s turns shadow stacks off", machine->boot_option),
      "take it off the kernel's command line, and reboot"};
}

struct problem machine_problem(const struct machine *machine) {
  const struct problem problems[] = {machine_hypervisor_problem(machine),
                                     machine_cpu_problem(machine), machine_boot_problem(machine)};
  for (size_t i = 0; i < sizeof problems / sizeof *problems; i++)
    if (problems[i].cause)
      return problems[i];
  return machine_kernel_problem(machine);
}

#include "runtime/run/machine.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "common/program.h"
#include "runtime/lib/arch/arch.h"

const char *read_setting(const char *path) {
  char *line = NULL;
  FILE *file = fopen(path, "re");
  bool found = file && getline(&line, &(size_t){0}, file) > 0;
  if (file)
    fclose(file);
  return found ? strsep(&line, "\n") : "";
}

const char *machine_boot_option(const char *command_line) {
  char *rest = must_have(strdup(command_line));
  for (const char *word; (word = strsep(&rest, " ")) && strcmp(word, "--") != 0;)
    if (arch_boot_option_disables(word))
      return word;
  return NULL;
}

struct machine machine_survey(void) {
  struct utsname system = {0};
  uname(&system);
  return (struct machine){
      .probe = arch_try_shadow_stack(),
      .cpu_capable = arch_cpu_has_shadow_stack(),
      .hypervisor = arch_hypervisor_name(),
      .release = formatted("%s", system.release),
      .boot_option = machine_boot_option(read_setting("/proc/cmdline")),
  };
}

static const char *soft_remedy(bool instrumented) {
  return instrumented ? "run the program as it is: it has a software shadow stack"
                      : REBUILD " for a software shadow stack";
}

struct problem machine_cpu_problem(const struct machine *machine, bool instrumented) {
  if (machine->cpu_capable || machine->probe == 0)
    return (struct problem){0};
  return (struct problem){
      formatted("the CPU reports no shadow stack (it takes %s)", arch_facts.capable_cpus),
      soft_remedy(instrumented)};
}

struct problem machine_hypervisor_problem(const struct machine *machine, bool instrumented) {
  if (!machine->hypervisor || !machine_cpu_problem(machine, instrumented).cause)
    return (struct problem){0};
  return (struct problem){
      formatted("this is a virtual machine, and %s may be hiding the CPU's shadow stack",
                machine->hypervisor),
      formatted("have the host pass " ARCH_FEATURE " through, or %s", soft_remedy(instrumented))};
}

struct problem machine_kernel_problem(const struct machine *machine) {
  const char *release = machine->release;
  if (machine->probe == -EINVAL && strverscmp(release, ARCH_KERNEL_RELEASE) < 0)
    return (struct problem){formatted("Linux %s has no user shadow stacks", release),
                            "boot Linux " ARCH_KERNEL_RELEASE
                            " or later, built with " ARCH_KERNEL_OPTION "=y"};
  if (machine->probe == -EINVAL)
    return (struct problem){formatted("Linux %s was built without user shadow stacks", release),
                            "boot a kernel built with " ARCH_KERNEL_OPTION "=y"};
  bool explained = machine->probe == -EOPNOTSUPP && (!machine->cpu_capable || machine->boot_option);
  if (machine->probe == 0 || explained)
    return (struct problem){0};
  return (struct problem){
      formatted("Linux %s refuses a shadow stack: %s", release, strerror(-machine->probe)),
      machine->probe == -ENOMEM
          ? "raise ulimit -v, or lower ulimit -s"
          : formatted("look for a sandbox that filters %s, and at dmesg", arch_facts.system_call)};
}

struct problem machine_boot_problem(const struct machine *machine) {
  if (!machine->boot_option || machine->probe == 0)
    return (struct problem){0};
  return (struct problem){
      formatted("the boot option %s turns shadow stacks off", machine->boot_option),
      "take it off the kernel's command line, and reboot"};
}

struct problem machine_problem(const struct machine *machine, bool instrumented) {
  const struct problem problems[] = {machine_hypervisor_problem(machine, instrumented),
                                     machine_cpu_problem(machine, instrumented),
                                     machine_boot_problem(machine)};
  for (size_t i = 0; i < sizeof problems / sizeof *problems; i++)
    if (problems[i].cause)
      return problems[i];
  return machine_kernel_problem(machine);
}

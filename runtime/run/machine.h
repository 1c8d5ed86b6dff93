/* What this CPU and kernel can do, and what stands in the way. */
#ifndef RUNTIME_RUN_MACHINE_H
#define RUNTIME_RUN_MACHINE_H

#include <stdbool.h>

#include "runtime/run/program.h"

#define REBUILD "rebuild with CC='shstk-cc gcc'"

struct machine {
  int probe;               /* arch_try_shadow_stack's result */
  bool cpu_capable;        /* as the CPU tells it, which a hypervisor controls */
  const char *hypervisor;  /* its name, or null */
  const char *release;     /* the kernel's */
  const char *boot_option; /* the one that turns shadow stacks off, or null */
};

struct machine machine_survey(void);

/* The option on a kernel's command line that turns shadow stacks off, or null. */
const char *machine_boot_option(const char *command_line);

/* `instrumented` says that the program has a software shadow stack, which changes the remedy. */
struct problem machine_cpu_problem(const struct machine *machine, bool instrumented);
struct problem machine_hypervisor_problem(const struct machine *machine, bool instrumented);
struct problem machine_kernel_problem(const struct machine *machine);
struct problem machine_boot_problem(const struct machine *machine);

/* The one to tell first. There always is one if the probe failed. */
struct problem machine_problem(const struct machine *machine, bool instrumented);

/* The first line of a file in /proc, or "". */
const char *read_setting(const char *path);

#endif

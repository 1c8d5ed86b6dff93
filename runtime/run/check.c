#include "runtime/run/check.h"

#include <stdio.h>
#include <string.h>

#include "runtime/arch/arch.h"
#include "runtime/run/findings.h"
#include "runtime/run/objects.h"
#include "runtime/run/output.h"
#include "runtime/run/preload.h"

/* To stay on one screen, a longer list has file names only, several to a line. */
#define MAX_PATHS_LISTED 5
#define LIST_WIDTH 76

static void check_machine(const struct machine *machine) {
  finding_unless(machine_cpu_problem(machine), "CPU", "has a shadow stack");
  if (machine->hypervisor)
    finding_unless(machine_hypervisor_problem(machine), "virtual machine",
                   formatted("%s passes it through", machine->hypervisor));
  finding_unless(machine_kernel_problem(machine), "kernel",
                 formatted("Linux %s supports user shadow stacks", machine->release));
  finding_unless(machine_boot_problem(machine), "boot options", "none turns them off");
}

static const char *find_text(const struct file *file, const char *text) {
  const char *found = memmem(file->bytes, file->size, text, strlen(text));
  return found ? file_string(file, (size_t)(found - file->bytes) + strlen(text)) : NULL;
}

/* The loader's own messages tell its version, and whether it has shadow stack code. */
static void check_glibc(const char *loader) {
  struct file file;
  file_open(&file, loader);
  const char *banner = find_text(&file, "release version ");
  int length = banner ? (int)strspn(banner, "0123456789.") : 0;
  const char *version = length > 1 ? formatted("%.*s", length - 1, banner) : "this version";
  if (!find_text(&file, arch_facts.loader_message))
    finding(GRADE_OK, "glibc",
            formatted("%s has no " ARCH_FEATURE " code; the runtime stands in", version), NULL);
  else if (strverscmp(version, arch_facts.glibc_release) < 0)
    finding(GRADE_OK, "glibc",
            formatted("%s predates Linux's " ARCH_FEATURE "; the runtime stands in", version),
            NULL);
  else
    finding(GRADE_OK, "glibc",
            formatted("%s has " ARCH_FEATURE " code, for GLIBC_TUNABLES=" ARCH_TUNABLE, version),
            NULL);
  file_close(&file);
}

static bool lacks_mark(const struct object *object) {
  return object->path && !elf_has_shstk_mark(&object->file);
}

static void list_unmarked(const struct object *objects, bool briefly) {
  const char *line = NULL;
  for (const struct object *object = objects; object; object = object->next) {
    if (!lacks_mark(object))
      continue;
    const char *name = briefly ? basename(object->path) : object->path;
    bool fits = briefly && line && strlen(line) + strlen(name) < LIST_WIDTH;
    if (line && !fits)
      finding_detail(line);
    line = fits ? formatted("%s %s", line, name) : name;
  }
  if (line)
    finding_detail(line);
}

static void check_marks(const struct object *objects) {
  size_t count = 0, unmarked = 0;
  for (const struct object *object = objects; object; object = object->next) {
    if (!object->path)
      finding(GRADE_WARN, "libraries", formatted("%s was not found", object->name),
              "install it, or set LD_LIBRARY_PATH");
    count += object->path != NULL;
    unmarked += lacks_mark(object);
  }
  if (!unmarked) {
    finding(GRADE_OK, arch_facts.mark_name, formatted("on all objects (%zu)", count), NULL);
    return;
  }
  finding(GRADE_NOTE, arch_facts.mark_name,
          formatted("missing from %zu of %zu objects; glibc's tunable needs it, shstk-run does not",
                    unmarked, count),
          NULL);
  list_unmarked(objects, unmarked > MAX_PATHS_LISTED);
  finding_detail(formatted("-> to mark one, build it with %s", arch_facts.mark_flags));
}

static bool check_program(const struct program *program) {
  bool usable = finding_unless(program->problem, "program",
                               formatted("%s can load the runtime", program->binary));
  const struct object *objects = objects_of(program);
  if (objects)
    check_marks(objects);
  return usable;
}

bool check(const struct machine *machine, const struct program *program) {
  check_machine(machine);
  check_glibc(program && program->loader && !program->rejects_runtime ? program->loader
                                                                      : arch_facts.loader);
  const char *library;
  struct problem problem = preload_find(&library);
  bool usable = finding_unless(problem, "runtime", library);
  check_cores();
  usable &= !program || check_program(program);
  usable &= machine->probe == 0;
  printf("\nshstk-run %s give %s a hardware shadow stack.\n", usable ? "can" : "cannot",
         program ? "this program" : "programs");
  return usable;
}

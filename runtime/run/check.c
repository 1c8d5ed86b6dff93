#include "runtime/run/check.h"

#include <stdio.h>
#include <string.h>

#include "common/program.h"
#include "runtime/lib/arch/arch.h"
#include "runtime/run/findings.h"
#include "runtime/run/objects.h"
#include "runtime/run/preload.h"

/* To stay on one screen, a longer list has file names only, several to a line. */
#define MAX_PATHS_LISTED 5

static void check_machine(const struct machine *machine, bool instrumented) {
  finding_unless(machine_cpu_problem(machine, instrumented), "CPU", "has a shadow stack");
  if (machine->hypervisor)
    finding_unless(machine_hypervisor_problem(machine, instrumented), "virtual machine",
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
  const char *text = "has " ARCH_FEATURE " code, for GLIBC_TUNABLES=" ARCH_TUNABLE;
  if (!find_text(&file, arch_facts.loader_message))
    text = "has no " ARCH_FEATURE " code; the runtime stands in";
  else if (strverscmp(version, arch_facts.glibc_release) < 0)
    text = "predates Linux's " ARCH_FEATURE "; the runtime stands in";
  finding(GRADE_OK, "glibc", formatted("%s %s", version, text), NULL);
}

static bool lacks_property(const struct object *object) {
  return object->path && !elf_declares_shadow_stack(&object->file);
}

static bool is_found(const struct object *object) {
  return object->path != NULL;
}

static bool check_found(const struct object *objects) {
  bool all_found = true;
  for (const struct object *object = objects; object; object = object->next) {
    if (!object->path)
      finding(GRADE_WARN, "libraries", formatted("%s was not found", object->name),
              "install it, or set LD_LIBRARY_PATH");
    all_found &= is_found(object);
  }
  return all_found;
}

static void check_properties(const struct object *objects) {
  size_t count = objects_count(objects, is_found), lacking = objects_count(objects, lacks_property);
  if (!lacking) {
    finding(GRADE_OK, arch_facts.property_name, formatted("on all objects (%zu)", count), NULL);
    return;
  }
  finding(GRADE_NOTE, arch_facts.property_name,
          formatted("missing from %zu of %zu objects; glibc's tunable needs it, shstk-run does not",
                    lacking, count),
          NULL);
  finding_objects(objects, lacks_property, lacking > MAX_PATHS_LISTED);
  finding_detail(formatted("-> to mark one, build it with %s", arch_facts.property_flags));
}

static bool check_program(const struct program *program, const struct object *objects) {
  bool usable = finding_unless(program->problem, "program",
                               formatted("%s can load the runtime", program->binary));
  if (objects) {
    check_found(objects);
    check_properties(objects);
    check_software(objects);
  }
  return usable;
}

bool check(const struct machine *machine, const struct program *program) {
  const struct object *objects = program ? objects_of(program) : NULL;
  check_machine(machine, objects && object_is_instrumented(objects));
  if (LIBC_ALLOWS_HARDWARE)
    check_glibc(program && program->loader && !program->rejects_runtime ? program->loader
                                                                        : arch_facts.loader);
  const char *library;
  struct problem problem = preload_find(&library);
  bool usable = finding_unless(problem, "runtime", library);
  check_cores();
  usable &= !program || check_program(program, objects);
  usable &= machine->probe == 0;
  printf("\nshstk-run %s give %s a hardware shadow stack.\n", usable ? "can" : "cannot",
         program ? "this program" : "programs");
  const char *verdict = software_verdict(objects);
  if (verdict)
    puts(verdict);
  return usable;
}

bool check_software_only(const struct program *program) {
  const struct object *objects = objects_of(program);
  if (strcmp(program->path, program->binary) != 0)
    finding(GRADE_NOTE, "script",
            formatted("%s is a script, so this is about %s", program->path, program->binary),
            "name the program that it starts; libtool keeps that in .libs/");
  if (!objects)
    finding_unless(program->problem, "program", program->binary);
  bool sound = check_found(objects);
  sound &= objects && check_software(objects);
  printf("\n%s\n", software_verdict(objects) ?: "No software shadow stack was found.");
  return sound;
}

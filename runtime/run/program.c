#include "runtime/run/program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/program.h"
#include "runtime/lib/arch/arch.h"
#include "runtime/run/elf_file.h"

/* The kernel's limits for scripts. */
#define MAX_INTERPRETERS 5
#define FIRST_LINE_BYTES 256

#define LINK_REMEDY "link it with libshstk and call shstk_enable()"

static int check_executable(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0 || faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) != 0)
    return -errno;
  return S_ISREG(status.st_mode) ? 0 : -EACCES;
}

static int search_path(const char *name, const char **path) {
  *path = name;
  if (!name[0] || strchr(name, '/'))
    return check_executable(name);
  const char *folder = getenv("PATH") ?: "/bin:/usr/bin";
  for (int result = -ENOENT;; folder++) {
    int length = (int)strcspn(folder, ":");
    *path = formatted("%.*s/%s", length ?: 1, length ? folder : ".", name);
    int error = check_executable(*path);
    if (!error)
      return 0;
    if (error == -EACCES)
      result = error;
    folder += length;
    if (!*folder)
      return result;
  }
}

/* A file that is neither ELF nor starts with #! is given to the shell. */
static const char *interpreter_of(const struct file *script) {
  char *line = must_have(
      strndup(script->bytes, script->size < FIRST_LINE_BYTES ? script->size : FIRST_LINE_BYTES));
  if (strncmp(line, "#!", 2) != 0)
    return "/bin/sh";
  char *name = line + 2 + strspn(line + 2, " \t");
  name[strcspn(name, " \t\n")] = '\0';
  return name[0] ? name : "/bin/sh";
}

/* How exec would raise the program's privileges, which makes the loader ignore LD_PRELOAD. */
static const char *privilege_of(const char *path) {
  struct stat status;
  struct statvfs mount;
  if (stat(path, &status) != 0 || (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID))
    return NULL;
  bool changes_ids = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
  if (changes_ids && status.st_mode & S_ISUID && status.st_uid != getuid())
    return "is set-user-ID";
  if (changes_ids && status.st_mode & S_ISGID && status.st_mode & S_IXGRP &&
      status.st_gid != getgid())
    return "is set-group-ID";
  if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
    return "has file capabilities";
  return NULL;
}

static void refuse(struct program *program, const char *what, const char *remedy) {
  program->problem = (struct problem){formatted("%s %s", program->binary, what), remedy};
}

static void inspect_native(struct program *program, const struct file *file) {
  const char *soname = elf_dynamic_string(file, DT_SONAME, 0);
  bool is_loader = soname && strcmp(soname, basename(arch_facts.loader)) == 0;
  program->loader = is_loader ? program->binary : elf_interpreter(file);
  if (!program->loader) {
    refuse(program, "is statically linked, so nothing can be preloaded into it", LINK_REMEDY);
  } else if (strstr(basename(program->loader), "musl")) {
    refuse(program, "uses musl, with which the runtime can keep only a software shadow stack",
           "build it with shstk-cc, and run it without shstk-run");
    program->rejects_runtime = true;
  }
}

static int inspect_elf(struct program *program, const struct file *file) {
  enum elf_kind kind = elf_kind(file);
  if (kind == ELF_DAMAGED)
    return -ENOEXEC;
  if (kind == ELF_NATIVE) {
    inspect_native(program, file);
    return program->loader && access(program->loader, F_OK) != 0 ? -errno : 0;
  }
  refuse(program,
         kind == ELF_32_BIT ? "is a 32-bit program, to which Linux gives no shadow stack"
                            : "is built for another kind of CPU",
         "use an " ARCH_NAME " build of it");
  program->rejects_runtime = true;
  return 0;
}

static int inspect(struct program *program) {
  for (int depth = 0; depth <= MAX_INTERPRETERS; depth++) {
    struct file file;
    int error = check_executable(program->binary);
    if (error)
      return error;
    if (!file_open(&file, program->binary)) {
      refuse(program, "cannot be read, so there is no telling whether it would load the runtime",
             "make it readable");
      return 0;
    }
    if (elf_kind(&file) != ELF_NONE)
      return inspect_elf(program, &file);
    program->binary = interpreter_of(&file);
  }
  return -ELOOP;
}

int program_find(const char *name, struct program *program) {
  *program = (struct program){0};
  int error = search_path(name, &program->path);
  if (error)
    return error;
  program->binary = program->path;
  error = inspect(program);
  const char *privilege = error ? NULL : privilege_of(program->binary);
  if (privilege && !program->rejects_runtime)
    refuse(program, formatted("%s, so the loader ignores LD_PRELOAD", privilege),
           "run a plain copy of it, or " LINK_REMEDY);
  return error;
}

int program_find_or_library(const char *name, struct program *program) {
  struct file file;
  if (!strchr(name, '/') || !file_open(&file, name) || elf_kind(&file) != ELF_NATIVE ||
      !elf_is_library(&file))
    return program_find(name, program);
  *program = (struct program){.path = name, .binary = name, .loader = arch_facts.loader};
  return 0;
}

#include "runtime/cc/flags.h"

#include <stdlib.h>

#include "common/complain.h"
#include "common/program.h"
#include "runtime/cc/libc.h"
#include "runtime/cc/machine.h"

/* The build makes this: SYSTEM_LIBDIRS. */
#include "cc_settings.h"

/* The runtime wraps C++'s personality function. runtime/lib/hooks/exception.c says why. */
#define WRAP_EXCEPTIONS                                                                            \
  "--wrap=__gxx_personality_v0,-u,__wrap___gxx_personality_v0,-u,__cxa_call_unexpected"

void flags_add_headers(struct command *command, const struct installation *installation) {
  command_add(command, "-isystem");
  command_add(command, formatted("%s/include", installation->tools));
}

void flags_add_for_pass(struct command *command, const struct jobs *jobs) {
  command_add(command, "-fasynchronous-unwind-tables");
  /* Only Clang's comments tell a tail call from a jump by a table. */
  command_add(command, jobs->kind == COMPILER_GCC ? "-fdwarf2-cfi-asm" : "-fverbose-asm");
  if (jobs->kind == COMPILER_CLANG)
    machine_add_clang_flags(command, jobs);
}

void flags_add_separate_assembler(struct command *command, const struct jobs *jobs) {
  if (command_find(&jobs->compiler, "-no-integrated-as"))
    return;
  command_add_split(command, "-fno-integrated-as -fbinutils-version=none");
  if (command_find(&jobs->compiler, "-faddrsig"))
    command_add(command, "-faddrsig");
  if (!command_find(&jobs->compiler, "-fno-dwarf-directory-asm -fembed-bitcode=*"))
    command_add(command, "-fdwarf-directory-asm");
  /* The profile would be named after the temporary file. */
  const char *profile = command_find(&jobs->compiler, "-ftime-trace=*");
  if (profile && jobs->compile_count == 1)
    command_add(command, profile);
  /* For a separate assembler, Clang writes the file only under this spelling. */
  if (command_find(&jobs->compiler, "-split-dwarf-output"))
    command_add(command, "-gsplit-dwarf");
}

/* A library is passed with -Xlinker, so that a -x among the user's arguments does not apply to it.
 */
static void tell_linker(struct command *command, const char *word) {
  command_add(command, "-Xlinker");
  command_add(command, word);
}

static void add_library(struct command *command, const struct runtime *runtime, const char *name) {
  tell_linker(command, formatted("%s/%s", runtime->folder, name));
}

static bool is_libc(const char *word) {
  return is_one_of(word, "-lc -l:libc.* --library=c") ||
         is_one_of(basename(word), "libc.a libc.so*");
}

static bool is_support_library(const char *word) {
  return is_libc(word) || is_one_of(word, "-lgcc* -lunwind -l:libunwind.*") ||
         is_one_of(basename(word), "libgcc* libclang_rt.builtins*");
}

static bool links_libc(const struct jobs *jobs) {
  ARRAY_FOR_EACH (word, jobs->linker.words, jobs->linker.count) {
    if (is_libc(*word))
      return true;
  }
  return false;
}

/* Where the program names the system's libraries itself, ours would come too late to use them. */
static void repeat_support_libraries(struct command *command, const struct jobs *jobs) {
  tell_linker(command, "--start-group");
  ARRAY_FOR_EACH (word, jobs->linker.words, jobs->linker.count) {
    if (is_support_library(*word))
      tell_linker(command, *word);
  }
  tell_linker(command, "--end-group");
}

/* A symbol binds to the first library that defines it, so the runtime must come before any -lc that
 * the command has, as libtool's do. */
static void put_runtime_before_libc(struct command *command, const struct runtime *runtime) {
  struct command changed = {0};
  ARRAY_FOR_EACH (word, command->words, command->count) {
    if (strcmp(*word, "-lc") == 0 && word > command->words && !starts_with(word[-1], "-X"))
      add_library(&changed, runtime, runtime->shared_library);
    command_add(&changed, *word);
  }
  *command = changed;
}

static void add_static_runtime(struct command *command, const struct runtime *runtime) {
  command_add(command, formatted("-Wl,--eh-frame-hdr,-u,shstk_enable,%s", runtime->wrap_flags));
  add_library(command, runtime, "libshstk-cc-static.a");
  add_library(command, runtime, "libshstk.a");
}

static void add_run_path(struct command *command, const char *folders) {
  tell_linker(command, "-rpath");
  tell_linker(command, folders);
}

static void add_shared_runtime(struct command *command, const struct runtime *runtime,
                               const struct jobs *jobs) {
  put_runtime_before_libc(command, runtime);
  add_library(command, runtime, "libshstk-cc.a");
  add_library(command, runtime, runtime->shared_library);
  if (is_one_of(runtime->folder, SYSTEM_LIBDIRS))
    return;
  /* The linker reads this variable only if it is given no run path. */
  const char *by_default = getenv("LD_RUN_PATH");
  if (by_default && *by_default &&
      !command_find(&jobs->linker, "-rpath -rpath=* --rpath --rpath=* -R*"))
    add_run_path(command, by_default);
  add_run_path(command, runtime->folder);
}

/* A command may name the runtime itself, by pkg-config's flags, which lead to the system's own. */
static void search_runtime_first(struct command *command, const struct runtime *runtime) {
  struct command changed = {0};
  bool is_added = false;
  ARRAY_FOR_EACH (word, command->words, command->count) {
    if (!is_added && starts_with(*word, "-L") && !starts_with(word[-1], "-X")) {
      command_add(&changed, formatted("-L%s", runtime->folder));
      is_added = true;
    }
    command_add(&changed, *word);
  }
  if (!is_added)
    command_add(&changed, formatted("-L%s", runtime->folder));
  *command = changed;
}

/* The runtime finds CFI by its index, and the readers know a file by its build ID. */
static void add_what_musl_gcc_omits(struct command *command, const struct jobs *jobs) {
  tell_linker(command, "--eh-frame-hdr");
  if (!command_find(&jobs->linker, "--build-id*"))
    tell_linker(command, "--build-id");
}

void flags_add_libraries(struct command *command, const struct installation *installation,
                         const struct jobs *jobs) {
  if (!links_libc(jobs)) {
    complain("%s gets no shadow stack, for it is linked without the C library",
             command_value(&jobs->linker, "-o") ?: "a.out");
    return tell_linker(command, formatted("%s/libshstk-cc-idle.a", installation->libraries));
  }
  struct runtime runtime = installation_runtime(installation, libc_of_link(jobs));
  if (runtime.is_second)
    search_runtime_first(command, &runtime);
  if (runtime.is_for_musl)
    add_what_musl_gcc_omits(command, jobs);
  command_add(command, "-Wl," WRAP_EXCEPTIONS);
  if (jobs->is_static)
    add_static_runtime(command, &runtime);
  else
    add_shared_runtime(command, &runtime, jobs);
  if (command_find(command, "-nostdlib -nodefaultlibs -nolibc"))
    repeat_support_libraries(command, jobs);
}

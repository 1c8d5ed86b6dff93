#include "runtime/cc/flags.h"

#include <stdlib.h>
#include <unistd.h>

#include "runtime/cc/machine.h"
#include "symbolize/base/complain.h"
#include "symbolize/base/program.h"

/* The build makes this: GCC_HOOKS, WRAP_FLOW, WRAP_ALL, SYSTEM_LIBDIRS and TOOLS_FOLDER. */
#include "cc_settings.h"

static bool is_home(const char *folder, struct home *home) {
  home->libraries = realpath(folder, NULL);
  home->tools = formatted("%s/" TOOLS_FOLDER, home->libraries ?: "");
  return home->libraries && access(formatted("%s/as", home->tools), X_OK) == 0;
}

struct home home_find(void) {
  const char *beside = own_folder();
  const char *installed = formatted("%s/" SHSTK_LIBDIR_FROM_BINDIR, beside);
  struct home home;
  if (is_home(beside, &home) || is_home(installed, &home))
    return home;
  complain(TOOLS_FOLDER "/as is in neither %s nor %s; install it with shstk-cc, by make install",
           beside, installed);
  exit(EXIT_LAUNCHER_FAILED);
}

void flags_add_headers(struct command *command, const struct home *home) {
  command_add(command, "-isystem");
  command_add(command, formatted("%s/include", home->tools));
}

void flags_add_inline(struct command *command, enum family family) {
  /* Our assembler reads the unwind rules, and knows a compiler's work by its signature. Only
   * Clang's comments tell a tail call from a jump by a table. */
  command_add_split(command, "-fasynchronous-unwind-tables -fident");
  command_add_split(command,
                    family == FAMILY_GCC ? "-fdwarf2-cfi-asm" : "-fno-integrated-as -fverbose-asm");
  if (family == FAMILY_CLANG)
    command_add_split(command, machine_clang_inline_flags);
}

void flags_add_hooks(struct command *command, enum family family) {
  command_add_split(command, family == FAMILY_GCC
                                 ? "-fprofile " GCC_HOOKS
                                 : "-finstrument-functions-after-inlining "
                                   "-Xclang -finstrument-function-entry-bare "
                                   "-Xclang -mframe-pointer=all -fno-optimize-sibling-calls");
}

/* A file is given this way so that no -x applies to it. */
static void tell_linker(struct command *command, const char *word) {
  command_add(command, "-Xlinker");
  command_add(command, word);
}

static void add_library(struct command *command, const struct home *home, const char *name) {
  tell_linker(command, formatted("%s/%s", home->libraries, name));
}

/* GCC for AArch64 says -Bstatic, as a user may for a few libraries of a dynamic program. */
static bool links_statically(const struct jobs *jobs) {
  const struct command *words = &jobs->linker_words;
  return jobs_find(words, "-static") ||
         (jobs_find(words, "-Bstatic") && !jobs_find(words, "-shared -dynamic-linker"));
}

/* Any object may have fallen back to the hooks. But a tracer's hooks have the same names. */
static void add_hook_library(struct command *command, const struct home *home,
                             const struct jobs *jobs, bool with_hooks) {
  bool by_gcc = jobs->family == FAMILY_GCC;
  if (with_hooks)
    command_add(command, by_gcc ? "-Wl,-u,__return__" : "-Wl,-u,shstk_clang_hooks");
  if (with_hooks && by_gcc && links_statically(jobs))
    command_add(command, "-Wl,-u,shstk_static_hooks");
  if (with_hooks || !jobs_find(command, "-p -pg -mfentry -finstrument-function*"))
    add_library(command, home, by_gcc ? "libshstk-soft.a" : "libshstk-soft-clang.a");
}

void flags_add_libraries(struct command *command, const struct home *home, const struct jobs *jobs,
                         bool with_hooks) {
  /* With --wrap, a library's jumps and contexts reach the runtime even in a program that loads it
   * after libc. */
  command_add(command, "-Wl," WRAP_FLOW);
  add_hook_library(command, home, jobs, with_hooks);
  if (links_statically(jobs) && !jobs_find(&jobs->linker_words, "-shared")) {
    command_add(command, "-Wl,--eh-frame-hdr,-u,shstk_enable," WRAP_ALL);
    command_add(command, "-Wl,-u,shstk_static_inline_hooks,--wrap=__libc_start_main,"
                         "-u,__wrap___libc_start_main");
    add_library(command, home, "libshstk-cc-static.a");
    add_library(command, home, "libshstk.a");
    return;
  }
  add_library(command, home, "libshstk-cc.a");
  add_library(command, home, SHARED_LIBRARY);
  if (!is_one_of(home->libraries, SYSTEM_LIBDIRS)) {
    tell_linker(command, "-rpath");
    tell_linker(command, home->libraries);
  }
}

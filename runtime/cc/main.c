/* shstk-cc COMPILER ARG...: compiles and links as COMPILER does, with a software shadow stack. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/complain.h"
#include "common/program.h"
#include "runtime/cc/assemblers.h"
#include "runtime/cc/launch.h"
#include "runtime/cc/linkers.h"
#include "runtime/cc/machine.h"
#include "runtime/cc/shortcut.h"

/* The build makes this: RUNTIME_ARCH and PORTS. */
#include "cc_settings.h"

/* Programs that run the compiler that follows them. */
#define LAUNCHERS "ccache sccache shstk-cc"
#define QUERIES "--version --help* --target-help -dumpversion -dumpfullversion -dumpmachine -###"

static const char usage[] =
    "Usage: shstk-cc COMPILER [ARGUMENT...]\n"
    "Compile and link as COMPILER does, with a software shadow stack and <shstk.h>.\n"
    "COMPILER is GCC or Clang, for C or C++. ccache may come before it. If an\n"
    "option comes first, it is cc.\n"
    "\n"
    "  make CC='shstk-cc gcc' CXX='shstk-cc g++'\n"
    "\n"
    "  -h, --help     show this text\n"
    "  -V, --version  show the version\n"
    "\n"
    "shstk-run --check=software PROGRAM tells how much of a program is covered.\n";

static _Noreturn void finish_printing(void) {
  if (fflush(stdout) == 0 && !ferror(stdout))
    exit(EXIT_SUCCESS);
  complain("cannot write to standard output");
  exit(EXIT_LAUNCHER_FAILED);
}

static void read_own_options(const char *first) {
  if (first && is_one_of(first, "-h --help")) {
    fputs(usage, stdout);
    finish_printing();
  }
  if (first && is_one_of(first, "-V --version")) {
    puts("shstk-cc " SHSTK_VERSION);
    finish_printing();
  }
  if (!first) {
    complain("the compiler must come first, as in: shstk-cc gcc -c file.c");
    exit(EXIT_LAUNCHER_FAILED);
  }
}

static void refuse_the_impossible(const struct jobs *jobs, const char *compiler) {
  if (jobs->kind == COMPILER_UNKNOWN)
    complain("%s is neither GCC nor Clang, so it can make no software shadow stack", compiler);
  else if (jobs->compile_count && command_find(&jobs->compiler, "-fsplit-stack"))
    complain("a software shadow stack cannot be used with -fsplit-stack");
  else
    return;
  exit(EXIT_LAUNCHER_FAILED);
}

static void explain_other_machine(const char *target) {
  complain("this code is for another machine than the runtime's, and gets no shadow stack");
  int length = (int)strcspn(target, "-");
  if (is_among(target, length, PORTS) && !is_among(target, length, RUNTIME_ARCH))
    complain("this shstk-cc serves " RUNTIME_ARCH ". Build one for %1$.*2$s from shstk's source: "
             "make shstk-cc CC=%1$.*2$s-linux-gnu-gcc LAUNCHER_CC=cc BUILD=build/%1$.*2$s",
             target, length);
}

/* CMake takes "shstk-" for a cross compiler's prefix, and for link-time optimization it then wants
 * shstk-gcc-ar and its like. Those are links to this program. Plain ar finds plugins too. */
static void stand_in_for_archiver(char **arguments) {
  char *name = basename(arguments[0]);
  if (!is_one_of(name, "shstk-gcc-ar shstk-gcc-ranlib shstk-llvm-ar shstk-llvm-ranlib"))
    return;
  arguments[0] = strchr(name, '-') + 1;
  execvp(arguments[0], arguments);
  arguments[0] = strrchr(name, '-') + 1;
  struct command command = {0};
  command_add_all(&command, arguments);
  command_become(&command);
}

int main(int count, char **arguments) {
  complain_as("shstk-cc", NULL);
  signal(SIGCHLD, SIG_DFL); /* If it were ignored, no child could be waited for. */
  /* A plain build may need no temporary file, or find another place. */
  if (access(getenv("TMPDIR") ?: P_tmpdir, W_OK | X_OK) != 0)
    unsetenv("TMPDIR");
  if (count == 0)
    return EXIT_LAUNCHER_FAILED;
  /* Compilers run links to this program under these names. */
  if (is_one_of(basename(arguments[0]), "as"))
    return assemblers_stand_in(arguments);
  if (is_one_of(basename(arguments[0]), "ld ld.lld"))
    return linkers_stand_in(arguments);
  stand_in_for_archiver(arguments);
  char **words = arguments + 1, **compiler = words;
  read_own_options(*words);
  /* Go drops all but the first word of CC, and rustc's linker is one word. */
  if (**words == '-')
    *(compiler = --words) = "cc";
  while (compiler[1] && *compiler[1] != '-' &&
         is_one_of(basename(*compiler), LAUNCHERS " " REMOTE_LAUNCHERS))
    compiler++;

  struct command command = {0};
  command_add_all(&command, words);
  if (command_find(&command, QUERIES))
    command_become(&command);
  for (char **argument = compiler; *argument; argument++)
    files_make_rereadable(*argument);
  if (compiler == words)
    shortcut_try(compiler);
  struct jobs jobs = jobs_ask(compiler);
  refuse_the_impossible(&jobs, *compiler);
  if (machine_is_target(&jobs))
    launch(words, compiler, &jobs);
  if (jobs.compile_count)
    explain_other_machine(jobs.target ?: "");
  command_become(&command);
}

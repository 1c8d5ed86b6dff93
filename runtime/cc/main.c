/* shstk-cc COMPILER ARG...: compiles and links as COMPILER does, with a software shadow stack. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/abi/settings.h"
#include "runtime/cc/flags.h"
#include "runtime/cc/machine.h"
#include "symbolize/base/complain.h"
#include "symbolize/base/program.h"

/* The build makes this: RUNTIME_ARCH, PORTS, ASSEMBLER and GCC_HOOKS. */
#include "cc_settings.h"

/* Programs that run the compiler that follows them. */
#define LAUNCHERS "ccache sccache shstk-cc"
/* These run the compiler on another machine, or with its own assembler. */
#define REMOTE_LAUNCHERS "distcc icecc"
#define FIRST_CLANG_FOR_LTO 19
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
    "With " SHSTK_ENV_CC "=hooks, functions call hooks in place of inline code, which is slower.\n"
    "shstk-run --check PROGRAM tells whether a build has taken effect.\n";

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

static bool hooks_are_asked_for(void) {
  const char *mode = getenv(SHSTK_ENV_CC) ?: "";
  if (*mode && !is_one_of(mode, "inline hooks")) {
    complain(SHSTK_ENV_CC " is \"%s\", and must be inline or hooks", mode);
    exit(EXIT_LAUNCHER_FAILED);
  }
  return strcmp(mode, "hooks") == 0;
}

static bool leaves_code_to_the_link(const struct jobs *jobs) {
  return jobs->family == FAMILY_CLANG &&
         ((jobs->compiles && !jobs_find(&jobs->compiler_words, "-S -emit-obj")) ||
          jobs_find(&jobs->compiler_words, "-flto -flto=*") ||
          jobs_find(&jobs->linker_words, "-plugin-opt=* --lto-*"));
}

/* An older Clang adds its hooks before the link, which then inlines them into other frames. */
static bool must_forgo_lto(const struct jobs *jobs) {
  const char *version = strstr(jobs->banner, "clang version ");
  return version && strtol(version + strlen("clang version "), NULL, 10) < FIRST_CLANG_FOR_LTO &&
         jobs_find(&jobs->compiler_words, "-flto -flto=*");
}

/* Why the compiler's code cannot pass through our assembler, or null. */
static const char *obstacle(const struct jobs *jobs, const struct command *command) {
  if (jobs_find(command, REMOTE_LAUNCHERS))
    return "a remote compiler";
  if (jobs->family == FAMILY_GCC && strstr(jobs->banner, " --with-as="))
    return "a GCC that was configured with a fixed assembler";
  if (jobs->family == FAMILY_CLANG && !strstr(jobs->banner, "clang version"))
    return "this relative of Clang";
  if (leaves_code_to_the_link(jobs) && !must_forgo_lto(jobs))
    return "Clang's link-time optimization";
  return machine_obstacle(jobs);
}

static void name_real_assembler(const struct jobs *jobs, const char *compiler) {
  const char *assembler = jobs->assembler;
  /* Link-time optimization runs one that no job shows. */
  if (!assembler && jobs->family == FAMILY_GCC) {
    char *answer =
        command_output(&(struct command){(const char *[]){compiler, "-print-prog-name=as"}, 2});
    assembler = strsep(&answer, "\n");
  }
  setenv(SHSTK_ENV_ASSEMBLER, assembler ?: ASSEMBLER, 1);
  if (jobs->family == FAMILY_CLANG && !jobs->assembler)
    setenv(SHSTK_ENV_SECOND_ASSEMBLER, compiler, 1);
  else
    unsetenv(SHSTK_ENV_SECOND_ASSEMBLER);
}

static _Noreturn void refuse_hooks(const char *reason) {
  if (reason)
    complain("inline code does not work with %s, and GCC has no hooks on " RUNTIME_ARCH
             "; do without that, or use Clang",
             reason);
  else
    complain("GCC has no hooks on " RUNTIME_ARCH "; unset " SHSTK_ENV_CC ", or use Clang");
  exit(EXIT_LAUNCHER_FAILED);
}

/* Returns the command to run. `compiler` points into `words`, past any launchers. */
static struct command instrumented(char **words, char **compiler, const struct jobs *jobs) {
  struct home home = home_find();
  struct command command = {0};
  for (char **word = words; word <= compiler; word++)
    if (strcmp(basename(*word), "shstk-cc") != 0)
      command_add(&command, *word);

  bool asked = hooks_are_asked_for();
  const char *reason = asked ? NULL : obstacle(jobs, &command);
  bool with_hooks = asked || reason;
  if (with_hooks && jobs->family == FAMILY_GCC && !*GCC_HOOKS)
    refuse_hooks(reason);
  if (reason && jobs->compiles)
    complain("inline code does not work with %s, so this uses the slower hooks "
             "(" SHSTK_ENV_CC "=hooks does so in silence)",
             reason);
  /* GCC may make code as it links, and may assemble what it compiled earlier. */
  bool makes_code = jobs->compiles ||
                    (jobs->family == FAMILY_GCC && (jobs->linker_words.count || jobs->assembler));
  if (makes_code && (!with_hooks || machine_hooks_need_mending(jobs))) {
    command_add(&command, formatted("-B%s/", home.tools)); /* the first such folder counts */
    name_real_assembler(jobs, *compiler);
  }
  command_add_all(&command, compiler + 1);
  if (jobs->compiles && must_forgo_lto(jobs)) {
    complain("this adds -fno-lto, for traces are wrong with link-time optimization before Clang %d",
             FIRST_CLANG_FOR_LTO);
    command_add(&command, "-fno-lto");
  }
  if (jobs->preprocesses)
    flags_add_headers(&command, &home);
  if (makes_code)
    (with_hooks ? flags_add_hooks : flags_add_inline)(&command, jobs->family);
  if (jobs->links)
    flags_add_libraries(&command, &home, jobs, with_hooks);
  return command;
}

static void refuse_the_impossible(const struct jobs *jobs, const char *compiler) {
  if (jobs->family == FAMILY_UNKNOWN)
    complain("%s is neither GCC nor Clang, so it can make no software shadow stack", compiler);
  else if (jobs->compiles && jobs_find(&jobs->compiler_words, "-fsplit-stack"))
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
  const char *name = basename(arguments[0]);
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
  if (count > 0)
    stand_in_for_archiver(arguments);
  char **words = arguments + (count > 0), **compiler = words;
  read_own_options(*words);
  /* Go drops all but the first word of CC, and rustc's linker is one word. */
  if (**words == '-')
    *(compiler = --words) = "cc";
  while (compiler[1] && *compiler[1] != '-' &&
         is_one_of(basename(*compiler), LAUNCHERS " " REMOTE_LAUNCHERS))
    compiler++;

  struct command command = {0};
  command_add_all(&command, words);
  if (jobs_find(&command, QUERIES))
    command_become(&command);
  struct jobs jobs = jobs_ask(compiler);
  refuse_the_impossible(&jobs, *compiler);
  if (machine_is_target(&jobs))
    command = instrumented(words, compiler, &jobs);
  else if (jobs.compiles)
    explain_other_machine(jobs.target ?: "");
  command_become(&command);
}

/* shstk-run: runs a program with the runtime preloaded. */
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/complain.h"
#include "common/program.h"
#include "runtime/abi/settings.h"
#include "runtime/lib/arch/arch.h"
#include "runtime/run/check.h"
#include "runtime/run/preload.h"

enum {
  EXIT_CHECK_FAILED = 1,
  EXIT_CANNOT_RUN = 126,
  EXIT_NOT_FOUND = 127,
};

static const char help[] =
    "Usage: shstk-run [OPTION...] [--] PROGRAM [ARG...]\n"
    "       shstk-run --check [PROGRAM]\n"
    "       shstk-run --check=software PROGRAM|LIBRARY\n"
    "Run a program, as it is, with a hardware shadow stack and a crash report.\n"
    "\n"
    "  -o, --report-file FILE  append the crash report to FILE (%p is the process ID)\n"
    "                          in place of standard error\n"
    "      --no-report         write no crash report\n"
    "      --no-symbolize      do not run shstk-symbolize to add names to the report\n"
    "      --no-inherit        leave the programs that PROGRAM starts alone\n"
    "      --strict            stop at every wrong return, even where PROGRAM has jumped\n"
    "                          or switched stacks by its own means\n"
    "  -q, --quiet             say nothing when PROGRAM runs on without a shadow stack\n"
    "      --try               run PROGRAM even if it cannot have a shadow stack\n"
    "      --check             say what this machine and PROGRAM can do; run nothing\n"
    "      --check=software    say only whether PROGRAM and its libraries are instrumented\n"
    "  -h, --help              show this help\n"
    "  -V, --version           show the version\n"
    "\n"
    "Examples:\n"
    "  shstk-run ./server --port 8080\n"
    "  shstk-run -o /var/log/crash.%p make check\n"
    "  shstk-run --check ./server\n"
    "\n"
    "The exit status is PROGRAM's, or 125 if shstk-run fails, 126 if PROGRAM cannot be run,\n"
    "127 if it is not found. With --check, 0 means that it would work and 1 that it would not.\n";

struct options {
  const char *report_file;
  int no_report, no_symbolize, no_inherit, strict, quiet, run_anyway;
  bool check, software_only;
  char **command;
};

static _Noreturn void finish(int status) {
  if (fflush(stdout) == 0 && !ferror(stdout))
    exit(status);
  complain("cannot write to standard output: %s", strerror(errno));
  exit(SHSTK_EXIT_FAILURE);
}

static _Noreturn void misuse(const char *what) {
  complain("%s; try shstk-run --help", what);
  exit(SHSTK_EXIT_FAILURE);
}

static void parse_options(int count, char **arguments, struct options *options) {
  const struct option names[] = {
      {"report-file", required_argument, NULL, 'o'},
      {"no-report", no_argument, &options->no_report, 1},
      {"no-symbolize", no_argument, &options->no_symbolize, 1},
      {"no-inherit", no_argument, &options->no_inherit, 1},
      {"strict", no_argument, &options->strict, 1},
      {"quiet", no_argument, NULL, 'q'},
      {"try", no_argument, &options->run_anyway, 1},
      {"check", optional_argument, NULL, 'c'},
      {"help", no_argument, NULL, 'h'},
      {"version", no_argument, NULL, 'V'},
      {0},
  };
  for (int key, at = optind; (key = getopt_long(count, arguments, "+:o:qhV", names, NULL)) != -1;
       at = optind) {
    if (key == 'h' || key == 'V') {
      fputs(key == 'h' ? help : "shstk-run " SHSTK_VERSION "\n", stdout);
      finish(EXIT_SUCCESS);
    }
    if (key == '?' || key == ':')
      misuse(formatted(key == ':' ? "%s needs a value" : "unknown option %s", arguments[at]));
    if (key == 'o')
      options->report_file = optarg;
    if (key == 'c') {
      if (optarg && strcmp(optarg, "software") != 0)
        misuse(formatted("unknown option %s", arguments[at]));
      options->check = true;
      options->software_only = optarg != NULL;
    }
    options->quiet |= key == 'q';
  }
  options->command = arguments + optind;
  if (!options->check && optind >= count)
    misuse("no program to run");
  if (options->software_only && optind >= count)
    misuse("no program to check");
  if (options->check && optind + 1 < count)
    misuse("--check takes one program, without its arguments");
  if (options->report_file && options->no_report)
    misuse("--report-file and --no-report contradict each other");
}

static _Noreturn void cannot_run(const char *name, const struct program *program, int error) {
  const char *needed = program->binary != program->path ? program->binary : NULL;
  needed = error == ENOENT && program->loader ? program->loader : needed;
  const char *remedy = error == ENOENT    ? "; check the name and PATH"
                       : error == EACCES  ? "; it must be a file with execute permission"
                       : error == ENOEXEC ? "; it is damaged, or not a linked program"
                                          : "";
  if (needed)
    complain("cannot run %s: its interpreter %s: %s", name, needed, strerror(error));
  else
    complain("cannot run %s: %s%s", name, strerror(error), remedy);
  exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* The program may change its folder before it crashes, and then it is too late to complain. */
static const char *checked_report_path(const char *name) {
  const char *path = name[0] == '/' ? name : formatted("%s/%s", getcwd(NULL, 0) ?: ".", name);
  struct stat status;
  bool exists = stat(path, &status) == 0;
  const char *place = exists ? path : dirname(formatted("%s", path));
  errno = EISDIR;
  if (!(exists && S_ISDIR(status.st_mode)) && access(place, W_OK) == 0)
    return path;
  complain("cannot write a report to %s: %s; give --report-file another name", path,
           strerror(errno));
  exit(SHSTK_EXIT_FAILURE);
}

static void pass_settings(const struct options *options) {
  set_variable(SHSTK_ENV_ENABLE, options->run_anyway ? "try" : "1");
  if (options->no_report || options->report_file || !getenv(SHSTK_ENV_REPORT))
    set_variable(SHSTK_ENV_REPORT, options->no_report ? "0" : "1");
  if (options->report_file)
    set_variable(SHSTK_ENV_REPORT_FILE, checked_report_path(options->report_file));
  if (options->no_symbolize)
    set_variable(SHSTK_ENV_SYMBOLIZER, "");
  if (options->no_inherit)
    set_variable(SHSTK_ENV_INHERIT, "0");
  if (options->strict)
    set_variable(SHSTK_ENV_STRICT, "1");
  if (options->quiet)
    set_variable(SHSTK_ENV_QUIET, "1");
}

static struct problem first_problem(const struct options *options, const struct program *program,
                                    struct problem runtime) {
  if (program->problem.cause)
    return program->problem;
  if (runtime.cause || arch_try_shadow_stack() == 0)
    return runtime;
  struct machine machine = machine_survey();
  /* Whether the program is instrumented changes only the remedy, which --try does not print. */
  const struct object *objects = options->run_anyway ? NULL : objects_of(program);
  return machine_problem(&machine, objects && object_is_instrumented(objects));
}

static _Noreturn void run(const struct options *options, const struct program *program) {
  const char *library;
  struct problem runtime = preload_find(&library);
  /* Only the runtime can take itself out of the environment again, once it is loaded. */
  bool would_leak = options->no_inherit && program->problem.cause;
  if (!runtime.cause && !program->rejects_runtime && !would_leak) {
    pass_settings(options);
    preload_add(library);
  }
  struct problem problem = first_problem(options, program, runtime);
  if (problem.cause && !options->run_anyway) {
    complain("no shadow stack: %s", problem.cause);
    complain("%s", problem.remedy);
    complain("--check tells more, and --try runs the program anyway");
    exit(SHSTK_EXIT_FAILURE);
  }
  if (problem.cause && !options->quiet)
    complain("running without a hardware shadow stack: %s", problem.cause);
  execvp(program->path, options->command);
  cannot_run(options->command[0], program, errno);
}

int main(int count, char **arguments) {
  complain_as("shstk-run", NULL);
  struct options options = {0};
  parse_options(count, arguments, &options);
  const char *name = options.command[0];
  struct program program = {0};
  int error = 0;
  if (name)
    error = (options.software_only ? program_find_or_library : program_find)(name, &program);
  if (error)
    cannot_run(name, &program, -error);
  if (name && !options.check)
    run(&options, &program);
  if (name && options.software_only)
    finish(check_software_only(&program) ? EXIT_SUCCESS : EXIT_CHECK_FAILED);
  struct machine machine = machine_survey();
  finish(check(&machine, name ? &program : NULL) ? EXIT_SUCCESS : EXIT_CHECK_FAILED);
}

// shstk-bt: the true backtrace of a core file or a live process.
#include "coredump/check/repair.h"
#include "coredump/cli/options.h"
#include "coredump/cli/privileges.h"
#include "coredump/cli/terminal.h"
#include "coredump/cli/whole_file.h"
#include "coredump/target/live.h"
#include "coredump/target/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct run {
  struct options options;
  struct warnings warnings;
  struct symbolizer *symbolizer;
  struct analysis *analysis;
  struct core *core;
  struct whole_file copy;
  struct repair repair;
};

static bool check_path(const char *option, const char *path, mode_t type) {
  struct stat status;
  if (!path)
    return true;
  if (stat(path, &status) != 0)
    complain("%s %s: %s; check the path", option, path, strerror(errno));
  else if ((status.st_mode & S_IFMT) != type)
    complain("%s %s: it is not a %s; check the path", option, path,
             type == S_IFDIR ? "directory" : "regular file");
  else
    return true;
  return false;
}

static bool prepare(const struct options *options) {
  struct error error;
  if (options->output && !redirect_output(options->output))
    return false;
  if (options->user && !privileges_drop(options->user, &error)) {
    complain("--user %s: %s", options->user, error.message);
    return false;
  }
  return check_path("--sysroot", options->sysroot, S_IFDIR) &&
         check_path("-e", options->executable, S_IFREG);
}

static bool open_analysis(struct run *run, struct error *error) {
  const struct options *options = &run->options;
  struct sym_options lookup = {options->sysroot, options->debug_dirs, options->debug_dir_count,
                               &run->warnings, &command_line_remedies};
  struct proc_path root;
  if (options->pid && !lookup.sysroot && proc_find_root(options->pid, &root))
    lookup.sysroot = root.text;
  run->symbolizer = symbolizer_open(&lookup, error);
  if (run->symbolizer)
    run->analysis = analysis_open(options->analysis, run->symbolizer, &run->warnings, error);
  if (run->analysis)
    run->analysis->engine.target->executable = options->executable;
  return run->analysis != NULL;
}

static bool collect(void *analysis, struct error *error) {
  return analysis_collect(analysis, error);
}

static bool read_core(struct run *run, struct error *error) {
  const struct options *options = &run->options;
  bool is_stdin = strcmp(options->core, "-") == 0;
  if (is_stdin && isatty(STDIN_FILENO))
    return error_set(error, ERROR_UNSUPPORTED, "it is a terminal; pipe a core in, or name a file");
  int fd = is_stdin ? dup(STDIN_FILENO) : open(options->core, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return error_set(error, ERROR_SYSTEM, "cannot open it: %s; check the path and its permissions",
                     strerror(errno));
  struct input *input = input_open(fd, progress_show, NULL, error);
  if (!input)
    return false;
  if (options->repair && input->access == INPUT_ONCE) {
    input_close(input);
    return error_set(error, ERROR_UNSUPPORTED,
                     "--repair reads the core twice, and a pipe can be read only once; save it to "
                     "a file first");
  }
  run->core = core_open(run->analysis->engine.target, input, error);
  return run->core && analysis_collect(run->analysis, error);
}

static bool write_repair(struct run *run, struct error *error) {
  struct repair *repair = &run->repair;
  return repair_plan(repair, run->analysis, run->core, error) &&
         whole_file_open(&run->copy, run->options.repair, run->core->input->fd, error) &&
         core_write_copy(run->core, repair->patches, repair->count, repair->description,
                         run->copy.fd, error) &&
         whole_file_publish(&run->copy, error);
}

static bool analyse(struct run *run, struct error *error) {
  const struct options *options = &run->options;
  return open_analysis(run, error) &&
         (options->pid
              ? live_open(run->analysis->engine.target, options->pid, collect, run->analysis, error)
              : read_core(run, error)) &&
         analysis_finish(run->analysis, error) && (!options->repair || write_repair(run, error));
}

static void report(struct run *run) {
  struct options *options = &run->options;
  if (options->json) {
    report_json(stdout, run->analysis, &options->report);
    return;
  }
  if (options->color == COLOR_ALWAYS || (options->color == COLOR_AUTO && terminal_wants_color()))
    terminal_set_styles(&options->report);
  report_text(stdout, run->analysis, &options->report);
  if (options->repair)
    printf("\nWrote the copy, with %zu word%s changed.\n%s", run->repair.count,
           run->repair.count == 1 ? "" : "s", run->repair.description);
}

static enum exit_status judge(const struct run *run) {
  if (run->options.repair)
    return run->repair.is_partial ? EXIT_PARTIAL : EXIT_COMPLETE;
  enum exit_status status = EXIT_COMPLETE;
  for (size_t i = 0; i < run->analysis->count; i++) {
    const struct trace *trace = &run->analysis->traces[i];
    if (run->options.report.check && trace->verdict == SHSTK_VERDICT_DAMAGED)
      return EXIT_DAMAGED;
    if (trace->incomplete.code)
      status = EXIT_PARTIAL;
  }
  return status;
}

static enum exit_status execute(struct run *run) {
  const struct options *options = &run->options;
  struct error error;
  if (!prepare(options))
    return EXIT_NO_TRACE;
  bool succeeded = analyse(run, &error);
  progress_clear();
  if (succeeded)
    report(run);
  bool delivered = finish_output();
  // JSON holds the warnings itself, and must stay JSON where both streams go to one file.
  bool would_spoil_json = succeeded && options->json && diagnostics_join_output();
  for (size_t i = 0; i < run->warnings.count && !would_spoil_json; i++)
    complain("warning: %s", run->warnings.messages[i]);
  if (!succeeded && options->pid)
    complain("process %d: %s", options->pid, error.message);
  else if (!succeeded)
    complain("%s: %s", strcmp(options->core, "-") ? options->core : "standard input",
             error.message);
  return succeeded && delivered ? judge(run) : EXIT_NO_TRACE;
}

int main(int argc, char **argv) {
  struct run run = {.copy.fd = -1};
  terminal_start();
  options_parse(&run.options, argc, argv);
  enum exit_status status = execute(&run);
  whole_file_close(&run.copy);
  repair_free(&run.repair);
  analysis_close(run.analysis);
  symbolizer_close(run.symbolizer);
  warnings_free(&run.warnings);
  free(run.options.debug_dirs);
  return status;
}

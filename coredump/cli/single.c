// The report of one core, one instant of a process or one run of a program, and --repair.
#include "common/complain.h"
#include "common/text.h"
#include "coredump/cli/commands.h"
#include "coredump/cli/job.h"
#include "coredump/cli/terminal.h"
#include "coredump/cli/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct run {
  const struct options *options;
  struct shstk_reader *reader;
  struct shstk_snapshot *snapshot;
  int core_fd;
  struct whole_file copy;
  struct shstk_repair repair;
};

// Copies the library's error, adds advice that only shstk-bt can give, and returns false.
static bool pass_on(struct error *error, const struct shstk_error *failure, const char *advice) {
  return error_set(error, ERROR_SYSTEM, "%s%s", failure->message, advice);
}

static bool open_core_file(struct run *run, struct error *error) {
  const struct options *options = run->options;
  bool is_stdin = strcmp(options->core, "-") == 0;
  if (is_stdin && isatty(STDIN_FILENO))
    return error_set(error, ERROR_UNSUPPORTED, "it is a terminal; pipe a core in, or name a file");
  run->core_fd = is_stdin ? STDIN_FILENO : open(options->core, O_RDONLY | O_CLOEXEC);
  struct stat status;
  if (run->core_fd < 0 || fstat(run->core_fd, &status) != 0)
    return error_set(error, ERROR_SYSTEM, "cannot open it: %s; check the path and its permissions",
                     strerror(errno));
  // The library would say so too, but only once the pipe had been read, and the core lost.
  if (options->repair && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
    return error_set(error, ERROR_UNSUPPORTED,
                     "--repair reads the core twice, and a pipe can be read only once; save it to "
                     "a file first");
  return true;
}

// Standard output is for the report. The program shares it only where a person reads both.
static struct shstk_snapshot *run_to_crash(const struct run *run, struct shstk_error *failure) {
  const struct options *options = run->options;
  struct shstk_command command = options->command;
  struct shstk_ending ending = {.size = sizeof ending};
  command.on_state = job_on_state;
  if (!command.output && (options->report.json || !isatty(STDOUT_FILENO)))
    command.output = STDERR_FILENO;
  struct shstk_snapshot *snapshot =
      shstk_snapshot_open_run(run->reader, &command, &options->snapshot, &ending, failure);
  job_pass_on_interrupt(&ending);
  return snapshot;
}

static bool take_snapshot(struct run *run, struct error *error) {
  const struct options *options = run->options;
  struct shstk_error failure;
  if (options->core && !open_core_file(run, error))
    return false;
  run->reader = shstk_reader_open(&options->reader, &failure);
  if (run->reader && options->core)
    run->snapshot =
        shstk_snapshot_open_stream(run->reader, run->core_fd, &options->snapshot, &failure);
  else if (run->reader && options->command.arguments)
    run->snapshot = run_to_crash(run, &failure);
  else if (run->reader)
    run->snapshot =
        shstk_snapshot_open_process(run->reader, options->pid, &options->snapshot, &failure);
  return run->snapshot || pass_on(error, &failure, "");
}

static bool write_repair(struct run *run, struct error *error) {
  static const char advice[] = "; run shstk-bt on it without --repair to see what is known";
  struct shstk_error failure;
  if (!whole_file_open(&run->copy, run->options->repair, run->core_fd, error))
    return false;
  if (!shstk_snapshot_repair(run->snapshot, run->copy.fd, &run->repair, &failure))
    return pass_on(error, &failure, failure.code == SHSTK_ERROR_ABSENT ? advice : "");
  return whole_file_publish(&run->copy, error);
}

static bool report(struct run *run, struct error *error) {
  const struct options *options = run->options;
  struct shstk_error failure;
  progress_clear();
  if (!shstk_snapshot_write(run->snapshot, stdout, &options->report, &failure))
    return pass_on(error, &failure, "");
  size_t count = run->repair.words_changed;
  if (options->repair && !options->report.json)
    printf("\nWrote the copy, with %zu word%s changed.\n%s", count, plural(count),
           run->repair.description);
  return true;
}

static const char *warning_at(const struct run *run, size_t index) {
  if (run->snapshot)
    return shstk_snapshot_warning(run->snapshot, index);
  return run->reader ? shstk_reader_warning(run->reader, index) : NULL;
}

static enum exit_status judge(const struct run *run) {
  if (run->options->repair)
    return run->repair.partial ? EXIT_PARTIAL : EXIT_COMPLETE;
  enum exit_status status = EXIT_COMPLETE;
  const struct shstk_trace *trace;
  for (size_t i = 0; (trace = shstk_snapshot_trace(run->snapshot, i)); i++) {
    struct shstk_thread_state thread = {.size = sizeof thread};
    struct shstk_check check = {.size = sizeof check};
    shstk_trace_thread(trace, &thread);
    shstk_trace_check(trace, &check);
    if (run->options->report.check && check.verdict == SHSTK_VERDICT_DAMAGED)
      return EXIT_DAMAGED;
    if (thread.incomplete_code)
      status = EXIT_PARTIAL;
  }
  return status;
}

enum exit_status single_report(const struct options *options) {
  struct run run = {.options = options, .copy.fd = -1, .repair.size = sizeof run.repair};
  struct error error;
  bool succeeded = take_snapshot(&run, &error) &&
                   (!options->repair || write_repair(&run, &error)) && report(&run, &error);
  bool delivered = finish_output();
  // JSON holds the warnings itself, and must stay JSON where both streams go to one file.
  bool would_spoil_json = succeeded && options->report.json && diagnostics_join_output();
  for (size_t i = 0; !would_spoil_json && warning_at(&run, i); i++)
    complain("warning: %s", warning_at(&run, i));
  if (!succeeded && options->pid)
    complain("process %d: %s", options->pid, error.message);
  else if (!succeeded && options->command.arguments)
    complain("%s: %s", *options->command.arguments, error.message);
  else if (!succeeded)
    complain("%s: %s", strcmp(options->core, "-") ? options->core : "standard input",
             error.message);
  enum exit_status status = succeeded && delivered ? judge(&run) : EXIT_NO_TRACE;
  whole_file_close(&run.copy);
  shstk_snapshot_close(run.snapshot);
  shstk_reader_close(run.reader);
  return status;
}

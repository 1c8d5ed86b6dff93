// shstk-bt: the true backtrace of a core file or a live process.
#include "common/complain.h"
#include "coredump/cli/commands.h"
#include "coredump/cli/privileges.h"
#include "coredump/cli/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

static bool prepare(struct options *options) {
  struct error error;
  if (options->output && options->command.arguments) // the program keeps what was standard output
    options->command.output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (options->output && !redirect_output(options->output))
    return false;
  if (options->user && !privileges_drop(options->user, &error)) {
    complain("--user %s: %s", options->user, error.message);
    return false;
  }
  return check_path("--inputs", options->inputs, S_IFDIR) &&
         check_path("--sysroot", options->reader.sysroot, S_IFDIR) &&
         check_path("-e", options->snapshot.executable, S_IFREG);
}

int main(int argc, char **argv) {
  struct options options;
  enum exit_status status = EXIT_NO_TRACE;
  terminal_start();
  options_parse(&options, argc, argv);
  if (prepare(&options)) {
    terminal_set_styles(&options.report, options.color);
    status = options.group                  ? group_cores(&options)
             : options.profile.microseconds ? sample_process(&options)
                                            : single_report(&options);
  }
  free(options.debug_dirs);
  free(options.ignored);
  return status;
}

// --group: many cores or inputs, counted by signature.
#include "coredump/include/shstk/group.h"
#include "common/complain.h"
#include "coredump/cli/commands.h"
#include "coredump/cli/terminal.h"

struct progress {
  bool is_quiet;
  const char *work;
};

static void on_core(void *context, const char *core, const char *error, size_t done, size_t total) {
  const struct progress *progress = context;
  if (error && !progress->is_quiet)
    complain("%s: %s", core, error);
  progress_draw(progress->work, done, total, " of %zu", total);
}

static enum exit_status report(const struct shstk_groups *groups,
                               const struct shstk_report_options *options, bool has_inputs) {
  shstk_groups_write(groups, stdout);
  bool delivered = finish_output(), has_damage = false;
  struct shstk_group group = {.size = sizeof group};
  size_t count = 0;
  for (; shstk_groups_group(groups, count, &group); count++) {
    has_damage |= group.damaged;
    for (size_t i = 0; !options->json && i < group.warning_count; i++)
      complain("warning: %s: %s", group.example, group.warnings[i]);
  }
  const char *error, *unread = shstk_groups_failure(groups, 0, &error);
  struct shstk_ending ending = {.size = sizeof ending};
  if (!count && shstk_groups_uncrashed(groups, 0, &ending))
    complain("no input made the program crash; check that it reads standard input, or give it @@");
  else if (!count && !unread && has_inputs)
    complain("there is no input in that folder");
  else if (!count && !unread)
    complain("there is no file in what was given; name core files, or folders that hold them");
  if (!delivered || !count)
    return EXIT_NO_TRACE;
  if (options->check && has_damage)
    return EXIT_DAMAGED;
  return unread ? EXIT_PARTIAL : EXIT_COMPLETE;
}

enum exit_status group_cores(const struct options *options) {
  // JSON holds the failures itself, and must stay JSON where both streams go to one file.
  struct progress progress = {options->report.json && diagnostics_join_output(),
                              options->inputs ? "Running the inputs" : "Reading the cores"};
  struct shstk_group_options given = {.size = sizeof given,
                                      .reader = &options->reader,
                                      .snapshot = &options->snapshot,
                                      .report = &options->report,
                                      .jobs = options->jobs,
                                      .command = options->inputs ? &options->command : NULL,
                                      .context = &progress,
                                      .on_core = on_core};
  struct shstk_error error;
  struct shstk_groups *groups =
      shstk_groups_open(options->operands, options->operand_count, &given, &error);
  progress_clear();
  if (!groups && options->inputs)
    complain("%s: %s", *options->command.arguments, error.message);
  else if (!groups)
    complain("%s", error.message);
  enum exit_status status =
      groups ? report(groups, &options->report, options->inputs != NULL) : EXIT_NO_TRACE;
  shstk_groups_close(groups);
  return status;
}

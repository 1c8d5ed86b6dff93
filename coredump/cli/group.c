// --group: many cores, counted by signature.
#include "coredump/include/shstk/group.h"
#include "common/complain.h"
#include "coredump/cli/commands.h"
#include "coredump/cli/terminal.h"

static void on_core(void *context, const char *core, const char *error, size_t done, size_t total) {
  const bool *is_quiet = context;
  if (error && !*is_quiet)
    complain("%s: %s", core, error);
  progress_draw("Reading the cores", done, total, " of %zu", total);
}

static enum exit_status report(const struct shstk_groups *groups,
                               const struct shstk_report_options *options) {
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
  if (!count && !unread)
    complain("there is no file in what was given; name core files, or folders that hold them");
  if (!delivered || !count)
    return EXIT_NO_TRACE;
  if (options->check && has_damage)
    return EXIT_DAMAGED;
  return unread ? EXIT_PARTIAL : EXIT_COMPLETE;
}

enum exit_status group_cores(const struct options *options) {
  // JSON holds the failures itself, and must stay JSON where both streams go to one file.
  bool is_quiet = options->report.json && diagnostics_join_output();
  struct shstk_group_options given = {.size = sizeof given,
                                      .reader = &options->reader,
                                      .snapshot = &options->snapshot,
                                      .report = &options->report,
                                      .jobs = options->jobs,
                                      .context = &is_quiet,
                                      .on_core = on_core};
  struct shstk_error error;
  struct shstk_groups *groups =
      shstk_groups_open(options->operands, options->operand_count, &given, &error);
  progress_clear();
  if (!groups)
    complain("%s", error.message);
  enum exit_status status = groups ? report(groups, &options->report) : EXIT_NO_TRACE;
  shstk_groups_close(groups);
  return status;
}

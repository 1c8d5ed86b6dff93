#include "coredump/report/report.h"
#include "coredump/report/text_parts.h"

#include <unistd.h>

static bool lacks_shadow_stack(const struct analysis *analysis) {
  bool lacks = false;
  for (size_t i = 0; i < analysis->count; i++) {
    const struct trace *trace = &analysis->traces[i];
    if (trace->shadow.kind || trace->shadow.switched_off)
      return false; // the program is built and run as it should be
    lacks |= trace->frames.count != 0;
  }
  return lacks && !analysis->engine.target->truncated;
}

static void print_advice(FILE *out, const struct modules *modules) {
  if (modules->target->is_minidump) {
    fputs(
        "\nTo get a shadow stack into the next minidump, build with CC='shstk-cc gcc' or run under "
        "shstk-run,\nand give the crash reporter the block from shstk_crash_record.\n",
        out);
    return;
  }
  if (modules_have_hooks(modules))
    return;
  const char *advice = modules_have_runtime(modules)
                           ? "The program had shstk's runtime, but no shadow stack is found; "
                             "\"shstk-run --check\" says\n"
                             "whether its machine has one."
                           : "To get a shadow stack next time, run the program under shstk-run; "
                             "\"shstk-run --check\" says\n"
                             "whether this machine can.";
  fprintf(out, "\n%s On any machine, you can rebuild it with CC='shstk-cc gcc'.\n", advice);
}

void report_text(FILE *out, struct analysis *analysis, const char *signature,
                 const struct shstk_report_options *options) {
  const struct target *target = analysis->engine.target;
  struct printer printer = {out, options, &analysis->engine, ""};
  if (!getcwd(printer.folder, sizeof printer.folder))
    printer.folder[0] = '\0';
  if (target->command[0])
    print(&printer, "Program: %ps\n", STYLED(FILE, target->command));
  bool shows_signature = signature && analysis->traces[0].crashed;
  if (shows_signature)
    print(&printer, "Signature: %ps\n", STYLED(PLAIN, signature));
  if (target->command[0] || shows_signature)
    fputc('\n', out);
  const struct crash_cause *cause = &analysis->cause;
  if (cause->kind && cause->kind != SHSTK_CRASH_REFUSED_RETURN) { // which opens its thread's part
    print_cause(&printer, &analysis->traces[0], cause);
    fputc('\n', out);
  }
  print_threads(&printer, analysis);
  if (lacks_shadow_stack(analysis))
    print_advice(out, &analysis->engine.modules);
}

void report_cause_summary(FILE *out, struct analysis *analysis) {
  struct printer printer = {out, &(struct shstk_report_options){0}, &analysis->engine, ""};
  print_cause_summary(&printer, &analysis->traces[0], &analysis->cause);
}

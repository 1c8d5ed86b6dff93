#include "coredump/report/reasons.h"
#include "coredump/report/report.h"
#include "coredump/report/text_parts.h"
#include "coredump/report/words.h"
#include "symbolize/base/signal_names.h"

#include <inttypes.h>
#include <unistd.h>

static void print_heading(const struct printer *printer, const struct trace *trace,
                          const struct crash_signal *signal) {
  fprintf(printer->out, "Thread %d", trace->thread->tid);
  if (trace->crashed) {
    fputs(" crashed with ", printer->out);
    print_text(printer, SHSTK_STYLE_ALERT, words_signal(signal->number).text);
    if (signal->has_code)
      fprintf(printer->out, " (%s)", words_signal_code(signal).text);
    if (signal->has_code && signal_has_fault_address(signal->number, signal->code))
      fprintf(printer->out, " at address 0x%" PRIx64, signal->address);
  }
  fprintf(printer->out, ", %s shadow stack:\n",
          trace->shadow.kind ? words_shadow_kinds[trace->shadow.kind] : "no");
}

static void print_destination(const struct printer *printer, const char *lead, struct site *site) {
  if (!site)
    return;
  fputs(lead, printer->out);
  if (site->module && modules_hold_code(site->owner->modules, site->pc - !site->exact)) {
    const struct sym_location *locations;
    site_locations(site, &locations);
    print_address(printer, site->pc);
    fputs(" in ", printer->out);
    print_location(printer, site, locations);
  } else {
    print_word(printer, site->pc);
  }
  fputc('\n', printer->out);
}

static void print_refused_return(const struct printer *printer, const struct trace *trace) {
  static const char *const causes[] = {
      [SHSTK_REFUSAL_OVERWRITTEN] = "Its return address was overwritten.",
      [SHSTK_REFUSAL_STACK_POINTER] =
          "Its stack pointer is wrong, as after an overflow into a saved frame pointer.",
      [SHSTK_REFUSAL_JUMP] =
          "This is no overflow: a jump such as longjmp left the shadow stack behind.",
      [SHSTK_REFUSAL_STACK_SWITCH] =
          ("This is no overflow: the program switched stacks by its own means, "
           "and left the shadow stack behind."),
  };
  const struct refused_return *refused = &trace->refused;
  fprintf(printer->out, "The %s stopped ",
          trace->shadow.kind == SHSTK_SHADOW_SOFTWARE ? "exit hook" : "processor");
  print_text(printer, SHSTK_STYLE_FUNCTION, site_label(trace->frames.items[0].site).text);
  fprintf(printer->out, " as it was returning. %s", causes[refused->cause]);
  if (refused->cause == SHSTK_REFUSAL_JUMP &&
      !modules_have_runtime(trace->frames.items[0].site->owner->modules))
    fputs(" Run the program under shstk-run, which follows such jumps.", printer->out);
  fputc('\n', printer->out);
  print_destination(printer, "  It should have gone to ", refused->expected);
  print_destination(printer, "  It tried to go to      ", refused->found);
  if (refused->cause == SHSTK_REFUSAL_OVERWRITTEN && refused->found &&
      modules_hold_code(refused->found->owner->modules, refused->found->pc))
    fputs(
        "  That is code. Tracers that catch returns, such as uretprobes and uftrace, write such an "
        "address too.\n",
        printer->out);
}

static void print_thread(const struct printer *printer, const struct analysis *analysis,
                         const struct trace *trace) {
  print_heading(printer, trace, &analysis->engine.target->signal);
  if (trace->refused.cause)
    print_refused_return(printer, trace);
  print_frames(printer, trace);
  if (trace->incomplete.code) {
    print_text(printer, SHSTK_STYLE_ALERT,
               trace->shadow.kind ? "Partial trace:" : "Unverified trace:");
    print_format(printer, SHSTK_STYLE_PLAIN, " %s.",
                 reason_describe(printer->engine, trace, &trace->incomplete).text);
    fputc('\n', printer->out);
  }
  bool has_findings = trace->shadow.kind || trace->verdict == SHSTK_VERDICT_DAMAGED;
  if (printer->options->check && has_findings)
    print_slot_table(printer, trace);
  if (printer->options->check || has_findings)
    print_verdict(printer, trace);
  if (analysis->options.compare)
    print_comparison(printer, trace);
}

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
  for (size_t i = 0; i < modules->count; i++)
    if (modules->items[i].hook_count)
      return;
  if (modules_have_runtime(modules))
    fputs("\nThe program had shstk's runtime, but no shadow stack is found; \"shstk-run --check\" "
          "says\n"
          "whether its machine has one.",
          out);
  else
    fputs(
        "\nTo get a shadow stack next time, run the program under shstk-run; \"shstk-run --check\" "
        "says\nwhether this machine can.",
        out);
  fputs(" On any machine, you can rebuild it with CC='shstk-cc gcc'.\n", out);
}

void report_text(FILE *out, struct analysis *analysis, const struct shstk_report_options *options) {
  const struct target *target = analysis->engine.target;
  struct printer printer = {out, options, &analysis->engine, ""};
  if (!getcwd(printer.folder, sizeof printer.folder))
    printer.folder[0] = '\0';
  if (target->command[0]) {
    fputs("Program: ", out);
    print_text(&printer, SHSTK_STYLE_FILE, target->command);
    fputs("\n\n", out);
  }
  const struct crash_cause *cause = &analysis->cause;
  if (cause->kind && cause->kind != SHSTK_CRASH_REFUSED_RETURN) { // which opens its thread's part
    print_cause(&printer, &analysis->traces[0], cause);
    fputc('\n', out);
  }
  for (size_t i = 0; i < analysis->count; i++) {
    const struct trace *trace = &analysis->traces[i];
    fputs(i ? "\n" : "", out);
    print_thread(&printer, analysis, trace);
  }
  if (lacks_shadow_stack(analysis))
    print_advice(out, &analysis->engine.modules);
}

void report_cause_summary(FILE *out, struct analysis *analysis) {
  struct printer printer = {out, &(struct shstk_report_options){0}, &analysis->engine, ""};
  print_cause_summary(&printer, &analysis->traces[0], &analysis->cause);
}

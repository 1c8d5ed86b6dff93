// What the text report says of one thread.
#include "coredump/report/reasons.h"
#include "coredump/report/text_parts.h"

static void print_destination(const struct printer *printer, const char *lead, struct site *site) {
  if (!site)
    return;
  fputs(lead, printer->out);
  if (site->module && modules_hold_code(site->owner->modules, site->pc - !site->exact)) {
    print(printer, "%ps in ", STYLED_ADDRESS(site->pc));
    print_location(printer, site, call_at(site, true).location);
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
  print(printer, "The %s stopped %ps as it was returning. %s",
        trace->shadow.kind == SHSTK_SHADOW_SOFTWARE ? "exit hook" : "processor",
        STYLED_SITE(trace->frames.items[0].site), causes[refused->cause]);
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

void print_thread(const struct printer *printer, const struct analysis *analysis,
                  const struct trace *trace) {
  if (trace->refused.cause)
    print_refused_return(printer, trace);
  print_frames(printer, trace);
  if (trace->incomplete.code)
    print(printer, "%ps %s.\n",
          STYLED(ALERT, trace->shadow.kind ? "Partial trace:" : "Unverified trace:"),
          reason_describe(printer->engine, trace, &trace->incomplete).text);
  bool has_findings = trace->shadow.kind || trace->verdict == SHSTK_VERDICT_DAMAGED;
  if (printer->options->check && has_findings)
    print_slot_table(printer, trace);
  if (printer->options->check || has_findings)
    print_verdict(printer, trace);
  if (analysis->options.explain)
    print_scanned_words(printer, trace);
  if (analysis->options.compare)
    print_comparison(printer, trace);
}

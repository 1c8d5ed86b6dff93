#include "coredump/report/text_parts.h"

#include <inttypes.h>
#include <string.h>

enum {
  NULL_REACH = 64 << 10 // vm.mmap_min_addr keeps this much unmapped
};

static void print_call_name(const struct printer *printer, struct call call) {
  print_text(printer, SHSTK_STYLE_FUNCTION, call.location->function ?: site_label(call.site).text);
}

// The message's lines are indented, so that none can pass for a part of the report.
static void print_message(const struct printer *printer, const struct crash_cause *cause) {
  char copy[sizeof cause->message];
  memcpy(copy, cause->message, sizeof copy);
  if (cause->kind == SHSTK_CRASH_ABORT_MESSAGE)
    fputs("glibc aborted the program: ", printer->out);
  else
    print(printer,
          *copy ? "an exception of type %ps was not caught: "
                : "an exception of type %ps was not caught.",
          STYLED(FUNCTION, cause->exception_type));
  for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
    print(printer, rest ? "%ps\n  | " : "%ps", STYLED(ALERT, line));
}

static void print_exhaustion(const struct printer *printer, const struct exhaustion *exhaustion) {
  print(printer, "%ps: the stack is exhausted", STYLED(ALERT, "stack overflow"));
  if (exhaustion->large_frame)
    print(printer, ", and the frame of %ps alone takes %" PRIu64 " bytes",
          STYLED_SITE(exhaustion->large_frame), exhaustion->large_frame_size);
  if (exhaustion->recursion_count)
    fprintf(printer->out, ", %zu calls deep in a recursion of ", exhaustion->depth);
  for (size_t i = 0; i < exhaustion->recursion_count; i++) {
    fputs(!i ? "" : i + 1 < exhaustion->recursion_count ? ", " : " and ", printer->out);
    print_call_name(printer, exhaustion->recursion[i]);
  }
}

static void print_pointer(const struct printer *printer, const char *action, uint64_t address) {
  print(printer, address ? " %s %ps, to " : " %s %ps", action,
        STYLED(ALERT, address ? "a wild pointer" : "a null pointer"));
  if (address)
    print_word(printer, address);
}

static void print_access(const struct printer *printer, const struct crash_cause *cause) {
  print(printer, " tried to %ps %s ", STYLED(ALERT, cause->writes ? "write" : "read"),
        cause->writes ? "to" : "from");
  if (cause->address >= NULL_REACH)
    print_word(printer, cause->address);
  else
    fprintf(printer->out, "0x%" PRIx64 ", as through a null pointer", cause->address);
  if (cause->kind == SHSTK_CRASH_MISALIGNED_ACCESS)
    fputs(", which is misaligned for this instruction", printer->out);
}

static void print_deed(const struct printer *printer, const struct crash_cause *cause) {
  print_call_name(printer, call_at(cause->site, true));
  if (site_is_protector_failure(cause->site)) {
    // musl's says nothing, and faults on purpose.
    fputs(" stopped the program, for a function's canary was overwritten", printer->out);
  } else if (cause->kind == SHSTK_CRASH_BAD_CALL) {
    print_pointer(printer, "made a call through", cause->address);
  } else if (cause->kind == SHSTK_CRASH_BAD_JUMP) {
    print_pointer(printer, "made a tail call or jump through", cause->address);
  } else if (cause->kind == SHSTK_CRASH_BAD_RETURN) {
    fputs(" tried to return to ", printer->out);
    print_word(printer, cause->address);
  } else if (cause->kind == SHSTK_CRASH_DIVISION_BY_ZERO) {
    fputs(" divided by zero", printer->out);
  } else if (cause->kind == SHSTK_CRASH_INSTRUCTION) {
    fputs(" ran an instruction that faulted", printer->out);
  } else {
    print_access(printer, cause);
  }
}

void print_cause_summary(const struct printer *printer, const struct trace *trace,
                         const struct crash_cause *cause) {
  if (cause->kind == SHSTK_CRASH_ABORT_MESSAGE || cause->kind == SHSTK_CRASH_UNCAUGHT_EXCEPTION) {
    print_message(printer, cause);
    return;
  }
  if (cause->kind == SHSTK_CRASH_REFUSED_RETURN) {
    print(printer, "%ps was stopped as it was returning", STYLED_SITE(trace->frames.items[0].site));
  } else if (cause->kind == SHSTK_CRASH_STACK_EXHAUSTED) {
    print_exhaustion(printer, &cause->exhaustion);
  } else if (cause->site) {
    print_deed(printer, cause);
  } else {
    fputs("a call, jump or return", printer->out);
    print_pointer(printer, "went through", cause->address);
  }
  fputc('.', printer->out);
}

void print_cause(const struct printer *printer, const struct trace *trace,
                 const struct crash_cause *cause) {
  fputs("Cause: ", printer->out);
  print_cause_summary(printer, trace, cause);
  fputc('\n', printer->out);
  // Which instruction met the end of the stack is a matter of chance.
  if (cause->site && cause->kind != SHSTK_CRASH_STACK_EXHAUSTED) {
    print(printer, "  %ps  at %ps in ", STYLED(PLAIN, cause->instruction.text),
          STYLED_ADDRESS(cause->site->pc));
    print_location(printer, cause->site, call_at(cause->site, true).location);
    fputc('\n', printer->out);
  }
  if (cause->in_handler)
    fputs("  A signal handler caught that, and the program ended inside it.\n", printer->out);
}

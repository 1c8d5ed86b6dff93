// What GDB says unasked.
#include "coredump/report/printer.h"

static const struct report_options plain;

void report_refusal(FILE *out, struct analysis *analysis) {
  static const char *const outcomes[] = {
      [SHSTK_REFUSAL_OVERWRITTEN] = "its return address was overwritten",
      [SHSTK_REFUSAL_STACK_POINTER] = "its stack pointer is wrong",
      [SHSTK_REFUSAL_JUMP] = "a jump left the shadow stack behind",
      [SHSTK_REFUSAL_STACK_SWITCH] = "the program switched stacks by its own means",
  };
  const struct trace *trace = &analysis->traces[0];
  enum shstk_refusal cause = trace->refused.cause;
  if (!cause)
    return;
  print_format(&(struct printer){.out = out, .options = &plain}, STYLE_PLAIN,
               "%s was stopped as it returned: %s", site_label(trace->frames.items[0].site).text,
               outcomes[cause]);
  if ((cause == SHSTK_REFUSAL_JUMP || cause == SHSTK_REFUSAL_STACK_SWITCH) &&
      modules_have_runtime(&analysis->engine.modules))
    fputs("; in a running program, \"continue\" lets the runtime recover", out);
}

// With no numbers, for GDB counts frames in its own way.
void report_overwritten_frames(FILE *out, struct analysis *analysis) {
  const struct frames *frames = &analysis->traces[0].frames;
  const struct frame *first = NULL, *last = NULL;
  for (size_t i = 0; i < frames->count; i++) {
    if (frames->items[i].overwritten) {
      last = &frames->items[i];
      first = first ?: last;
    }
  }
  if (!first)
    return;
  struct printer printer = {.out = out, .options = &plain};
  print_format(&printer, STYLE_PLAIN, "the frame%s %s", first == last ? " of" : "s from",
               site_label(first->site).text);
  if (first != last)
    print_format(&printer, STYLE_PLAIN, " to %s", site_label(last->site).text);
}

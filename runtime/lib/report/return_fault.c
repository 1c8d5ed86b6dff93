/* The words for a return that the processor refused. */
#include "runtime/abi/settings.h"
#include "runtime/lib/log/function_name.h"
#include "runtime/lib/report/report.h"

void shstk_report_explain(int descriptor, const struct return_fault *fault, bool before_trace) {
  bool overwritten = fault->cause == SHSTK_CAUSE_OVERWRITTEN;
  struct message message = {0};
  shstk_message_add(&message, "shstk: ");
  if (before_trace)
    shstk_message_add(&message, "the function in frame 0");
  else
    shstk_message_add_function(&message, fault->pc);
  shstk_message_add(&message, " should return to ");
  shstk_message_add_address(&message, fault->expected);
  shstk_message_add(&message, overwritten ? ", but its return address was overwritten with "
                                          : ", but tried to return to ");
  shstk_message_add_address(&message, fault->found);
  shstk_message_add(&message, "\n");
  if (overwritten && fault->found_is_code)
    shstk_message_add(&message, TRACER_HINT);
  if (!overwritten) {
    shstk_message_add(&message,
                      "shstk: the program seems to switch stacks or jump by its own means, "
                      "as some JITs and coroutine libraries do; ");
    shstk_message_add(&message, shstk_process.strict && shstk_process.catching_segv
                                    ? "without --strict or " SHSTK_ENV_STRICT " it would go on\n"
                                    : "its shadow stack is locked on, so run it without one\n");
  }
  shstk_write_text(descriptor, message.text);
}

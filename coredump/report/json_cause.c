#include "coredump/report/json_parts.h"
#include "coredump/report/text_parts.h"
#include "symbolize/base/array.h"

static const char *const kinds[] = {
    [SHSTK_CRASH_REFUSED_RETURN] = "refused-return",
    [SHSTK_CRASH_ABORT_MESSAGE] = "abort-message",
    [SHSTK_CRASH_STACK_EXHAUSTED] = "stack-exhausted",
    [SHSTK_CRASH_BAD_CALL] = "bad-call",
    [SHSTK_CRASH_BAD_JUMP] = "bad-jump",
    [SHSTK_CRASH_BAD_RETURN] = "bad-return",
    [SHSTK_CRASH_BAD_ACCESS] = "bad-access",
    [SHSTK_CRASH_MISALIGNED_ACCESS] = "misaligned-access",
    [SHSTK_CRASH_DIVISION_BY_ZERO] = "division-by-zero",
    [SHSTK_CRASH_INSTRUCTION] = "instruction",
};

static void write_summary(struct json *json, const struct trace *trace,
                          const struct crash_cause *cause) {
  static const struct report_options plain;
  AUTO_FREE char *summary = NULL;
  size_t size;
  FILE *memory = open_memstream(&summary, &size);
  if (memory)
    print_cause_summary(&(struct printer){.out = memory, .options = &plain}, trace, cause);
  json_string(json, "summary", memory && fclose(memory) == 0 ? summary : NULL);
}

static void write_call(struct json *json, struct call call) {
  json_address(json, "pc", call.site->pc);
  json_location(json, call.site, call.location);
}

static void write_instruction(struct json *json, const struct crash_cause *cause) {
  if (!cause->site) {
    json_null(json, "instruction");
    return;
  }
  struct call call = {.site = cause->site};
  site_locations(call.site, &call.location);
  json_open_line(json, "instruction");
  json_string(json, "text", cause->instruction.text);
  write_call(json, call);
  json_close(json, '}');
}

static void write_size(struct json *json, const char *key, uint64_t size) {
  if (size)
    json_number(json, key, (int64_t)size);
  else
    json_null(json, key);
}

static void write_stack(struct json *json, const struct crash_cause *cause) {
  const struct exhaustion *exhaustion = &cause->exhaustion;
  if (cause->kind != SHSTK_CRASH_STACK_EXHAUSTED) {
    json_null(json, "stack");
    return;
  }
  json_open(json, "stack", '{');
  write_size(json, "size", exhaustion->stack_size);
  json_number(json, "depth", (int64_t)exhaustion->depth);
  json_open(json, "recursion", '[');
  for (size_t i = 0; i < exhaustion->recursion_count; i++) {
    json_open_line(json, NULL);
    write_call(json, exhaustion->recursion[i]);
    json_close(json, '}');
  }
  json_close(json, ']');
  json_site(json, "large_frame", exhaustion->large_frame);
  write_size(json, "large_frame_size", exhaustion->large_frame_size);
  json_close(json, '}');
}

static const char *access_word(const struct crash_cause *cause) {
  bool is_access = cause->kind == SHSTK_CRASH_BAD_ACCESS ||
                   cause->kind == SHSTK_CRASH_MISALIGNED_ACCESS ||
                   cause->kind == SHSTK_CRASH_STACK_EXHAUSTED;
  return !is_access ? NULL : cause->writes ? "write" : "read";
}

void json_cause(struct json *json, struct analysis *analysis) {
  const struct crash_cause *cause = &analysis->cause;
  if (!cause->kind) {
    json_null(json, "cause");
    return;
  }
  json_open(json, "cause", '{');
  json_string(json, "kind", kinds[cause->kind]);
  write_summary(json, &analysis->traces[0], cause);
  json_string(json, "message", cause->message);
  write_instruction(json, cause);
  json_string(json, "access", access_word(cause));
  if (cause->has_address)
    json_address(json, "address", cause->address);
  else
    json_null(json, "address");
  write_stack(json, cause);
  json_bool(json, "in_handler", cause->in_handler);
  json_close(json, '}');
}

// docs/shstk-bt.schema.json describes this. Fields are added, and never renamed or removed.
#include "common/json_writer.h"
#include "coredump/library/reader.h"
#include "coredump/library/snapshot.h"
#include "coredump/report/words.h"

#include <sys/param.h>
#include <time.h>

enum {
  SCHEMA_VERSION = 1
};

static void write_address_if(struct json *json, const char *key, bool known, uint64_t address) {
  if (known)
    json_put_address(json, key, address);
  else
    json_put_null(json, key);
}

static void write_unless_zero(struct json *json, const char *key, uint64_t number) {
  if (number)
    json_put_number(json, key, (int64_t)number);
  else
    json_put_null(json, key);
}

// Opens an object and returns true, or else writes null in its place.
static bool open_if(struct json *json, const char *key, bool is_present, bool on_one_line) {
  if (!is_present)
    json_put_null(json, key);
  else if (on_one_line)
    json_open_line(json, key);
  else
    json_open(json, key, '{');
  return is_present;
}

static void write_location(struct json *json, const struct shstk_frame *frame) {
  json_put_string(json, "module", frame->module);
  write_address_if(json, "offset", frame->has_offset, frame->offset);
  json_put_string(json, "function", frame->function);
  json_put_string(json, "file", frame->file);
  write_unless_zero(json, "line", frame->line);
  if (frame->folded_with)
    json_put_string(json, "folded_with", frame->folded_with);
  if (frame->exact)
    json_put_bool(json, "exact", true);
}

// `text` points to the disassembly of a faulting instruction, and is NULL for any other place.
static void write_site(struct json *json, const char *key, const struct shstk_frame *frame,
                       const char *const *text) {
  json_open_line(json, key);
  if (text)
    json_put_string(json, "text", *text);
  json_put_address(json, "pc", frame->pc);
  write_location(json, frame);
  json_close(json, '}');
}

static void write_place(struct json *json, const char *key, const struct shstk_trace *trace,
                        enum shstk_place place, const char *const *text) {
  struct shstk_frame frame = {.size = sizeof frame};
  if (shstk_trace_place(trace, place, 0, &frame))
    write_site(json, key, &frame, text);
  else
    json_put_null(json, key);
}

static void write_places(struct json *json, const char *key, const struct shstk_trace *trace,
                         enum shstk_place place) {
  struct shstk_frame frame = {.size = sizeof frame};
  json_open(json, key, '[');
  for (size_t i = 0; shstk_trace_place(trace, place, i, &frame); i++)
    write_site(json, NULL, &frame, NULL);
  json_close(json, ']');
}

static void write_other_pcs(struct json *json, const struct shstk_frame *frame) {
  json_open(json, "other_pcs", '[');
  for (size_t i = 0; i < frame->other_pc_count; i++)
    json_put_address(json, NULL, frame->other_pcs[i]);
  json_close(json, ']');
}

static void write_frames(struct json *json, const char *key, const struct shstk_trace *trace,
                         __typeof__(shstk_trace_frame) *get, size_t limit) {
  struct shstk_frame frame = {.size = sizeof frame};
  json_open(json, key, '[');
  for (size_t i = 0; (!limit || i < limit) && get(trace, i, &frame); i++) {
    json_open_line(json, NULL);
    json_put_address(json, "pc", frame.pc);
    json_put_string(json, "source", words_sources[frame.source]);
    write_location(json, &frame);
    json_put_bool(json, "inlined", frame.inlined);
    json_put_bool(json, "gap_before", frame.gap_before);
    if (frame.gap_before)
      write_unless_zero(json, "gap_bytes", frame.gap_bytes);
    if (frame.other_pc_count)
      write_other_pcs(json, &frame);
    if (frame.returning)
      json_put_bool(json, "returning", true);
    if (frame.abandoned)
      json_put_bool(json, "abandoned", true);
    if (frame.overwritten)
      json_put_bool(json, "overwritten", true);
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void write_damage(struct json *json, const struct shstk_damage *damage) {
  json_open_line(json, NULL);
  json_put_number(json, "frame", (int64_t)damage->frame);
  json_put_string(json, "kind", words_slot_kinds[damage->kind]);
  json_put_address(json, "slot", damage->slot);
  write_address_if(json, "expected", damage->expected || damage->kind == SHSTK_SLOT_FRAME_POINTER,
                   damage->expected);
  json_put_address(json, "found", damage->found);
  json_put_string(json, "text", damage->text);
  json_close(json, '}');
}

static void write_overwritten(struct json *json, const struct shstk_check *check) {
  if (!open_if(json, "overwritten", check->overwritten_size, true))
    return;
  char digits[2 * MAX_EXCERPT_BYTES + 1] = "";
  for (size_t i = 0; i < MIN(check->overwritten_byte_count, MAX_EXCERPT_BYTES); i++)
    snprintf(digits + 2 * i, sizeof "00", "%02x", check->overwritten_bytes[i]);
  json_put_address(json, "address", check->overwritten_address);
  json_put_number(json, "size", (int64_t)check->overwritten_size);
  json_put_string(json, "bytes", digits);
  json_close(json, '}');
}

static void write_suspect(struct json *json, const char *key, const struct shstk_suspect *suspect) {
  json_open_line(json, key);
  json_put_string(json, "variable", suspect->variable);
  json_put_string(json, "function", suspect->function);
  json_put_number(json, "frame", (int64_t)suspect->frame);
  json_put_string(json, "type", suspect->type);
  write_address_if(json, "address", suspect->length, suspect->address);
  write_unless_zero(json, "size", suspect->length);
  json_put_string(json, "file", suspect->file);
  write_unless_zero(json, "line", suspect->line);
  json_put_number(json, "overrun", (int64_t)suspect->overrun);
  json_close(json, '}');
}

static void write_writers(struct json *json, const struct shstk_trace *trace) {
  struct shstk_writer writer = {.size = sizeof writer};
  struct shstk_frame place = {.size = sizeof place};
  json_open(json, "writers", '[');
  for (size_t i = 0; shstk_trace_writer(trace, i, &writer); i++) {
    shstk_trace_writer_place(trace, i, 0, &place);
    json_open(json, NULL, '{');
    json_put_address(json, "pc", place.pc);
    write_location(json, &place);
    json_put_string(json, "callee", writer.callee);
    json_put_bool(json, "observed", writer.observed);
    json_open(json, "callers", '[');
    for (size_t depth = 1; shstk_trace_writer_place(trace, i, depth, &place); depth++)
      write_site(json, NULL, &place, NULL);
    json_close(json, ']');
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void write_origin(struct json *json, const char *key, const struct shstk_trace *trace,
                         enum shstk_origin_kind kind) {
  struct shstk_origin origin = {.size = sizeof origin};
  if (!open_if(json, key, shstk_trace_origin(trace, kind, &origin), true))
    return;
  json_put_string(json, "kind", origin.module ? "global" : "heap");
  json_put_address(json, "address", origin.address);
  write_unless_zero(json, "size", origin.length);
  json_put_string(json, "module", origin.module);
  json_put_string(json, "variable", origin.variable);
  json_close(json, '}');
}

static void write_check(struct json *json, const struct shstk_trace *trace) {
  struct shstk_check check = {.size = sizeof check};
  struct shstk_damage damage = {.size = sizeof damage};
  struct shstk_suspect suspect = {.size = sizeof suspect};
  shstk_trace_check(trace, &check);
  json_open(json, "check", '{');
  json_put_string(json, "verdict", words_verdicts[check.verdict]);
  json_put_string(json, "reason", check.reason);
  json_put_string(json, "reason_code", words_reasons[check.reason_code]);
  json_put_number(json, "checked", (int64_t)check.checked);
  json_put_number(json, "total", (int64_t)check.total);
  json_open(json, "damage", '[');
  for (size_t i = 0; shstk_trace_damage(trace, i, &damage); i++)
    write_damage(json, &damage);
  json_close(json, ']');
  write_overwritten(json, &check);
  write_origin(json, "began_outside", trace, SHSTK_ORIGIN_BEGAN_OUTSIDE);
  write_origin(json, "copied_from", trace, SHSTK_ORIGIN_COPIED_FROM);
  if (shstk_trace_suspect(trace, 0, &suspect))
    write_suspect(json, "suspect", &suspect);
  else
    json_put_null(json, "suspect");
  json_open(json, "other_suspects", '[');
  for (size_t i = 1; shstk_trace_suspect(trace, i, &suspect); i++)
    write_suspect(json, NULL, &suspect);
  json_close(json, ']');
  write_writers(json, trace);
  json_close(json, '}');
}

static void write_departure(struct json *json, const struct shstk_trace *trace,
                            const struct shstk_walk *walk) {
  struct shstk_frame culprit = {.size = sizeof culprit};
  if (!open_if(json, "departure",
               walk->departure && shstk_trace_frame(trace, walk->culprit, &culprit), true))
    return;
  json_put_number(json, "frame", (int64_t)walk->frame);
  json_put_string(json, "reason", walk->reason);
  json_put_string(json, "explanation", walk->explanation);
  json_put_number(json, "culprit", (int64_t)walk->culprit);
  json_put_string(json, "function", culprit.function);
  json_put_string(json, "module", culprit.module);
  json_close(json, '}');
}

static void write_comparison(struct json *json, const struct shstk_trace *trace) {
  static const enum shstk_place places[WALK_KINDS] = {
      [SHSTK_WALK_FRAME_POINTERS] = SHSTK_PLACE_FRAME_POINTER_WALK,
      [SHSTK_WALK_UNWIND_RULES] = SHSTK_PLACE_UNWIND_RULE_WALK,
  };
  struct shstk_walk walk = {.size = sizeof walk};
  if (!open_if(json, "compare", shstk_trace_walk(trace, SHSTK_WALK_FRAME_POINTERS, &walk), false))
    return;
  for (unsigned kind = 0; kind < WALK_KINDS && shstk_trace_walk(trace, kind, &walk); kind++) {
    json_open(json, words_walks[kind].key, '{');
    write_places(json, "frames", trace, places[kind]);
    write_departure(json, trace, &walk);
    json_close(json, '}');
  }
  json_close(json, '}');
}

static void write_scanned_words(struct json *json, const struct shstk_trace *trace) {
  struct shstk_scanned_word word = {.size = sizeof word};
  json_open(json, "scanned_words", '[');
  for (size_t i = 0; shstk_trace_scanned_word(trace, i, &word); i++) {
    json_open_line(json, NULL);
    json_put_address(json, "slot", word.slot);
    json_put_address(json, "value", word.value);
    json_put_string(json, "module", word.module);
    json_put_string(json, "function", word.function);
    json_put_bool(json, "taken", word.taken);
    json_put_string(json, "reason", word.reason);
    json_put_string(json, "explanation", word.explanation);
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void write_shadow_stack(struct json *json, const struct shstk_thread_state *thread) {
  if (!open_if(json, "shadow_stack", thread->shadow_kind, true))
    return;
  json_put_string(json, "kind", words_shadow_kinds[thread->shadow_kind]);
  write_address_if(json, "pointer", thread->has_shadow_pointer, thread->shadow_pointer);
  json_close(json, '}');
}

static void write_refused_return(struct json *json, const struct shstk_trace *trace,
                                 enum shstk_refusal refusal) {
  if (!open_if(json, "refused_return", refusal, false))
    return;
  json_put_string(json, "cause", words_refusals[refusal]);
  write_place(json, "expected", trace, SHSTK_PLACE_EXPECTED, NULL);
  write_place(json, "found", trace, SHSTK_PLACE_FOUND, NULL);
  json_close(json, '}');
}

static void write_thread(struct json *json, const struct shstk_trace *trace, size_t limit) {
  struct shstk_thread_state thread = {.size = sizeof thread};
  shstk_trace_thread(trace, &thread);
  size_t omitted = limit && thread.frame_count > limit ? thread.frame_count - limit : 0;
  json_open(json, NULL, '{');
  json_put_number(json, "tid", thread.tid);
  json_put_string(json, "name", thread.name);
  json_put_bool(json, "crashed", thread.crashed);
  write_shadow_stack(json, &thread);
  json_put_bool(json, "complete", !thread.incomplete_code);
  json_put_string(json, "incomplete_reason", thread.incomplete_reason);
  json_put_string(json, "incomplete_code", words_reasons[thread.incomplete_code]);
  write_refused_return(json, trace, thread.refusal);
  write_frames(json, "frames", trace, shstk_trace_frame, limit);
  json_put_number(json, "frames_omitted", (int64_t)omitted);
  json_put_bool(json, "gap_after", thread.gap_after);
  write_frames(json, "candidates", trace, shstk_trace_candidate, limit);
  write_check(json, trace);
  write_comparison(json, trace);
  if (trace->analysis->options.explain)
    write_scanned_words(json, trace);
  json_close(json, '}');
}

static void write_exhausted_stack(struct json *json, const struct shstk_trace *trace,
                                  const struct shstk_crash_cause *cause) {
  if (!open_if(json, "stack", cause->kind == SHSTK_CRASH_STACK_EXHAUSTED, false))
    return;
  write_unless_zero(json, "size", cause->stack_size);
  json_put_number(json, "depth", (int64_t)cause->depth);
  write_places(json, "recursion", trace, SHSTK_PLACE_RECURSION);
  write_place(json, "large_frame", trace, SHSTK_PLACE_LARGE_FRAME, NULL);
  write_unless_zero(json, "large_frame_size", cause->large_frame_size);
  json_close(json, '}');
}

static void write_cause(struct json *json, const struct shstk_trace *trace) {
  struct shstk_crash_cause cause = {.size = sizeof cause};
  if (!open_if(json, "cause", shstk_trace_cause(trace, &cause), false))
    return;
  json_put_string(json, "kind", words_crash_kinds[cause.kind]);
  json_put_string(json, "summary", cause.summary);
  json_put_string(json, "message", cause.message);
  json_put_string(json, "exception_type", cause.exception_type);
  write_place(json, "instruction", trace, SHSTK_PLACE_INSTRUCTION, &cause.instruction);
  json_put_string(json, "access", words_accesses[cause.access]);
  write_address_if(json, "address", cause.has_address, cause.address);
  write_exhausted_stack(json, trace, &cause);
  json_put_bool(json, "in_handler", cause.in_handler);
  json_close(json, '}');
}

static void write_signal(struct json *json, const struct shstk_program *program) {
  if (!open_if(json, "signal", program->signal, true))
    return;
  json_put_string(json, "name", program->signal_name);
  json_put_string(json, "code", program->signal_code);
  json_close(json, '}');
}

static void write_signature_basis(struct json *json, const struct shstk_program *program,
                                  struct ignore_list ignored) {
  if (!open_if(json, "signature_basis", program->signature, false))
    return;
  json_put_number(json, "frame", (int64_t)program->signature_frame);
  json_put_string(json, "function", program->signature_function);
  json_put_strings(json, "ignore", ignored.patterns, ignored.count);
  json_close(json, '}');
}

static void write_time(struct json *json, int64_t seconds) {
  char text[64] = "";
  struct tm parts;
  if (seconds && gmtime_r(&(time_t){seconds}, &parts))
    strftime(text, sizeof text, "%FT%TZ", &parts);
  json_put_string(json, "time", text);
}

static void write_modules(struct json *json, const struct shstk_snapshot *snapshot) {
  struct shstk_module module = {.size = sizeof module};
  json_open(json, "modules", '[');
  for (size_t cursor = 0; shstk_snapshot_next_module(snapshot, &cursor, &module);) {
    json_open_line(json, NULL);
    json_put_string(json, "path", module.path);
    json_put_string(json, "build_id", module.build_id);
    json_put_address(json, "start", module.start);
    json_put_address(json, "end", module.end);
    json_put_address(json, "bias", module.bias);
    json_close(json, '}');
  }
  json_close(json, ']');
}

void json_write_snapshot(FILE *out, const struct shstk_snapshot *snapshot,
                         const struct shstk_report_options *options) {
  struct json json = {.out = out};
  struct shstk_program program = {.size = sizeof program};
  shstk_snapshot_program(snapshot, &program);
  json_open(&json, NULL, '{');
  json_put_number(&json, "schema", SCHEMA_VERSION);
  json_put_string(&json, "executable", program.executable);
  json_put_string(&json, "command", program.command);
  write_unless_zero(&json, "pid", (uint32_t)program.pid);
  json_put_string(&json, "architecture", program.architecture);
  write_time(&json, program.time);
  json_put_string(&json, "signature", program.signature);
  write_signature_basis(&json, &program, snapshot->reader->ignored);
  write_signal(&json, &program);
  write_address_if(&json, "fault_address", program.has_fault_address, program.fault_address);
  write_cause(&json, shstk_snapshot_trace(snapshot, 0));
  json_open(&json, "threads", '[');
  const struct shstk_trace *trace;
  size_t most = options->thread_limit ?: SIZE_MAX;
  for (size_t i = 0; i < most && (trace = shstk_snapshot_trace(snapshot, i)); i++)
    write_thread(&json, trace, options->limit);
  json_close(&json, ']');
  write_modules(&json, snapshot);
  json_put_strings(&json, "warnings", (const char *const *)snapshot->warnings.messages,
                   snapshot->warnings.count);
  json_close(&json, '}');
}

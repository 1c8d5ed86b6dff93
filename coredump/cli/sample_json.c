// --sample's results as JSON. docs/sampling.md describes the fields, which are never renamed.
#include "common/array.h"
#include "common/json_writer.h"
#include "coredump/cli/sample_results.h"

enum {
  SCHEMA_VERSION = 1
};

static void put_count(struct json *json, const char *key, uint64_t count) {
  json_put_number(json, key, (int64_t)count);
}

static void put_decimal(struct json *json, const char *key, double number) {
  char text[32];
  snprintf(text, sizeof text, "%.3f", number);
  json_put_raw(json, key, text);
}

static void write_culprits(struct json *json, const char *key, const struct audit *audit,
                           const struct culprits *culprits) {
  json_open(json, key, '[');
  ARRAY_FOR_EACH (culprit, culprits->items, culprits->count) {
    json_open_line(json, NULL);
    if (culprit->function)
      json_put_string(json, "function", culprit->function);
    json_put_string(json, "module", culprit->module);
    put_count(json, "samples", culprit->samples);
    put_decimal(json, "percent", audit_percent(audit, culprit->samples));
    json_put_string(json, "reason", culprit->reason);
    json_put_string(json, "explanation", culprit->explanation);
    json_put_string(json, "remedy", culprit->remedy);
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void write_audit(struct json *json, const struct audit *audit) {
  static const char *const keys[AUDITED_WALKS] = {"frame_pointers", "unwind_rules"};
  if (!audit->judged) {
    json_put_null(json, "compare");
    return;
  }
  json_open(json, "compare", '{');
  put_count(json, "judged", audit->judged);
  for (size_t kind = 0; kind < AUDITED_WALKS; kind++) {
    const struct walk_audit *walk = &audit->walks[kind];
    json_open(json, keys[kind], '{');
    put_count(json, "wrong", walk->wrong);
    put_decimal(json, "percent", audit_percent(audit, walk->wrong));
    write_culprits(json, "modules", audit, &walk->modules);
    write_culprits(json, "functions", audit, &walk->functions);
    json_close(json, '}');
  }
  json_close(json, '}');
}

static void write_stacks(struct json *json, const struct profile *profile) {
  json_open(json, "stacks", '[');
  ARRAY_FOR_EACH (stack, profile->stacks, profile->stack_count) {
    json_open_line(json, NULL);
    put_count(json, "samples", (*stack)->samples);
    json_open(json, "functions", '[');
    for (const struct profile_call *call = *stack; call; call = call->caller)
      json_put_string(json, NULL, call->name);
    json_close(json, ']');
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void write_partial_kinds(struct json *json, const struct sample_results *results) {
  json_open(json, "partial_reasons", '[');
  ARRAY_FOR_EACH (kind, results->partial_kinds, ARRAY_LENGTH(results->partial_kinds)) {
    if (!kind->samples)
      continue;
    json_open_line(json, NULL);
    put_count(json, "samples", kind->samples);
    json_put_string(json, "reason", kind->first_reason);
    json_close(json, '}');
  }
  json_close(json, ']');
}

void sample_print_json(FILE *out, const struct sample_results *results,
                       const struct shstk_reader *reader) {
  const struct shstk_sampling *sampling = &results->sampling;
  struct json json = {.out = out};
  json_open(&json, NULL, '{');
  json_put_number(&json, "schema", SCHEMA_VERSION);
  json_put_number(&json, "pid", results->options->pid);
  json_put_string(&json, "executable", results->executable);
  json_put_string(&json, "command", results->command);
  put_decimal(&json, "seconds", (double)sampling->microseconds / 1e6);
  put_count(&json, "rate", results->options->sampling.rate);
  json_put_bool(&json, "process_ended", sampling->process_ended);
  json_put_bool(&json, "interrupted", results->was_interrupted);
  put_count(&json, "ticks", sampling->ticks);
  put_count(&json, "missed_ticks", sampling->missed_ticks);
  put_count(&json, "samples", results->samples);
  put_count(&json, "lost_samples", sampling->lost_samples);
  put_count(&json, "partial", results->partial);
  write_partial_kinds(&json, results);
  write_audit(&json, &results->audit);
  write_stacks(&json, &results->profile);
  json_open(&json, "warnings", '[');
  const char *warning;
  for (size_t i = 0; (warning = shstk_reader_warning(reader, i)); i++)
    json_put_string(&json, NULL, warning);
  json_close(&json, ']');
  json_close(&json, '}');
}

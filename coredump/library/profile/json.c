// A profile as JSON. Fields are added, and never renamed or removed.
#include "common/array.h"
#include "common/json_writer.h"
#include "coredump/library/profile/profile.h"
#include "coredump/report/words.h"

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

static void write_culprits(struct json *json, const char *key, const struct shstk_profile *profile,
                           const struct culprits *culprits) {
  json_open(json, key, '[');
  ARRAY_FOR_EACH (culprit, culprits->items, culprits->count) {
    json_open_line(json, NULL);
    if (culprit->function)
      json_put_string(json, "function", culprit->function);
    json_put_string(json, "module", culprit->module);
    put_count(json, "samples", culprit->samples);
    put_decimal(json, "percent", audit_percent(profile, culprit->samples));
    json_put_string(json, "reason", culprit->reason);
    json_put_string(json, "explanation", culprit->explanation);
    json_put_string(json, "remedy", culprit->remedy);
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void write_audit(struct json *json, const struct shstk_profile *profile) {
  if (!profile->totals.judged) {
    json_put_null(json, "compare");
    return;
  }
  json_open(json, "compare", '{');
  put_count(json, "judged", profile->totals.judged);
  for (size_t kind = 0; kind < WALK_KINDS; kind++) {
    json_open(json, words_walks[kind].key, '{');
    put_count(json, "wrong", profile->totals.wrong[kind]);
    put_decimal(json, "percent", audit_percent(profile, profile->totals.wrong[kind]));
    write_culprits(json, "modules", profile, &profile->modules[kind]);
    write_culprits(json, "functions", profile, &profile->functions[kind]);
    json_close(json, '}');
  }
  json_close(json, '}');
}

static void write_stacks(struct json *json, struct shstk_profile *profile) {
  struct shstk_stack stack = {.size = sizeof stack};
  json_open(json, "stacks", '[');
  for (size_t i = 0; shstk_profile_stack(profile, i, &stack); i++) {
    json_open_line(json, NULL);
    put_count(json, "samples", stack.samples);
    json_put_strings(json, "functions", stack.functions, stack.depth);
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void write_partial_kinds(struct json *json, const struct shstk_profile *profile) {
  json_open(json, "partial_reasons", '[');
  ARRAY_FOR_EACH (kind, profile->partial_kinds, ARRAY_LENGTH(profile->partial_kinds)) {
    if (!kind->samples)
      continue;
    json_open_line(json, NULL);
    put_count(json, "samples", kind->samples);
    json_put_string(json, "reason", kind->first_reason);
    json_close(json, '}');
  }
  json_close(json, ']');
}

void profile_write_json(FILE *out, struct shstk_profile *profile) {
  const struct shstk_sampling *sampling = &profile->sampling;
  struct json json = {.out = out};
  json_open(&json, NULL, '{');
  json_put_number(&json, "schema", SCHEMA_VERSION);
  json_put_number(&json, "pid", profile->pid);
  json_put_string(&json, "executable", profile->executable);
  json_put_string(&json, "command", profile->command);
  put_decimal(&json, "seconds", (double)sampling->microseconds / 1e6);
  put_count(&json, "rate", profile->options.rate);
  json_put_bool(&json, "process_ended", sampling->process_ended);
  json_put_bool(&json, "interrupted", profile->was_interrupted);
  put_count(&json, "ticks", sampling->ticks);
  put_count(&json, "missed_ticks", sampling->missed_ticks);
  put_count(&json, "samples", profile->totals.samples);
  put_count(&json, "lost_samples", sampling->lost_samples);
  put_count(&json, "partial", profile->totals.partial);
  write_partial_kinds(&json, profile);
  write_audit(&json, profile);
  write_stacks(&json, profile);
  json_put_strings(&json, "warnings", (const char *const *)profile->warnings.messages,
                   profile->warnings.count);
  json_close(&json, '}');
}

// docs/shstk-bt.schema.json describes this. Fields are added, and never renamed or removed.
#include "coredump/report/json_parts.h"
#include "coredump/report/reasons.h"
#include "coredump/report/words.h"
#include "symbolize/base/array.h"

enum {
  SCHEMA_VERSION = 1
};

static void write_line_number(struct json *json, unsigned line) {
  if (line)
    json_number(json, "line", line);
  else
    json_null(json, "line");
}

void json_location(struct json *json, const struct site *site,
                   const struct sym_location *location) {
  json_string(json, "module", site->module ? site->module->path : NULL);
  if (site->has_offset)
    json_address(json, "offset", site->offset);
  else
    json_null(json, "offset");
  json_string(json, "function", location->function);
  json_string(json, "file", location->file);
  write_line_number(json, location->line);
}

void json_site(struct json *json, const char *key, struct site *site) {
  if (!site) {
    json_null(json, key);
    return;
  }
  const struct sym_location *locations;
  size_t count = site_locations(site, &locations);
  json_open_line(json, key);
  json_address(json, "pc", site->pc);
  json_location(json, site, &locations[count - 1]);
  json_close(json, '}');
}

// Returns how many frames the limit left out.
static size_t write_frames(struct json *json, const char *key, const struct frames *frames,
                           size_t limit) {
  size_t number = 0;
  json_open(json, key, '[');
  ARRAY_FOR_EACH (frame, frames->items, frames->count) {
    const struct sym_location *locations;
    size_t count = site_locations(frame->site, &locations);
    for (size_t i = 0; i < count; i++) {
      if (++number > limit && limit)
        continue;
      json_open_line(json, NULL);
      json_address(json, "pc", frame->site->pc);
      json_string(json, "source", words_sources[frame->source]);
      json_location(json, frame->site, &locations[i]);
      json_bool(json, "inlined", i + 1 < count);
      json_bool(json, "gap_before", frame->gap_before && i == 0);
      if (frame->abandoned)
        json_bool(json, "abandoned", true);
      if (frame->overwritten)
        json_bool(json, "overwritten", true);
      json_close(json, '}');
    }
  }
  json_close(json, ']');
  return limit && number > limit ? number - limit : 0;
}

static void write_damage(struct json *json, const struct frame *frame) {
  for (int kind = SLOT_KINDS - 1; kind >= 0; kind--) {
    const struct slot *slot = &frame->slots[kind];
    if (slot->state != SLOT_DAMAGED)
      continue;
    json_open_line(json, NULL);
    json_number(json, "frame", (int64_t)frame_own_number(frame));
    json_string(json, "kind", words_slot_kinds[kind].key);
    json_address(json, "slot", slot->address);
    json_address(json, "expected", slot->expected);
    json_address(json, "found", slot->found);
    json_string(json, "text", words_as_text(slot->found).text);
    json_close(json, '}');
  }
}

static void write_suspect(struct json *json, const char *key, const struct trace *trace,
                          const struct suspect *suspect) {
  const struct sym_local *local = &suspect->local;
  json_open_line(json, key);
  json_string(json, "variable", local->name);
  json_string(json, "function", local->function);
  json_number(json, "frame", (int64_t)frame_own_number(&trace->frames.items[suspect->frame]));
  json_string(json, "type", local->type);
  if (range_size(local->range)) {
    json_address(json, "address", local->range.start);
    json_number(json, "size", (int64_t)range_size(local->range));
  } else {
    json_null(json, "address");
    json_null(json, "size");
  }
  json_string(json, "file", local->file);
  write_line_number(json, local->line);
  json_number(json, "overrun", (int64_t)suspect->overrun);
  json_close(json, '}');
}

static void write_check(struct json *json, const struct engine *engine, const struct trace *trace) {
  json_open(json, "check", '{');
  json_string(json, "verdict", words_verdicts[trace->verdict]);
  json_string(json, "reason", reason_describe(engine, trace, &trace->unknown).text);
  json_number(json, "checked", (int64_t)trace->coverage.checked);
  json_number(json, "total", (int64_t)trace->coverage.total);
  json_open(json, "damage", '[');
  for (size_t i = 0; i < trace->frames.count; i++)
    write_damage(json, &trace->frames.items[i]);
  json_close(json, ']');
  if (trace->suspect.found)
    write_suspect(json, "suspect", trace, &trace->suspect);
  else
    json_null(json, "suspect");
  json_open(json, "other_suspects", '[');
  for (size_t i = 0; i < trace->other_suspect_count; i++)
    write_suspect(json, NULL, trace, &trace->other_suspects[i]);
  json_close(json, ']');
  json_close(json, '}');
}

static void write_walk(struct json *json, const struct trace *trace, enum shstk_walk_kind kind) {
  const struct walk *walk = &trace->walks[kind];
  json_open(json, words_walks[kind].key, '{');
  json_open(json, "frames", '[');
  for (size_t i = 0; i < walk->count; i++)
    json_site(json, NULL, walk->sites[i]);
  json_close(json, ']');
  if (walk->departure) {
    const struct frame *culprit = &trace->frames.items[walk->culprit];
    json_open_line(json, "departure");
    json_number(json, "frame", (int64_t)trace->frames.items[walk->first_wrong].number);
    json_string(json, "reason", words_departures[walk->departure].key);
    json_string(json, "explanation", words_departures[walk->departure].phrase);
    json_number(json, "culprit", (int64_t)frame_own_number(culprit));
    json_string(json, "function", site_function(culprit->site));
    json_string(json, "module", culprit->site->module ? culprit->site->module->path : NULL);
    json_close(json, '}');
  } else {
    json_null(json, "departure");
  }
  json_close(json, '}');
}

static void write_comparison(struct json *json, const struct trace *trace) {
  if (!trace->compared) {
    json_null(json, "compare");
    return;
  }
  json_open(json, "compare", '{');
  for (unsigned kind = 0; kind < WALK_KINDS; kind++)
    write_walk(json, trace, kind);
  json_close(json, '}');
}

static void write_shadow_stack(struct json *json, const struct shadow *shadow) {
  if (!shadow->kind) {
    json_null(json, "shadow_stack");
    return;
  }
  json_open_line(json, "shadow_stack");
  json_string(json, "kind", words_shadow_kinds[shadow->kind]);
  if (shadow->has_pointer)
    json_address(json, "pointer", shadow->pointer);
  else
    json_null(json, "pointer");
  json_close(json, '}');
}

static void write_refused_return(struct json *json, const struct refused_return *refused) {
  if (!refused->cause) {
    json_null(json, "refused_return");
    return;
  }
  json_open(json, "refused_return", '{');
  json_string(json, "cause", words_causes[refused->cause]);
  json_site(json, "expected", refused->expected);
  json_site(json, "found", refused->found);
  json_close(json, '}');
}

static void write_thread(struct json *json, const struct engine *engine, const struct trace *trace,
                         size_t limit) {
  json_open(json, NULL, '{');
  json_number(json, "tid", trace->thread->tid);
  json_bool(json, "crashed", trace->crashed);
  write_shadow_stack(json, &trace->shadow);
  json_bool(json, "complete", !trace->incomplete.code);
  json_string(json, "incomplete_reason", reason_describe(engine, trace, &trace->incomplete).text);
  write_refused_return(json, &trace->refused);
  json_number(json, "frames_omitted", (int64_t)write_frames(json, "frames", &trace->frames, limit));
  json_bool(json, "gap_after", trace->outer_frames_lost);
  write_frames(json, "candidates", &trace->candidates, limit);
  write_check(json, engine, trace);
  write_comparison(json, trace);
  json_close(json, '}');
}

static void write_signal(struct json *json, const struct crash_signal *signal) {
  if (!signal->number) {
    json_null(json, "signal");
    return;
  }
  json_open_line(json, "signal");
  json_string(json, "name", words_signal(signal->number).text);
  json_string(json, "code", signal->has_code ? words_signal_code(signal).text : NULL);
  json_close(json, '}');
}

void report_json(FILE *out, struct analysis *analysis, const struct report_options *options) {
  const struct target *target = analysis->engine.target;
  const struct module *executable = modules_executable(&analysis->engine.modules);
  struct json json = {.out = out};
  json_open(&json, NULL, '{');
  json_number(&json, "schema", SCHEMA_VERSION);
  json_string(&json, "executable", executable ? executable->path : NULL);
  json_string(&json, "command", target->command);
  write_signal(&json, &target->signal);
  if (signal_has_address(&target->signal))
    json_address(&json, "fault_address", target->signal.address);
  else
    json_null(&json, "fault_address");
  json_cause(&json, analysis);
  json_open(&json, "threads", '[');
  for (size_t i = 0; i < analysis->count; i++)
    write_thread(&json, &analysis->engine, &analysis->traces[i], options->limit);
  json_close(&json, ']');
  json_open(&json, "warnings", '[');
  for (size_t i = 0; i < target->warnings->count; i++)
    json_string(&json, NULL, target->warnings->messages[i]);
  json_close(&json, ']');
  json_close(&json, '}');
}

// What the check concluded of a trace, as the header gives it.
#include "coredump/library/boundary.h"
#include "coredump/library/results.h"
#include "coredump/report/reasons.h"
#include "coredump/report/words.h"

#include <string.h>

void shstk_trace_check(const struct shstk_trace *trace, struct shstk_check *check) {
  const struct trace *inner = trace->inner;
  SIZED_GIVE(check, .verdict = inner->verdict, .reason_code = reason_classify(&inner->unknown),
             .reason = trace->verdict_reason, .checked = inner->coverage.checked,
             .total = inner->coverage.total, .overwritten_address = inner->overwritten.start,
             .overwritten_size = range_size(inner->overwritten),
             .overwritten_bytes = trace->overwritten ? trace->overwritten->bytes : NULL,
             .overwritten_byte_count = trace->overwritten ? trace->overwritten->count : 0);
}

bool shstk_trace_damage(const struct shstk_trace *trace, size_t index,
                        struct shstk_damage *damage) {
  if (index >= trace->damage_count)
    return false;
  struct damaged_slot damaged = trace->damage[index];
  const struct slot *slot = &damaged.frame->slots[damaged.kind];
  struct shstk_damage own = {
      .frame = frame_own_number(damaged.frame),
      .kind = damaged.kind,
      .slot = slot->address,
      .expected = slot->expected,
      .found = slot->found,
  };
  memcpy(own.text, words_as_text(slot->found).text, sizeof slot->found);
  sized_give(damage, &own, sizeof own);
  return true;
}

bool shstk_trace_suspect(const struct shstk_trace *trace, size_t index, struct shstk_suspect *out) {
  const struct trace *inner = trace->inner;
  if (!inner->suspect.found || index > inner->other_suspect_count)
    return false;
  const struct suspect *suspect = index ? &inner->other_suspects[index - 1] : &inner->suspect;
  const struct sym_local *local = &suspect->local;
  SIZED_GIVE(out, .variable = local->name, .function = local->function,
             .type = text_or_null(local->type),
             .frame = frame_own_number(&inner->frames.items[suspect->frame]),
             .address = range_size(local->range) ? local->range.start : 0,
             .length = range_size(local->range), .overrun = suspect->overrun, .file = local->file,
             .line = local->line);
  return true;
}

bool shstk_trace_writer(const struct shstk_trace *trace, size_t index, struct shstk_writer *out) {
  if (index >= trace->inner->writer_count)
    return false;
  const struct writer *writer = &trace->inner->writers[index];
  SIZED_GIVE(out, .callee = text_or_null(writer->callee), .observed = writer->observed);
  return true;
}

bool shstk_trace_origin(const struct shstk_trace *trace, enum shstk_origin_kind kind,
                        struct shstk_origin *out) {
  bool is_copy = kind == SHSTK_ORIGIN_COPIED_FROM;
  const struct memory_area *area =
      is_copy ? &trace->inner->copied_from : &trace->inner->began_outside;
  if ((unsigned)kind > SHSTK_ORIGIN_COPIED_FROM || !range_size(area->range))
    return false;
  SIZED_GIVE(out, .address = area->range.start, .length = is_copy ? range_size(area->range) : 0,
             .module = area->module ? area->module->path : NULL, .variable = area->variable);
  return true;
}

bool shstk_trace_scanned_word(const struct shstk_trace *trace, size_t index,
                              struct shstk_scanned_word *out) {
  if (index >= trace->inner->scanned_count)
    return false;
  const struct scanned_word *word = &trace->inner->scanned[index];
  SIZED_GIVE(out, .slot = word->slot, .value = word->site->pc,
             .module = word->site->module ? word->site->module->path : NULL,
             .function = site_function(word->site), .taken = word->finding.outcome >= SCAN_TAKEN,
             .reason = words_scan_outcomes[word->finding.outcome].key,
             .explanation = trace->scan_texts[index].text);
  return true;
}

bool shstk_trace_walk(const struct shstk_trace *trace, enum shstk_walk_kind kind,
                      struct shstk_walk *out) {
  const struct trace *inner = trace->inner;
  if (!inner->compared || (unsigned)kind >= WALK_KINDS)
    return false;
  const struct walk *walk = &inner->walks[kind];
  struct shstk_walk own = {.departure = walk->departure};
  if (walk->departure) {
    own.explanation = trace->explanations[kind].text;
    own.reason = words_departure_key(trace->analysis->engine.target->arch, walk->departure);
    own.frame = inner->frames.items[walk->first_wrong].number;
    own.culprit = frame_own_number(&inner->frames.items[walk->culprit]);
  }
  sized_give(out, &own, sizeof own);
  return true;
}

bool shstk_trace_cause(const struct shstk_trace *trace, struct shstk_crash_cause *out) {
  const struct crash_cause *cause = trace->cause;
  if (!cause)
    return false;
  struct shstk_crash_cause own = {
      .kind = cause->kind,
      .summary = trace->cause_summary,
      .message = text_or_null(cause->message),
      .instruction = cause->site ? text_or_null(cause->instruction.text) : NULL,
      .exception_type = text_or_null(cause->exception_type),
      .in_handler = cause->in_handler,
      .has_address = cause->has_address,
      .address = cause->has_address ? cause->address : 0,
  };
  bool is_exhausted = cause->kind == SHSTK_CRASH_STACK_EXHAUSTED;
  if (is_exhausted || cause->kind == SHSTK_CRASH_BAD_ACCESS ||
      cause->kind == SHSTK_CRASH_MISALIGNED_ACCESS)
    own.access = cause->writes ? SHSTK_ACCESS_WRITE : SHSTK_ACCESS_READ;
  if (is_exhausted) {
    own.stack_size = cause->exhaustion.stack_size;
    own.large_frame_size = cause->exhaustion.large_frame_size;
    own.depth = cause->exhaustion.depth;
  }
  sized_give(out, &own, sizeof own);
  return true;
}

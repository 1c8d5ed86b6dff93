#include "coredump/source/crash_record.h"

#include "common/array.h"
#include "coredump/source/hardware.h"
#include "coredump/source/registry.h"
#include "coredump/source/soft_stack.h"
#include "coredump/target/supplement.h"
#include "coredump/walk/unwind.h"

#include <stdlib.h>

enum {
  MAX_HOLE_DEPTH = 256 // of the uninstrumented calls above a bystander's newest entry
};

static size_t software_count(const struct part *part) {
  return part->header.kind == SHSTK_KIND_SOFTWARE ? part->header.entry_count : 0;
}

static bool was_read(struct shstk_part_entry entry) {
  return !(entry.slot & SHSTK_PART_SLOT_UNREAD);
}

static uint64_t slot_of(struct shstk_part_entry entry) {
  return entry.slot & ~(uint64_t)SHSTK_PART_SLOT_UNREAD;
}

// Whether a slot still holds what was found there, or what --repair has put back.
static bool is_unchanged(const struct target *target, struct shstk_part_entry entry, uint64_t now) {
  return now == entry.found || (target->repaired && now == entry.return_address);
}

// A reporter outside the process's PID namespace has other numbers for the process and its threads.
static bool has_same_process(const struct target *target, const struct part *part) {
  return !target->process_id || target->process_id == part->header.pid;
}

static bool is_of_thread(const struct target *target, const struct part *part,
                         const struct thread *thread) {
  return part->header.tid == thread->own_tid && has_same_process(target, part);
}

// A handler that was installed behind the runtime's back leaves the part of an earlier signal,
// which may have struck in the same place under other callers.
static bool has_other_callers(struct engine *engine, const struct part *part) {
  for (size_t i = 0; i < software_count(part); i++) {
    struct shstk_part_entry entry = part_software_entry(part, i);
    uint64_t now;
    if (was_read(entry) && entry.slot >= part->header.sp &&
        target_read_word(engine->target, entry.slot, &now) &&
        !is_unchanged(engine->target, entry, now) &&
        sites_could_return_to(&engine->sites, target_strip_signature(engine->target, now)))
      return true;
  }
  return false;
}

static const struct part *find_crash(const struct record_parts *parts, struct engine *engine) {
  const struct target *target = engine->target;
  const struct thread *thread = target->threads;
  const struct part *best = NULL;
  if (!target->thread_count || !target->signal.number || !thread->registers.known)
    return NULL;
  ARRAY_FOR_EACH (part, parts->items, parts->count) {
    const struct shstk_part *header = &part->header;
    bool is_match =
        header->role == SHSTK_PART_SIGNALLED && header->signal == target->signal.number &&
        header->pc == thread->registers.value[REGISTER_PC] &&
        header->sp == thread->registers.value[REGISTER_SP] &&
        (header->tid <= 0 || header->tid == thread->own_tid || !has_same_process(target, part));
    if (is_match && !(best && best->header.kind) && !has_other_callers(engine, part))
      best = part;
  }
  return best;
}

struct known_words {
  struct known_word *items;
  size_t count;
  bool is_out_of_memory;
};

static void add_word(struct known_words *words, uint64_t address, uint64_t value) {
  struct known_word word = {{address, address + WORD_BYTES}, value};
  if (address % WORD_BYTES == 0 && address && word.range.end)
    words->is_out_of_memory |= !ARRAY_PUSH(words->items, words->count, word);
}

static void add_memory(struct known_words *words, const struct part *part, bool is_crash) {
  const struct shstk_part *header = &part->header;
  if (header->kind == SHSTK_KIND_HARDWARE && (is_crash || header->role == SHSTK_PART_BYSTANDER))
    for (size_t i = 0; i < header->entry_count; i++)
      add_word(words, header->pointer + i * WORD_BYTES, part_hardware_entry(part, i));
  for (size_t i = 0; is_crash && i < software_count(part); i++) {
    struct shstk_part_entry entry = part_software_entry(part, i);
    if (was_read(entry))
      add_word(words, entry.slot, entry.found);
  }
  for (size_t i = 0; is_crash && i < header->word_count; i++)
    add_word(words, part_word(part, i).address, part_word(part, i).value);
}

void crash_record_read(struct crash_record *record, struct engine *engine) {
  struct target *target = engine->target;
  engine->out_of_memory |= !record_parts_find(&record->parts, target);
  const struct part *crash = record->crash = find_crash(&record->parts, engine);
  struct known_words words = {0};
  ARRAY_FOR_EACH (part, record->parts.items, record->parts.count) {
    // The thread that crashed may have been a bystander at an earlier signal.
    bool is_outdated = crash && part != crash && part->header.end == crash->header.end;
    if (!is_outdated)
      add_memory(&words, part, part == crash);
  }
  if (words.count)
    words.is_out_of_memory |= !target_supplement(target, words.items, words.count);
  engine->out_of_memory |= words.is_out_of_memory;
  if (crash && !target->threads->thread_pointer)
    target->threads->thread_pointer = crash->header.thread_pointer;
}

void crash_record_free(struct crash_record *record) {
  free(record->parts.items);
}

// Uses the newest `count` entries.
static void use_software(struct engine *engine, struct trace *trace, const struct part *part,
                         size_t count) {
  const struct shstk_part *header = &part->header;
  trace->shadow =
      (struct shadow){SHSTK_SHADOW_SOFTWARE, .has_pointer = true, .pointer = header->pointer,
                      .is_reshuffled = header->flags & SHSTK_PART_RESHUFFLED};
  if (header->flags & SHSTK_PART_FULL)
    trace_set_incomplete(trace, (struct reason){.code = REASON_SOFTWARE_FULL});
  if (header->flags & SHSTK_PART_TRUNCATED || count < header->entry_count)
    trace_set_incomplete(trace, (struct reason){.code = REASON_RECORD_TRUNCATED});
  for (size_t i = 0; i < count; i++) {
    struct shstk_part_entry entry = part_software_entry(part, i);
    if (slot_of(entry) &&
        !trace_add_entry(engine, trace,
                         (struct shadow_entry){entry.return_address, slot_of(entry)}))
      return;
  }
}

static void collect_crash(struct engine *engine, struct trace *trace, const struct part *part) {
  const struct shstk_part *header = &part->header;
  if (header->kind == SHSTK_KIND_HARDWARE) {
    trace->shadow =
        (struct shadow){SHSTK_SHADOW_HARDWARE, .has_pointer = true, .pointer = header->pointer};
    if (header->flags & SHSTK_PART_TRUNCATED)
      trace_set_incomplete(trace, (struct reason){.code = REASON_RECORD_TRUNCATED});
    hardware_read_used(engine, trace, (struct range){header->pointer, header->end});
  } else if (header->kind == SHSTK_KIND_SOFTWARE) {
    use_software(engine, trace, part, header->entry_count);
    soft_stack_note_refusal(engine, trace, header->refused_slot);
  } else {
    registry_read_switch_off(&trace->shadow, &header->switched_off);
  }
}

// Whether ordinary unwinding comes to this slot, and meets no call that would have pushed a newer
// entry.
static bool is_newest_slot(struct engine *engine, const struct thread *thread, uint64_t slot) {
  struct step step = {.caller = thread->registers};
  struct site *site = sites_get(&engine->sites, step.caller.value[REGISTER_PC], true);
  for (int depth = 0; depth < MAX_HOLE_DEPTH && engine_spend(engine); depth++) {
    struct registers registers = step.caller;
    if (!unwind_step(engine, site, &registers, &step))
      return false;
    if (step.slot == slot)
      return true;
    if ((!site->exact && site_facts(site)->instrumented) ||
        !modules_hold_code(&engine->modules, step.found))
      return false;
    site = unwind_return_site(engine, step.found);
  }
  return false;
}

// How many of the newest entries the dump bears out. It is 0 if any slot has changed.
static size_t count_current(struct engine *engine, const struct thread *thread,
                            const struct part *part) {
  size_t count = 0;
  for (uint64_t now; count < software_count(part) && engine_spend(engine); count++) {
    struct shstk_part_entry entry = part_software_entry(part, count);
    if (!was_read(entry) || !target_read_word(engine->target, entry.slot, &now))
      break;
    if (!is_unchanged(engine->target, entry, now))
      return 0;
  }
  return count && is_newest_slot(engine, thread, part_software_entry(part, 0).slot) ? count : 0;
}

// A hardware stack is only named here. infer.h finds its depth, if the ordinary stack proves one.
static void collect_bystander(const struct record_parts *parts, struct engine *engine,
                              struct trace *trace) {
  trace->shadow.may_be_stale = true;
  ARRAY_FOR_EACH (part, parts->items, parts->count) {
    const struct shstk_part *header = &part->header;
    if (!is_of_thread(engine->target, part, trace->thread))
      continue;
    size_t count = count_current(engine, trace->thread, part);
    if (count)
      return use_software(engine, trace, part, count);
    if (header->kind == SHSTK_KIND_HARDWARE && header->role == SHSTK_PART_BYSTANDER)
      trace->shadow.region = (struct range){header->pointer, header->end};
    else if (header->kind == SHSTK_KIND_NONE)
      registry_read_switch_off(&trace->shadow, &header->switched_off);
  }
}

bool crash_record_collect(const struct crash_record *record, struct engine *engine,
                          struct trace *trace, bool has_other_source) {
  if (trace->crashed && record->crash)
    collect_crash(engine, trace, record->crash);
  else if (record->parts.has_record && !has_other_source)
    collect_bystander(&record->parts, engine, trace);
  else
    return false;
  return true;
}

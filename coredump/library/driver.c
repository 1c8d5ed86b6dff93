#include "coredump/library/driver.h"

#include "common/array.h"
#include "coredump/blame/damage.h"
#include "coredump/blame/fortified.h"
#include "coredump/blame/refused_write.h"
#include "coredump/blame/saved_registers.h"
#include "coredump/check/canary.h"
#include "coredump/check/check.h"
#include "coredump/check/compare.h"
#include "coredump/source/combine.h"
#include "coredump/source/crash_record.h"
#include "coredump/source/hardware.h"
#include "coredump/source/infer.h"
#include "coredump/source/refusal.h"
#include "coredump/source/registry.h"
#include "coredump/source/soft_stack.h"
#include "coredump/target/command.h"

#include <stdlib.h>

enum {
  COMMON_EFFORT = 1 << 24,
  EFFORT_PER_THREAD = 1 << 10,
  EFFORT_PER_ENTRY = 8,
  FRAMES_TO_GRANT = MAX_FRAMES / 2, // among the threads' budgets
};

struct analysis *analysis_open(struct analysis_options options, struct symbolizer *symbolizer,
                               struct warnings *warnings, struct error *error) {
  struct analysis *analysis = allocate_zeroed(sizeof *analysis, error);
  if (!analysis)
    return NULL;
  analysis->options = options;
  analysis->symbolizer = symbolizer;
  analysis->engine.explains = options.explain;
  analysis->engine.effort_left = COMMON_EFFORT;
  sites_open(&analysis->engine.sites, &analysis->engine.modules);
  analysis->engine.target = target_open(warnings, error);
  if (analysis->engine.target)
    return analysis;
  free(analysis);
  return NULL;
}

void analysis_restart(struct analysis *analysis) {
  for (size_t i = 0; i < analysis->count; i++)
    trace_free(&analysis->traces[i]);
  free(analysis->traces);
  analysis->traces = NULL;
  analysis->count = 0;
  engine_forget_frames(&analysis->engine);
  analysis->engine.effort_left = COMMON_EFFORT;
}

void analysis_close(struct analysis *analysis) {
  if (!analysis)
    return;
  analysis_restart(analysis);
  engine_close(&analysis->engine);
  free(analysis);
}

static void collect_thread(struct engine *engine, struct trace *trace,
                           const struct shstk_thread *record) {
  const struct thread *thread = trace->thread;
  bool is_hardware = record && record->kind == SHSTK_KIND_HARDWARE;
  bool crash_is_current = is_hardware && record->crash.signal && record->crash.pointer &&
                          record->crash.pc == thread->registers.value[REGISTER_PC] &&
                          record->crash.sp == thread->registers.value[REGISTER_SP];
  if (thread->pointer_state == POINTER_KNOWN)
    hardware_read(engine, trace, thread->shadow_pointer);
  else if (crash_is_current)
    hardware_read(engine, trace, record->crash.pointer);
  else if (is_hardware && record->address + record->size > record->address)
    trace->shadow.region = (struct range){record->address, record->address + record->size};
  else if (record && record->software)
    soft_stack_read(engine, trace, record->software);
  if (record && !is_hardware && !trace->shadow.kind)
    registry_read_switch_off(&trace->shadow, &record->switched_off);
}

// Threads share the limit evenly. A thread that was asked for by its ID gets all of it.
static struct budget grant_budget(const struct engine *engine, bool is_alone) {
  size_t sharers = is_alone ? 1 : engine->target->thread_count;
  return (struct budget){.effort = EFFORT_PER_THREAD + engine->effort_left / sharers,
                         .frames = is_alone ? MAX_FRAMES : FRAMES_TO_GRANT / sharers};
}

bool analysis_collect(struct analysis *analysis, struct error *error) {
  struct engine *engine = &analysis->engine;
  struct target *target = engine->target;
  int32_t wanted = analysis->options.thread;
  analysis->traces = calloc(target->thread_count + 1, sizeof *analysis->traces);
  if (!analysis->traces)
    return error_no_memory(error);
  if (!engine->modules.target &&
      !modules_open(&engine->modules, target, analysis->symbolizer, error))
    return false;

  bool found = false;
  struct registry registry;
  struct crash_record crash_record;
  registry_read(&registry, engine);
  crash_record_read(&crash_record, engine);
  for (size_t i = 0; i < target->thread_count; i++) {
    const struct thread *thread = &target->threads[i];
    // Where shadow stack pointers are missing, the other threads help to match stacks to threads.
    if (wanted && thread->tid != wanted && thread->pointer_state != POINTER_UNKNOWN)
      continue;
    found |= !wanted || thread->tid == wanted;
    struct trace *trace = &analysis->traces[analysis->count++];
    trace->thread = thread;
    trace->crashed = i == 0 && target->signal.number;
    trace->budget = grant_budget(engine, wanted && thread->tid == wanted);
    engine_turn_to(engine, trace);
    const struct shstk_thread *record = registry_find(&registry, thread);
    if (thread->registers.known && !crash_record_collect(&crash_record, engine, trace, record))
      collect_thread(engine, trace, record);
    trace->shadow.may_be_unused = !registry.is_faulty && !trace->shadow.kind &&
                                  !range_size(trace->shadow.region) && !trace->incomplete.code;
    trace->budget.effort += EFFORT_PER_ENTRY * trace->shadow.count;
  }
  registry_free(&registry);
  crash_record_free(&crash_record);
  if (!found)
    return error_set(error, ERROR_ABSENT, "it has no thread %d; %s", wanted,
                     symbolizer_remedies(analysis->symbolizer)->all_threads);
  return true;
}

static void unwind_instead(struct engine *engine, struct trace *trace) {
  struct reason reason = {REASON_NO_SHADOW_STACK, .detail = combine_add_frames(engine, trace)};
  if (trace->shadow.switched_off) {
    reason.code = REASON_SWITCHED_OFF;
    reason.site = sites_get(&engine->sites, trace->shadow.switched_off_pc, true);
  } else if (trace->shadow.may_be_stale) {
    reason.code = REASON_RECORD_STALE;
  } else if (range_size(trace->shadow.region)) {
    reason.code = REASON_SHADOW_NOT_IN_CORE;
  } else if (engine->target->truncated && trace->thread->pointer_state == POINTER_UNKNOWN) {
    reason.code = REASON_NONE_IN_TRUNCATED_CORE;
  }
  trace_set_incomplete(trace, reason);
}

static void make_frames(struct engine *engine, struct trace *trace) {
  const struct registers *registers = &trace->thread->registers;
  engine_turn_to(engine, trace);
  if (!registers->known) {
    trace_set_incomplete(trace, (struct reason){.code = REASON_NOT_STOPPED});
    return;
  }
  struct site *site = sites_get(&engine->sites, registers->value[REGISTER_PC], true);
  struct frame *top = trace_add_frame(engine, trace, site, SHSTK_SOURCE_REGISTERS);
  if (!top)
    return;
  frame_set_registers(engine, top, registers);
  if (trace->shadow.kind == SHSTK_SHADOW_HARDWARE)
    hardware_add_frames(engine, trace);
  else if (trace->shadow.kind == SHSTK_SHADOW_SOFTWARE)
    combine_add_frames(engine, trace);
  else
    unwind_instead(engine, trace);
}

// A thread gets its software stack at its first push. Until then that stack is empty, and not
// absent. But an instrumented function that is making a call has pushed.
static bool has_yet_to_push(struct engine *engine, const struct trace *trace) {
  if (!trace->shadow.may_be_unused || trace->shadow.kind ||
      trace->incomplete.code != REASON_NO_SHADOW_STACK || !modules_have_hooks(&engine->modules))
    return false;
  ARRAY_FOR_EACH (frame, trace->frames.items, trace->frames.count)
    if (!frame->site->exact && !frame->in_hook && site_facts(frame->site)->instrumented)
      return false;
  return true;
}

static void give_empty_software_stack(struct trace *trace) {
  trace->shadow = (struct shadow){.kind = SHSTK_SHADOW_SOFTWARE};
  trace->outer_frames_lost = trace->incomplete.detail != UNWIND_OUTERMOST;
  trace->incomplete = (struct reason){0};
}

static void number_frames(struct frames *frames) {
  size_t number = 0;
  for (size_t i = 0; i < frames->count; i++) {
    frames->items[i].number = number;
    number = frame_own_number(&frames->items[i]) + 1;
  }
}

static void warn_of_exhaustion(struct analysis *analysis, const struct trace *trace) {
  const struct target *target = analysis->engine.target;
  bool had_all = analysis->options.thread || target->thread_count == 1;
  warnings_add(target->warnings,
               "the searches of thread %d reached their limit on effort, so some of its frames may "
               "be unchecked or missing; %s",
               trace->thread->tid,
               had_all ? "its stack is unusually deep or badly damaged, so rely on the innermost "
                         "frames"
                       : symbolizer_remedies(analysis->symbolizer)->one_thread);
}

// With no entries that are known to be live, the check has something to go by only where damage has
// shown itself.
static bool shows_damage(const struct frames *frames) {
  for (size_t i = 0; i < frames->count; i++)
    if (frame_is_damaged(&frames->items[i]) ||
        (i < PROTECTOR_DEPTH && site_is_protector_failure(frames->items[i].site)))
      return true;
  return false;
}

// An overflow may stop short of the slots that the cross-check compares.
static void check_other_slots(struct engine *engine, struct trace *trace) {
  if (engine->target->repaired || engine->target->is_sampled)
    return;
  if (trace->verdict != SHSTK_VERDICT_DAMAGED)
    canary_check_live_frames(engine, trace);
  if (trace->verdict != SHSTK_VERDICT_DAMAGED)
    saved_registers_check(engine, trace);
}

static void judge(struct analysis *analysis, struct trace *trace) {
  struct engine *engine = &analysis->engine;
  engine_turn_to(engine, trace);
  trace_set_incomplete(trace, (struct reason){.code = engine->target->doubt});
  if (trace->frames.count)
    refusal_find(engine, trace);

  bool has_truth = trace->shadow.kind == SHSTK_SHADOW_SOFTWARE ||
                   (trace->shadow.kind && (trace->shadow.has_pointer || !trace->candidates.count));
  if (!has_truth || !trace->frames.count)
    trace_set_unknown(trace, (struct reason){.code = trace->shadow.kind
                                                         ? REASON_DEPTH_UNKNOWN
                                                         : REASON_NOTHING_TO_CHECK_AGAINST});
  if (has_truth ? trace->frames.count : shows_damage(&trace->frames))
    check_trace(engine, trace);
  check_other_slots(engine, trace);
  if (trace_has_gap(trace))
    trace_set_incomplete(trace, (struct reason){.code = REASON_FRAMES_MISSING});
  refusal_name_returning_functions(trace);
  fortified_call_find(engine, trace);
  if (trace->verdict == SHSTK_VERDICT_DAMAGED)
    damage_assess(engine, trace);
  else
    refused_write_blame(engine, trace);
  if (has_truth && trace->frames.count && analysis->options.compare)
    compare_walks(engine, trace);
  if (trace->budget.exhausted)
    warn_of_exhaustion(analysis, trace);
  number_frames(&trace->frames);
  number_frames(&trace->candidates);
}

static void drop_unwanted(struct analysis *analysis) {
  size_t kept = 0;
  for (size_t i = 0; i < analysis->count; i++) {
    if (!analysis->options.thread || analysis->traces[i].thread->tid == analysis->options.thread)
      analysis->traces[kept++] = analysis->traces[i];
    else
      trace_free(&analysis->traces[i]);
  }
  analysis->count = kept;
}

bool analysis_finish(struct analysis *analysis, struct error *error) {
  struct engine *engine = &analysis->engine;
  for (size_t i = 0; i < analysis->count; i++)
    make_frames(engine, &analysis->traces[i]);
  infer_depths(engine, analysis->traces, analysis->count);
  drop_unwanted(analysis);
  ARRAY_FOR_EACH (trace, analysis->traces, analysis->count) {
    if (has_yet_to_push(engine, trace))
      give_empty_software_stack(trace);
    judge(analysis, trace);
  }
  command_discard_if_overwritten(&engine->modules);
  cause_find(engine, &analysis->traces[0], &analysis->cause);
  return !(engine->out_of_memory || engine->sites.out_of_memory) || error_no_memory(error);
}

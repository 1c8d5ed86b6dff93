#include "coredump/source/recovery/diagnosis.h"

#include "common/array.h"
#include "coredump/source/fibers.h"
#include "coredump/walk/overwrite.h"

enum {
  UNUSED_DEPTH = 1 << 10, // below a stack pointer, where the stack shows how it was prepared
};

// The loader's mappings lie side by side, so an unloaded library lay this near to another.
static const uint64_t library_reach = 1ULL << 30;

// An unloaded library leaves unmapped addresses near the other libraries. An address at the start
// of a page does not count, for an overwrite with zeros that ends within a slot leaves one like it.
bool may_be_unloaded_code(struct engine *engine, uint64_t address) {
  const struct modules *modules = &engine->modules;
  const struct region *region = target_region(engine->target, address);
  if (region || modules_find(modules, address) || address % SMALLEST_PAGE == 0)
    return false;
  if (engine->target->lacks_layout && address > UINT32_MAX &&
      address < engine->target->arch->address_limit && engine->target->arch->is_canonical(address))
    return true; // or generated code, of which such a target knows nothing
  ARRAY_FOR_EACH (module, modules->items, modules->count)
    if (module != modules_executable(modules) &&
        (module->segment_count || module->awaits_headers) &&
        address - (module->range.start - library_reach) <
            range_size(module->range) + 2 * library_reach)
      return true;
  return false;
}

static bool canary_is_spoiled(struct engine *engine, const struct trace *trace,
                              const struct gap *gap) {
  const struct frame *frame = trace_last_frame(trace);
  if (trace->frames.count > 1 && site_is_protector_failure(frame[-1].site))
    return true;
  return !frame->site->exact &&
         frame_read_canary(engine->target, trace->thread, site_facts(frame->site), gap->cfa)
                 .state == SLOT_DAMAGED;
}

// Whether the slot must have held an address in code that is still there.
static bool had_known_caller(struct engine *engine, const struct trace *trace,
                             const struct gap *gap, const struct resumption *resumption) {
  return (gap->inner && !fiber_may_start_in(trace_last_frame(trace)->site)) ||
         (resumption->first && paths_exist(engine, *gap, survivor_call(resumption->first), true));
}

// The first function on a fiber finds in its slot, and saves, whatever the program put there: a
// sentinel, or the bytes that the stack was filled with. So unless it has returned to such a word,
// an overflow shows only as text that runs up from its locals, and is not in the unused stack too.
static bool overflow_shows_on_fiber(struct engine *engine, const struct trace *trace,
                                    const struct gap *gap) {
  const struct frame *frame = trace_last_frame(trace);
  if (gap->is_stopped || !site_is_described(frame->site))
    return gap->is_stopped && overwrite_leads_up_to(engine, gap->slot);
  struct sym_caller caller = site_saved_registers(frame->site, gap->cfa);
  uint64_t lowest = gap->slot, unused, word;
  ARRAY_FOR_EACH (slot, caller.saved_at, engine->target->arch->abi.count)
    lowest = *slot && *slot < lowest ? *slot : lowest;
  uint64_t below = trace->thread->registers.value[REGISTER_SP] - UNUSED_DEPTH;
  return overwrite_is_text(engine, gap->slot) && overwrite_is_text(engine, lowest - WORD_BYTES) &&
         overwrite_leads_up_to(engine, lowest) &&
         target_read_word(engine->target, gap->slot, &word) &&
         target_read_late(engine->target, below, &unused, sizeof unused) && unused != word;
}

enum diagnosis diagnose_gap(struct engine *engine, const struct trace *trace, const struct gap *gap,
                            const struct resumption *resumption) {
  if (canary_is_spoiled(engine, trace, gap))
    return DIAGNOSIS_OVERWRITTEN;
  // With nothing beyond to confirm it, the word itself must be past doubt.
  bool looks_written =
      gap->is_stopped || resumption->fits ||
      (overwrite_shows_in(engine, gap->slot) && overwrite_shows_in(engine, gap->slot - WORD_BYTES));
  uint64_t word;
  if (!looks_written || !target_read_return_address(engine->target, gap->slot, &word))
    return DIAGNOSIS_NONE;
  if (had_known_caller(engine, trace, gap, resumption))
    return DIAGNOSIS_OVERWRITTEN;
  struct range used = {frame_sp(trace_last_frame(trace)), gap->cfa};
  // A minidump seldom tells which stack a thread started on, but a survivor shows that it is this.
  bool may_be_fiber = !resumption->first && engine->target->is_minidump &&
                      !range_size(target_stack_range(engine->target, trace->thread));
  if (!resumption->has_anchor && (may_be_fiber || fiber_holds(engine, trace, used)))
    return overflow_shows_on_fiber(engine, trace, gap) ? DIAGNOSIS_OVERWRITTEN : DIAGNOSIS_NONE;
  return may_be_unloaded_code(engine, word) && !overwrite_leads_up_to(engine, gap->slot)
             ? DIAGNOSIS_UNLOADED
             : DIAGNOSIS_OVERWRITTEN;
}

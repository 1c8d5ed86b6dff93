#include "coredump/source/hardware.h"

enum {
  MAX_SIGNAL_RECORD = 256 // today it is the token alone, but the kernel may add to it
};

// A stack from map_shadow_stack can end inside its last page, with its unused restore token on top.
static bool is_unused_top(struct target *target, uint64_t address, uint64_t end) {
  uint64_t word;
  if (target_read_word(target, address, &word) && word == target->arch->restore_token(address))
    address += WORD_BYTES;
  return end - address < target->page_size &&
         target_is_zero(target, (struct range){address, end}) == ANSWER_YES;
}

// Whether a word in this part of a shadow stack could be a return address at all.
static bool could_be_entry(const struct target *target, uint64_t word, struct range used) {
  return word >= target->page_size && word < target->arch->address_limit &&
         !range_holds(used, word) && word != target->arch->restore_token(used.end - WORD_BYTES);
}

static void fail_unreadable(struct engine *engine, struct trace *trace, uint64_t address) {
  enum reason_code code =
      engine->target->truncated ? REASON_HARDWARE_TRUNCATED : REASON_HARDWARE_NOT_DUMPED;
  trace_set_incomplete(trace, (struct reason){code, .address = address});
}

// For a signal's token at `address`, which says that the older entries resume further up.
static bool token_is_sound(uint64_t address, uint64_t resume, uint64_t end) {
  return resume % WORD_BYTES == 0 && resume > address && resume <= end &&
         resume - address <= MAX_SIGNAL_RECORD;
}

void hardware_read_used(struct engine *engine, struct trace *trace, struct range used) {
  for (uint64_t address = used.start, word; address < used.end;) {
    if (!target_read_word(engine->target, address, &word)) {
      fail_unreadable(engine, trace, address);
      return;
    }
    uint64_t resume;
    bool is_token = engine->target->arch->parse_signal_token(address, word, &resume);
    if (is_token && !token_is_sound(address, resume, used.end)) {
      trace_set_incomplete(
          trace, (struct reason){.code = REASON_BAD_TOKEN, .address = address, .word = word});
      return;
    }
    if (!is_token && !could_be_entry(engine->target, word, used)) {
      bool is_end = used.end - address == engine->target->arch->shadow_end_bytes;
      if ((address == used.start && !is_end) || !is_unused_top(engine->target, address, used.end))
        trace_set_incomplete(
            trace, (struct reason){.code = REASON_BAD_ENTRY, .address = address, .word = word});
      return;
    }
    if (!trace_add_entry(engine, trace, (struct shadow_entry){is_token ? 0 : word, 0}))
      return;
    address = is_token ? resume : address + WORD_BYTES;
  }
}

static bool could_be_shadow_stack(const struct engine *engine, const struct thread *thread,
                                  const struct region *region) {
  return region && !region->executable && !target_mapping(engine->target, region->range.start) &&
         region != target_home_stack(engine->target, thread);
}

void hardware_read(struct engine *engine, struct trace *trace, uint64_t pointer) {
  trace->shadow = (struct shadow){SHSTK_SHADOW_HARDWARE, .has_pointer = true, .pointer = pointer};
  // An empty stack's pointer is one past its region. A full one has a guard page below.
  const struct region *region = target_region(engine->target, pointer - 1);
  if (!could_be_shadow_stack(engine, trace->thread, region) ||
      (region->range.end == pointer && !region->writable))
    region = target_region(engine->target, pointer);

  enum reason_code problem = REASON_NONE;
  if (pointer % WORD_BYTES)
    problem = REASON_POINTER_MISALIGNED;
  else if (!region)
    problem = REASON_POINTER_UNMAPPED;
  else if (!could_be_shadow_stack(engine, trace->thread, region))
    problem = REASON_POINTER_ELSEWHERE;
  if (problem)
    trace_set_incomplete(trace, (struct reason){problem, .address = pointer});
  else
    hardware_read_used(engine, trace, (struct range){pointer, region->range.end});
}

bool hardware_used_part(struct engine *engine, struct range region, struct range *used) {
  uint64_t word = 0;
  *used = (struct range){region.end, region.end};
  while (!word && region.end - used->end < engine->target->page_size && used->end > region.start) {
    if (!target_read_word(engine->target, used->end - WORD_BYTES, &word))
      return false;
    used->end -= word ? 0 : WORD_BYTES;
  }
  if (!sites_could_return_to(&engine->sites, word))
    return false;

  size_t implausible = 0; // dead entries can point into code that has been unloaded
  for (used->start = used->end; used->start > region.start; used->start -= WORD_BYTES) {
    uint64_t address = used->start - WORD_BYTES, resume;
    if (!target_read_word(engine->target, address, &word) || !word)
      break;
    implausible += engine->target->arch->parse_signal_token(address, word, &resume)
                       ? !token_is_sound(address, resume, used->end)
                       : !modules_hold_code(&engine->modules, word - 1);
    if (implausible * 2 * WORD_BYTES > range_size(*used) || !engine_spend(engine))
      return false;
  }
  uint64_t size = range_size(range_up_to(region.start, engine->target->page_size, used->start));
  return target_is_zero(engine->target, (struct range){used->start - size, used->start}) !=
         ANSWER_NO;
}

void hardware_add_frames(struct engine *engine, struct trace *trace) {
  const struct shadow *shadow = &trace->shadow;
  for (size_t i = 0; i < shadow->count; i++) {
    uint64_t pc = shadow->entries[i].return_address;
    bool before_token = i + 1 < shadow->count && !shadow->entries[i + 1].return_address;
    struct site *site = pc ? sites_get(&engine->sites, pc, before_token) : NULL;
    if (!pc)
      trace->frames.items[trace->frames.count - 1].is_restorer = true;
    if (!trace_add_frame(engine, trace, site,
                         pc ? SHSTK_SOURCE_SHADOW : SHSTK_SOURCE_SIGNAL_CONTEXT))
      return;
  }
}

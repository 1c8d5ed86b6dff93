#include "coredump/blame/observed.h"

#include "common/array.h"
#include "coredump/blame/writer_chain.h"
#include "coredump/check/tail_calls.h"
#include "coredump/target/proc_files.h"
#include "coredump/walk/code.h"
#include "coredump/walk/unwind.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
  MAX_CHAIN_FRAMES = 256,
};

struct victim {
  const struct frame *frame;
  const struct slot *slot;
  enum shstk_slot_kind kind;
};

// The lowest slot of the first damaged frame is the nearest to the buffer. A saved frame pointer
// serves only where there is no other, since its right value is a mere inference.
static struct victim find_victim(const struct trace *trace) {
  static const enum shstk_slot_kind kinds[] = {SHSTK_SLOT_CANARY, SHSTK_SLOT_RETURN_ADDRESS,
                                               SHSTK_SLOT_FRAME_POINTER};
  ARRAY_FOR_EACH (frame, trace->frames.items, trace->frames.count)
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
      if (frame->slots[kinds[i]].state == SLOT_DAMAGED && frame->slots[kinds[i]].address)
        return (struct victim){frame, &frame->slots[kinds[i]], kinds[i]};
  return (struct victim){0};
}

bool observed_plan(struct engine *engine, const struct trace *trace, struct watch_plan *plan) {
  struct target *target = engine->target;
  struct victim victim = find_victim(trace);
  struct stat executable;
  if (!victim.slot || stat(proc_path(target->local_tid, "exe").text, &executable) != 0)
    return false;
  uint64_t address = victim.slot->address, main_stack = target->landmarks.main_stack;
  struct range function = {0};
  bool is_on_main_stack = target_region(target, address) == target_region(target, main_stack);
  bool is_at_home = range_holds(target_stack_range(target, trace->thread), address);
  *plan = (struct watch_plan){
      .device = executable.st_dev,
      .inode = executable.st_ino,
      .address = address,
      .main_stack = main_stack,
      .is_on_main_stack = is_on_main_stack,
      .thread_pointer = is_at_home && !is_on_main_stack ? trace->thread->thread_pointer : 0,
      .function = site_function_range(victim.frame->site, &function) ? function.start : 0,
  };
  return true;
}

static bool was_right(struct engine *engine, struct victim victim, uint64_t value) {
  if (victim.kind != SHSTK_SLOT_RETURN_ADDRESS)
    return value && value == victim.slot->expected;
  value = target_strip_signature(engine->target, value);
  return victim.slot->expected
             ? value == target_strip_signature(engine->target, victim.slot->expected)
             : sites_could_return_to(&engine->sites, value);
}

// The last change that replaced the right value. Later ones only went over the damage, and earlier
// ones belong to calls that had returned. One that is unexplained may hide any number of others.
static const struct change *find_smash(struct engine *engine, struct victim victim,
                                       const struct watched_word *word) {
  const struct change *change;
  for (size_t age = 0; (change = watched_word_change(word, age)) && change->author; age++)
    if (was_right(engine, victim, change->before))
      return change;
  return NULL;
}

static bool stores_into(const struct instruction_facts *instruction, uint64_t address) {
  ARRAY_FOR_EACH (access, instruction->accesses, instruction->access_count)
    if (access->writes && access->known &&
        range_overlaps(access->range, (struct range){address, address + WORD_BYTES}))
      return true;
  return false;
}

// Where the trap comes after the store, that is the instruction before, which only decoding from
// the function's start can find. But an instruction that repeats is trapped between two of its
// rounds.
static uint64_t find_store(struct engine *engine, const struct registers *registers,
                           uint64_t address) {
  uint64_t pc = registers->value[REGISTER_PC];
  if (engine->target->arch->traps_before_store)
    return pc;
  struct range function;
  struct instruction_facts previous = {0}, next;
  if (site_function_range(sites_get(&engine->sites, pc, false), &function))
    for (uint64_t at = function.start; at < pc; at = previous.range.end)
      if (!CODE_ASK(&engine->modules, examine, at, registers, 0, &previous))
        break;
  if (!stores_into(&previous, address) &&
      CODE_ASK(&engine->modules, examine, pc, registers, 0, &next) && next.repeats)
    return pc;
  return previous.range.end == pc ? previous.range.start : pc - 1;
}

// The process's memory, but for the writer's stack, which is as it was at the write.
struct past {
  struct target_memory present;
  struct range stack;
  struct extent copy;
};

static size_t read_past(void *context, uint64_t address, void *buffer, size_t size) {
  struct past *past = context;
  if (range_holds(past->stack, address))
    return extents_read(&(struct extents){&past->copy, 1}, address, buffer, size);
  return past->present.read(past->present.context, address, buffer, size);
}

static void set_memory(struct target *target, struct target_memory memory) {
  target->memory = memory;
  memset(target->cache.filled, 0, sizeof target->cache.filled);
}

// An overflow runs upwards, so the frames between the writer and the slot were still sound.
static void unwind_to_slot(struct engine *engine, struct trace *chain, const struct change *change,
                           uint64_t slot) {
  const struct registers *registers = &change->thread.registers;
  struct site *site = sites_get(&engine->sites, registers->value[REGISTER_PC], true);
  struct frame *top = trace_add_frame(engine, chain, site, SHSTK_SOURCE_REGISTERS);
  const struct region *stack = target_region(engine->target, registers->value[REGISTER_SP]);
  if (!top || !stack)
    return;
  frame_set_registers(engine, top, registers);
  struct past past = {engine->target->memory, stack->range, change->stack};
  set_memory(engine->target, (struct target_memory){.read = read_past, .context = &past});
  struct unwinder unwinder = {0};
  while (chain->frames.count < MAX_CHAIN_FRAMES &&
         unwind_once(&unwinder, engine, chain) == UNWOUND) {
    const struct frame *caller = trace_last_frame(chain);
    if (frame_sp(caller - 1) <= slot && slot < frame_sp(caller) &&
        range_holds(stack->range, frame_sp(caller))) {
      trace_drop_frames(engine, chain, chain->frames.count - 1);
      break;
    }
  }
  set_memory(engine->target, past.present);
}

// A function that ended in a tail call of memcpy has no frame, but has the line that wrote.
static void add_caller(struct engine *engine, struct writer *writer, struct site *caller,
                       struct site *callee) {
  struct tail_calls between = tail_calls_between(caller, callee);
  ARRAY_FOR_EACH (end, between.ends, between.count)
    writer_add_site(engine, writer, sites_get(&engine->sites, *end, false));
  writer_add_site(engine, writer, caller);
}

static void note_branch(void *wanted, const struct branch *branch) {
  if (branch->next == ((struct branch *)wanted)->next && !branch->falls)
    *(struct branch *)wanted = *branch;
}

// The name that the program called or jumped to is better than that of the variant that ran, which
// may have none.
static void name_callee(struct engine *engine, struct writer *writer) {
  struct site *call = writer->count ? writer->calls->site : NULL;
  if (!call || call->exact)
    return;
  struct branch branch = {.next = call->pc};
  struct code_facts facts;
  site_scan(call, note_branch, &branch, &facts);
  const char *name =
      branch.target ? site_function(sites_get(&engine->sites, branch.target, true)) : NULL;
  if (name)
    writer_set_callee(writer, name);
}

bool observed_blame(struct engine *engine, struct trace *trace, const struct watch *watch) {
  struct victim victim = find_victim(trace);
  const struct watched_word *word =
      victim.slot ? watch_find_word(watch, engine->target->process_id, victim.slot->address) : NULL;
  const struct change *change = word ? find_smash(engine, victim, word) : NULL;
  if (!change || !change->thread.registers.known)
    return false;

  struct trace chain = {.thread = &change->thread, .budget = trace->budget};
  engine_use_budget(engine, &chain.budget);
  unwind_to_slot(engine, &chain, change, word->address);
  const struct registers *registers = &change->thread.registers;
  uint64_t pc =
      change->author == CHANGE_BY_STORE
          ? find_store(engine, registers, word->address)
          : registers->value[REGISTER_PC] - engine->target->arch->system_call.instruction_bytes;
  struct writer writer = {.observed = true};
  writer_add_site(engine, &writer, sites_get(&engine->sites, pc, true));
  for (size_t i = 1; i < chain.frames.count; i++)
    add_caller(engine, &writer, chain.frames.items[i].site, chain.frames.items[i - 1].site);
  name_callee(engine, &writer);
  trace_free(&chain);
  engine_turn_to(engine, trace);
  if (!writer.count)
    return false;
  while (trace->writer_count)
    free(trace->writers[--trace->writer_count].calls);
  trace_add_writer(engine, trace, writer);
  return true;
}

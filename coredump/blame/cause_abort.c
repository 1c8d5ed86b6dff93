// glibc keeps the text of a failed assertion or a fatal error in a mapping of its own, to which
// __abort_msg points. The pointer is never cleared, so the text counts only while the function that
// stored it is among the thread's calls. That function's code also gives the pointer's address, and
// no symbol is needed.
#include "coredump/blame/cause_parts.h"
#include "coredump/walk/unwind.h"

#include <string.h>
#include <sys/param.h>

enum {
  MAX_DEPTH = 32,
  MAX_WRITER_BYTES = 4096,
  MAX_MAPPING_BYTES = 1 << 20,
  CALLERS_COMPARED = 2, // __assert_fail and the assertion, or malloc_printerr and the check
};

// The mapping holds its own size, then the text.
static bool read_message(struct target *target, uint64_t variable,
                         char message[ABORT_MESSAGE_BYTES]) {
  uint64_t address;
  uint32_t size;
  char text[ABORT_MESSAGE_BYTES] = "";
  if (!target_read_word(target, variable, &address) || address % target->page_size ||
      !target_read(target, address, &size, sizeof size) || !size || size % target->page_size ||
      size > MAX_MAPPING_BYTES ||
      !target_read(target, address + sizeof size, text, ABORT_MESSAGE_BYTES - sizeof size))
    return false;
  size_t length = strlen(text);
  if (length == ABORT_MESSAGE_BYTES - sizeof size)
    memcpy(text + length - strlen("..."), "...", sizeof "...");
  while (length && text[length - 1] == '\n')
    text[--length] = '\0';
  if (length)
    memcpy(message, text, length + 1);
  return length != 0;
}

// A static program that was stripped has no list of its functions. But the CFI shows where one
// is over: there is none, or it is back at its first state just after a branch.
static bool is_past_function(const struct site *start, uint64_t address, bool after_branch) {
  struct sym_rules rules;
  if (!sym_rules_open(start->file, &site_arch(start)->abi, start->offset + (address - start->pc),
                      &rules))
    return true;
  bool as_on_entry = rules.cfa_register == REGISTER_SP &&
                     (uint64_t)rules.cfa_offset == site_arch(start)->pushed_by_call;
  sym_rules_close(&rules);
  return after_branch && as_on_entry;
}

static bool stores_message(struct engine *engine, const struct site *start,
                           char message[ABORT_MESSAGE_BYTES]) {
  struct instruction_facts instruction = {0};
  for (uint64_t at = start->pc; start->file && at - start->pc < MAX_WRITER_BYTES;
       at = instruction.range.end) {
    bool after_branch =
        instruction.kind == INSTRUCTION_CALL || instruction.kind == INSTRUCTION_JUMP ||
        instruction.kind == INSTRUCTION_RETURN || instruction.kind == INSTRUCTION_TRAP;
    if (is_past_function(start, at, after_branch) ||
        !CODE_ASK(&engine->modules, examine, at, &(struct registers){0}, 0, &instruction))
      return false;
    if (instruction.kind == INSTRUCTION_EXCHANGE && instruction.accesses[0].known &&
        range_size(instruction.accesses[0].range) == WORD_BYTES &&
        read_message(engine->target, instruction.accesses[0].range.start, message))
      return true;
    // The exchange may be a loop, or another function's work.
    if (instruction.address_taken &&
        read_message(engine->target, instruction.address_taken, message))
      return true;
  }
  return false;
}

// The compiler moves the call of abort into a cold part, so this looks at the function's entry
// point.
static bool calls_writer(struct engine *engine, const struct site *caller,
                         char message[ABORT_MESSAGE_BYTES]) {
  uint64_t callee;
  return !caller->exact &&
         CODE_ASK(&engine->modules, follows_call, caller->pc, &callee) == ANSWER_YES &&
         modules_hold_code(&engine->modules, callee) &&
         stores_message(engine, sites_get(&engine->sites, callee, true), message);
}

// The return addresses of a thread's innermost calls, by ordinary unwinding. Returns how many.
static size_t unwind_briefly(struct engine *engine, const struct thread *thread,
                             struct site *callers[MAX_DEPTH]) {
  struct registers registers = thread->registers;
  struct site *site =
      registers.known ? sites_get(&engine->sites, registers.value[REGISTER_PC], true) : NULL;
  size_t count = 0;
  while (site && count < MAX_DEPTH && (site = unwind_naively(engine, site, &registers)))
    callers[count++] = site;
  return count;
}

// Whether another thread is failing in another place, and so may have replaced the message.
static bool another_thread_is_aborting(struct engine *engine, const struct trace *trace,
                                       size_t index) {
  const struct frame *ours = &trace->frames.items[index];
  struct site *ruled_out[MAX_DEPTH] = {0}; // threads tend to wait in the same place
  for (size_t number = 0; number < engine->target->thread_count; number++) {
    const struct thread *thread = &engine->target->threads[number];
    struct site *theirs[MAX_DEPTH];
    char message[ABORT_MESSAGE_BYTES];
    size_t count = thread == trace->thread ? 0 : unwind_briefly(engine, thread, theirs), at = 0;
    for (; at < count; at++) {
      if (theirs[at] != ruled_out[at] && theirs[at]->module == ours->site->module &&
          calls_writer(engine, theirs[at], message))
        break;
      ruled_out[at] = theirs[at];
    }
    for (size_t i = 0; at < count && i < CALLERS_COMPARED; i++)
      if (at + i >= count || index + i >= trace->frames.count || theirs[at + i] != ours[i].site)
        return true;
  }
  return false;
}

bool cause_is_abort_message(struct engine *engine, const struct trace *trace,
                            struct crash_cause *cause) {
  char message[ABORT_MESSAGE_BYTES];
  for (size_t i = 1; i < MIN(trace->frames.count, MAX_DEPTH); i++) {
    const struct frame *frame = &trace->frames.items[i];
    if (frame->abandoned || !calls_writer(engine, frame->site, message))
      continue;
    if (another_thread_is_aborting(engine, trace, i))
      return false;
    cause->kind = SHSTK_CRASH_ABORT_MESSAGE;
    memcpy(cause->message, message, strlen(message) + 1);
    return true;
  }
  return false;
}

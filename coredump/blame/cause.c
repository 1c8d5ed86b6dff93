#include "coredump/blame/cause_parts.h"

#include "common/signal_names.h"

#include <signal.h>
#include <sys/param.h>

enum {
  MAX_HANDLER_DEPTH = 64,
};

static void set_address(struct crash_cause *cause, enum shstk_crash_kind kind, uint64_t address) {
  cause->kind = kind;
  cause->has_address = true;
  cause->address = address;
}

// The one access that can have touched the address. That may still have a tag in its top bits.
static const struct memory_access *find_access(const struct arch *arch,
                                               const struct instruction_facts *instruction,
                                               uint64_t address, bool must_match) {
  const struct memory_access *found = NULL;
  for (size_t i = 0; i < instruction->access_count; i++) {
    const struct memory_access *access = &instruction->accesses[i];
    uint64_t offset = (address - access->range.start) % arch->address_limit;
    if (access->known ? offset >= range_size(access->range) : must_match)
      continue;
    if (found && found->writes != access->writes)
      return NULL;
    found = access;
  }
  return found;
}

static void explain_page_fault(struct engine *engine, const struct trace *trace,
                               const struct fault *fault,
                               const struct instruction_facts *instruction,
                               struct crash_cause *cause) {
  const struct memory_access *access =
      find_access(engine->target->arch, instruction, fault->address, cause->in_handler);
  if (!access)
    return;
  cause->writes = access->writes;
  if (access->misaligned) {
    set_address(cause, SHSTK_CRASH_MISALIGNED_ACCESS, fault->address);
    return;
  }
  bool exhausted = cause_is_stack_exhaustion(engine, trace, fault, access, cause);
  set_address(cause, exhausted ? SHSTK_CRASH_STACK_EXHAUSTED : SHSTK_CRASH_BAD_ACCESS,
              fault->address);
}

// The kernel gives no address for these, and uses the same code where it cannot write a signal
// frame. So the instruction must be seen to be at fault.
static void explain_protection_fault(const struct arch *arch,
                                     const struct instruction_facts *instruction,
                                     struct crash_cause *cause) {
  static const enum shstk_crash_kind branches[INSTRUCTION_KINDS] = {
      [INSTRUCTION_CALL] = SHSTK_CRASH_BAD_CALL,
      [INSTRUCTION_JUMP] = SHSTK_CRASH_BAD_JUMP,
      [INSTRUCTION_RETURN] = SHSTK_CRASH_BAD_RETURN,
  };
  for (size_t i = 0; i < instruction->access_count; i++) {
    const struct memory_access *access = &instruction->accesses[i];
    bool wild = access->known && !arch->is_canonical(access->range.start);
    if (wild || access->misaligned) {
      set_address(cause, wild ? SHSTK_CRASH_BAD_ACCESS : SHSTK_CRASH_MISALIGNED_ACCESS,
                  access->range.start);
      cause->writes = access->writes;
      return;
    }
  }
  if (branches[instruction->kind] && instruction->has_value &&
      !arch->is_canonical(instruction->value))
    set_address(cause, branches[instruction->kind], instruction->value);
  else if (instruction->kind == INSTRUCTION_TRAP)
    cause->kind = SHSTK_CRASH_INSTRUCTION;
}

static void explain_instruction(struct engine *engine, const struct trace *trace,
                                const struct fault *fault,
                                const struct instruction_facts *instruction,
                                struct crash_cause *cause) {
  // A signal context keeps the number of the last trap, whichever signal it is for.
  bool trap_is_certain = !cause->in_handler;
  if (fault->trap == TRAP_PAGE_FAULT)
    explain_page_fault(engine, trace, fault, instruction, cause);
  else if (fault->trap == TRAP_PROTECTION)
    explain_protection_fault(engine->target->arch, instruction, cause);
  else if (fault->trap == TRAP_DIVIDE && instruction->kind == INSTRUCTION_DIVIDE &&
           instruction->has_value && !instruction->value)
    cause->kind = SHSTK_CRASH_DIVISION_BY_ZERO;
  else if (fault->trap == TRAP_BREAKPOINT)
    cause->kind = instruction->kind == INSTRUCTION_TRAP ? SHSTK_CRASH_INSTRUCTION : cause->kind;
  else if (trap_is_certain
               ? fault->trap == TRAP_OPCODE || instruction->kind != INSTRUCTION_LATE_FAULT
               : fault->trap == TRAP_OPCODE && instruction->kind == INSTRUCTION_TRAP)
    cause->kind = SHSTK_CRASH_INSTRUCTION;
}

static void explain(struct engine *engine, const struct trace *trace, const struct fault *fault,
                    struct crash_cause *cause) {
  struct modules *modules = &engine->modules;
  uint64_t pc = fault->registers.value[REGISTER_PC];
  struct instruction_facts instruction;
  if (!modules_hold_code(modules, pc)) {
    if (fault->trap == TRAP_PAGE_FAULT
            ? fault->address == pc
            : fault->trap == TRAP_PROTECTION && !engine->target->arch->is_canonical(pc)) {
      set_address(cause, SHSTK_CRASH_BAD_JUMP, pc);
      cause_find_branch(engine, fault, cause);
    }
  } else if (CODE_ASK(modules, examine, pc, &fault->registers, fault->thread_pointer,
                      &instruction)) {
    explain_instruction(engine, trace, fault, &instruction, cause);
    cause->site = cause->kind ? sites_get(&engine->sites, pc, true) : NULL;
  }
  if (cause->site)
    cause->instruction = CODE_ASK(modules, format, cause->site->pc);
}

static bool fault_from_signal(const struct crash_signal *signal, struct fault *fault) {
  bool is_memory = signal->number == SIGSEGV || signal->number == SIGBUS;
  fault->address = signal->address;
  if (is_memory && signal->code == SI_KERNEL)
    fault->trap = TRAP_PROTECTION;
  else if (is_memory)
    fault->trap = TRAP_PAGE_FAULT;
  else if (signal->number == SIGFPE)
    fault->trap = signal->code == FPE_INTDIV ? TRAP_DIVIDE : TRAP_OTHER;
  else if (signal->number == SIGILL)
    fault->trap = TRAP_OPCODE;
  else if (signal->number == SIGTRAP)
    fault->trap = TRAP_BREAKPOINT;
  else
    return false;
  if (signal->number == SIGSEGV && signal->code == SEGV_CPERR)
    return false;
  if (signal->number == SIGSEGV && signal->code == SEGV_MTEAERR)
    return false; // the access was made some time ago
  if (signal->number == SIGBUS && signal->code == BUS_MCEERR_AO)
    return false; // the memory was found bad in the background
  return is_memory || signal->address == fault->registers.value[REGISTER_PC];
}

// Many programs catch a fault, write a report of their own, and then raise a signal.
static bool fault_from_context(struct engine *engine, const struct trace *trace,
                               struct fault *fault) {
  for (size_t i = 0; i + 1 < MIN(trace->frames.count, MAX_HANDLER_DEPTH); i++) {
    const struct frame *frame = &trace->frames.items[i];
    if (!frame->is_restorer)
      continue;

    struct registers registers = frame_registers(frame);
    struct signal_context context;
    if (frame->abandoned || !target_read_signal_context(engine->target, &registers, &context))
      return false;
    fault->trap = context.trap;
    fault->registers = context.registers;
    fault->address = context.fault_address;
    return true;
  }
  return false;
}

void cause_find(struct engine *engine, const struct trace *trace, struct crash_cause *cause) {
  const struct crash_signal *signal = &engine->target->signal;
  *cause = (struct crash_cause){0};
  if (!trace->crashed || !trace->frames.count)
    return;
  if (trace->refused.cause) {
    cause->kind = SHSTK_CRASH_REFUSED_RETURN;
    return;
  }
  if (!signal->has_code || (signal->number == SIGABRT && signal->code == SI_TKILL &&
                            (cause_is_abort_message(engine, trace, cause) ||
                             cause_is_uncaught_exception(engine, trace, cause))))
    return;
  struct fault fault = {.registers = trace->thread->registers,
                        .thread_pointer = trace->thread->thread_pointer};
  cause->in_handler = signal->code == SI_TKILL || signal->code == SI_USER;
  if (cause->in_handler ? fault_from_context(engine, trace, &fault)
                        : signal->code > 0 && fault_from_signal(signal, &fault))
    explain(engine, trace, &fault, cause);
}

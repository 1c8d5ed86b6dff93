/* The ucontext functions, with shadow stacks for each context. The registers are saved and loaded
 * in context_entry.S. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/arch/x86_64/offsets.h"
#include "runtime/flow/flow.h"
#include "runtime/signals/signals.h"
#include "runtime/stacks/soft.h"

#define REGISTER_AT(name) offsetof(ucontext_t, uc_mcontext.gregs[REG_##name]) == UC_##name
_Static_assert(REGISTER_AT(R8) && REGISTER_AT(R9) && REGISTER_AT(R12) && REGISTER_AT(R13) &&
                   REGISTER_AT(R14) && REGISTER_AT(R15) && REGISTER_AT(RDI) && REGISTER_AT(RSI) &&
                   REGISTER_AT(RBP) && REGISTER_AT(RBX) && REGISTER_AT(RDX) && REGISTER_AT(RCX) &&
                   REGISTER_AT(RSP) && REGISTER_AT(RIP) &&
                   offsetof(ucontext_t, uc_mcontext.fpregs) == UC_FPREGS &&
                   offsetof(ucontext_t, __fpregs_mem) == UC_FPREGS_MEM &&
                   offsetof(ucontext_t, __fpregs_mem.mxcsr) == UC_MXCSR &&
                   offsetof(struct process, glibc_leads) == PROCESS_GLIBC_LEADS,
               "offsets.h");

/* Extra room on a shadow stack, for handlers on an alternate stack. */
#define HANDLER_BYTES PAGE_BYTES

/* What we keep in the reserved words of an mcontext_t. */
struct __attribute__((may_alias)) saved {
  struct context *context; /* null until a new context first runs */
  uint64_t generation;
  uintptr_t ssp;
  uintptr_t low, high;
  uint64_t tag; /* shows that we wrote this; the kernel leaves a handler's as it finds them */
};
_Static_assert(sizeof(struct saved) <= sizeof((mcontext_t *)0)->__reserved1, "it must fit");

void shstk_context_start(void);
_Noreturn void shstk_context_load(const ucontext_t *, struct context *, uintptr_t ssp);

static uint64_t tag_for(const ucontext_t *registers) {
  const struct saved *saved = (const struct saved *)registers->uc_mcontext.__reserved1;
  return ~((uintptr_t)saved->context ^ saved->ssp ^ saved->low ^
           (uint64_t)registers->uc_mcontext.gregs[REG_RSP] << 16);
}

static void store(ucontext_t *registers, struct saved values) {
  struct saved *saved = (struct saved *)registers->uc_mcontext.__reserved1;
  *saved = values;
  saved->tag = tag_for(registers);
}

void shstk_context_make(ucontext_t *registers, void (*function)(void), int count, ...) {
  static const int argument_registers[] = {REG_RDI, REG_RSI, REG_RDX, REG_RCX, REG_R8, REG_R9};
  const int in_registers = sizeof argument_registers / sizeof *argument_registers;
  greg_t *gregs = registers->uc_mcontext.gregs;
  uintptr_t low = (uintptr_t)registers->uc_stack.ss_sp;
  uintptr_t high = low + registers->uc_stack.ss_size;
  size_t on_stack = count > in_registers ? (size_t)(count - in_registers) : 0;
  greg_t *sp = (greg_t *)((high - (on_stack + 1) * sizeof *sp) & ~(uintptr_t)15);

  /* The standard says int, but glibc passes whole registers, and programs rely on it. */
  va_list arguments;
  va_start(arguments, count);
  for (int i = 0; i < count; i++)
    *(i < in_registers ? &gregs[argument_registers[i]] : &sp[i - in_registers]) =
        va_arg(arguments, greg_t);
  va_end(arguments);

  gregs[REG_RIP] = (greg_t)shstk_context_start;
  gregs[REG_RSP] = (greg_t)sp;
  gregs[REG_RBP] = 0;
  gregs[REG_R12] = (greg_t)function;
  gregs[REG_RBX] = (greg_t)registers->uc_link;
  store(registers, (struct saved){.low = low, .high = high});
}

/* A shadow stack that was left in good order is used again, by popping all of it. */
static bool provide_shadow_stack(struct context *context) {
  if (context->region && (context->parked || context == current_context()))
    return true;
  shstk_region_unmap(context->region);
  context->region = shstk_region_map(context->high - context->low + HANDLER_BYTES);
  context->parked = region_end(context->region);
  return context->region != 0;
}

/* Returns false if there is no memory. */
static bool find_destination(const ucontext_t *registers, struct destination *to) {
  const struct saved *saved = (const struct saved *)registers->uc_mcontext.__reserved1;
  const greg_t *gregs = registers->uc_mcontext.gregs;
  *to = (struct destination){current_context(), gregs[REG_RSP], gregs[REG_RIP], 0};
  if (saved->tag != tag_for(registers))
    return true;
  if (saved->context && saved->context->generation == saved->generation) {
    to->context = saved->context;
    to->ssp = saved->ssp;
    return true;
  }
  /* It is new, or else the program has copied its stack away and back, with another context there
   * in between. Its entries are lost then. */
  to->context = shstk_context_open(saved->low, saved->high);
  if (!to->context)
    return false;
  if (saved->context && to->context->soft)
    soft_note_reshuffle(to->context->soft);
  if (saved->context || !we_lead_hardware())
    return true;
  if (!provide_shadow_stack(to->context))
    return false;
  to->ssp = region_end(to->context->region);
  return true;
}

struct arrival {
  struct destination to;
  const ucontext_t *registers;
  struct context *finished;
};

static void arrive(void *argument) {
  const struct arrival *arrival = argument;
  if (arrival->finished && arrival->finished != arrival->to.context)
    shstk_context_close(arrival->finished);
  shstk_context_load(arrival->registers, arrival->to.context, arrival->to.ssp);
}

static int resume(const ucontext_t *registers, struct context *finished) {
  struct arrival arrival = {.registers = registers, .finished = finished};
  if (!find_destination(registers, &arrival.to)) {
    errno = ENOMEM;
    return -1;
  }
  if (arrival.to.context == current_context())
    shstk_context_reshuffled();
  shstk_signal_stack_take_back(NULL);
  shstk_transfer(&arrival.to, arrive, &arrival);
}

/* Completes `from`, whose registers are saved, and resumes `to`. Either may be null. */
int shstk_context_swap(ucontext_t *from, const ucontext_t *to, uintptr_t ssp) {
  if (from) {
    struct context *context = current_context();
    store(from, (struct saved){context, context->generation, ssp, context->low, context->high, 0});
  }
  uint64_t before = shstk_mask_exchange(to ? &to->uc_sigmask : NULL);
  if (from)
    memcpy(&from->uc_sigmask, &before, sizeof before);
  if (!to)
    return 0;
  int result = resume(to, NULL);
  shstk_mask_exchange(&before);
  return result;
}

/* A context's function has returned. */
_Noreturn void shstk_context_finish(const ucontext_t *successor) {
  if (!successor)
    exit(EXIT_SUCCESS);
  struct context *context = current_context();
  bool ours = (uintptr_t)__builtin_dwarf_cfa() - context->low < context->high - context->low;
  shstk_mask_exchange(&successor->uc_sigmask);
  exit(resume(successor, ours ? context : NULL));
}

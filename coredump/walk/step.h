// One step up the ordinary stack: from a frame's registers to its return slot and its caller's.
#ifndef COREDUMP_WALK_STEP_H
#define COREDUMP_WALK_STEP_H

#include "coredump/walk/trace.h"

struct step {
  enum placement placement;
  uint64_t cfa;
  uint64_t slot;               // of the return address; 0 where a register holds it
  uint64_t word;               // what is there
  uint64_t found;              // the same as an address, without any signature
  uint64_t frame_pointer_slot; // where the CFI says that the caller's was saved; or 0
  struct registers caller;
};

// Each function that takes a step is false unless it finds a return address, right or wrong.

bool step_by_rules(struct engine *engine, struct site *site, const struct registers *registers,
                   struct step *step);

// The same, but as a debugger would: even by CFI that is stale.
bool step_by_any_rules(struct engine *engine, struct site *site, const struct registers *registers,
                       struct step *step);

// By the CFI, or where there is none by the layout that the machine code gives.
bool step_by_description(struct engine *engine, struct site *site,
                         const struct registers *registers, struct step *step);

// By the stack pointer and the machine code alone.
bool step_by_size(struct engine *engine, struct site *site, const struct registers *registers,
                  struct step *step);

// By the way on to a return in generated code, which need not keep to any calling convention.
bool step_by_generated_code(struct engine *engine, struct site *site,
                            const struct registers *registers, struct step *step);

// By the frame record that the frame pointer leads to, which need not be the frame's own, or any.
bool step_by_record(struct engine *engine, struct site *site, const struct registers *registers,
                    struct step *step);

// Whether the step has found an address in generated code. Code on the stack itself is none.
bool step_returns_to_generated(struct engine *engine, const struct step *step);

// For a frame whose CFA is known by other means.
bool step_at(struct engine *engine, struct site *site, const struct registers *registers,
             uint64_t cfa, enum placement placement, struct step *step);

// By the CFI or by the frame's size, whichever finds the expected address, and else by the
// likelier. `fp_in_doubt` says that the frame pointer was saved next to damage.
bool step_expecting(struct engine *engine, struct site *site, const struct registers *registers,
                    uint64_t expected, bool fp_in_doubt, struct step *step);

// The same from the frame at this index to the next, which is known to be its caller. The steps
// through generated code are too unsure to show damage, but they count here if they lead there.
bool step_to_next_frame(struct engine *engine, const struct trace *trace, size_t index,
                        struct site *site, const struct registers *registers, bool fp_in_doubt,
                        struct step *step);

// Once an epilogue has loaded the link register and the frame pointer, the CFI names no slot for
// them. But it is the slots that were overwritten, so this finds them: in the function's own frame
// or, after a tail call, in that of the function which `caller` called. `caller` may be NULL. A
// wrong return address is given its slot even if a signal frame has covered that since.
void step_trace_to_slots(struct engine *engine, struct site *site, struct site *caller,
                         struct step *step);

// A hardware stack has no entry for a call of the very next instruction. If the step's frame was
// entered by one, this is the site that it returns to; else NULL. `next` is the next entry's site.
struct site *step_hidden_caller(struct engine *engine, struct site *site, const struct step *step,
                                struct site *next);

// From a signal trampoline, whose stack pointer is at the signal frame, to the interrupted
// function. False where the context is missing or spoiled. The two sets of registers may be one.
bool step_over_signal(struct engine *engine, const struct registers *registers,
                      struct registers *interrupted);

// What the frame pointer holds in the body of a function that realigns its stack, given its CFA. 0
// for any other.
uint64_t site_realigned_frame_pointer(struct site *site, uint64_t cfa);

// GCC keeps the CFA of a realigned frame in the frame itself, and finds it there by the frame
// pointer.
static inline bool site_loads_cfa(const struct site *site) {
  return site->has_rules && site->rules.cfa_register == NO_REGISTER && !site->rules.signal_frame;
}

static inline bool site_is_outermost(struct site *site) {
  return site_lacks_cfi(site) ? site_layout(site)->is_outermost
                              : site->has_rules && site->rules.outermost;
}

#endif

// A frame, and the contract that every source of frames keeps.
//
// A source adds frames to a trace by trace_add_frame, innermost first, after frame 0, which comes
// from the thread's registers. For each it gives three things, and nothing later asks how it found
// them:
//
// - A PC, as `site`: a return address, or an exact PC where no call was being made.
// - A level of trust in that PC, as `source`. The check compares the ordinary stack only with
//   SHSTK_SOURCE_SHADOW, for every other PC was read from that stack.
// - Its slot if known, by frame_place: where the frame lies, and so where it keeps the PC of the
//   next one. The check takes PLACED_BY_HOOK and PLACED_BY_RECOVERY as certain, and places every
//   other frame anew.
//
//   Source       Trust                       Slot
//   hardware.h   SHADOW, SIGNAL_CONTEXT      never
//   entries.h    SHADOW                      as the hook recorded it
//   unwind.h     UNWIND, SIGNAL_CONTEXT      by the CFI, or the frame's size
//                CODE                        by the machine code
//   generated.h  FRAME_POINTER, CODE         by a frame record, or an epilogue
//   recovery/    SCAN, DEDUCED               once unwinding has gone on from it; one that is
//                                            overwritten, it sets to SLOT_DAMAGED
//
// A source never guesses. Where frames are missing it sets `gap_before` on the next one, where it
// ends early it calls trace_set_incomplete, and what may or may not be live is a candidate. It sets
// `is_restorer` on a signal trampoline, and sets whatever registers it knows.
#ifndef COREDUMP_WALK_FRAME_H
#define COREDUMP_WALK_FRAME_H

#include "coredump/include/shstk/trace.h"
#include "coredump/walk/sites.h"

enum {
  SLOT_KINDS = SHSTK_SLOT_SAVED_REGISTER + 1,
};

enum slot_state {
  SLOT_UNCHECKED, // there is nothing to compare it with, or no such slot
  SLOT_LOST,      // it could not be found or read
  SLOT_INTACT,
  SLOT_DAMAGED,
  SLOT_SPENT, // popped and since reused, though the CFI still points to it
};

struct slot {
  uint64_t address, expected, found; // what is not known is expected as 0
  enum slot_state state;
  uint8_t written; // of a saved register, how many of its low bytes are seen to be overwritten
};

// How a frame was found on the ordinary stack.
enum placement {
  PLACED_NOWHERE,
  PLACED_BY_RULES,
  PLACED_BY_SIZE,     // from its machine code
  PLACED_BY_SEARCH,   // from a slot that is intact
  PLACED_BY_HOOK,     // a software stack recorded it
  PLACED_BY_RECOVERY, // its slot is overwritten, and is SLOT_DAMAGED
};

// A trace may have millions of frames, and nearly all know only the registers that survive a call.
// So the others lie outside the frame. Use the functions below.
struct kept_registers {
  uint64_t known;
  uint64_t first[KEPT_REGISTERS];
  const uint64_t *others; // or NULL; the engine owns them, and copies of the frame share them
};

// A physical frame. Its site says which calls are inlined in it.
struct frame {
  struct site *site; // NULL, until the cross-check is done, for a function that a signal stopped
  enum shstk_source source;
  enum placement placement;
  bool is_restorer; // a signal trampoline: the next frame was interrupted
  bool is_made_up;  // its call was made up, and is not in its code
  bool gap_before;
  bool in_hook;     // it had called a software stack's hook, whose frames are left out
  bool abandoned;   // by a jump that left the shadow stack as it was; ends among the candidates
  bool wrong_rules; // its CFI misplaces its return address or saved frame pointer
  bool overwritten; // its locals may lie in the damage
  uint64_t cfa;
  uint64_t gap_bytes; // of stack that the missing frames take; 0 where unknown
  size_t number;      // of its innermost inlined call, in a report
  struct slot slots[SLOT_KINDS];
  struct kept_registers kept; // those known to be right
};

struct frames {
  struct frame *items;
  size_t count;
};

static inline void frame_place(struct frame *frame, uint64_t cfa, enum placement placement) {
  frame->cfa = cfa;
  frame->placement = placement;
}

// Whether the walk read the frame's address from its callee's slot, by CFI or by machine code.
static inline bool frame_was_unwound(const struct frame *frame) {
  return frame->source == SHSTK_SOURCE_UNWIND || frame->source == SHSTK_SOURCE_CODE;
}

// Where a frame that has been placed keeps its return address; 0 if only in a register.
uint64_t frame_return_slot(const struct frame *frame);

// Compares the stack protector's canary, in a frame with this code and CFA, with the thread's. The
// state is SLOT_UNCHECKED where the function has none, or either word cannot be read.
struct slot frame_read_canary(struct target *target, const struct thread *thread,
                              const struct code_facts *facts, uint64_t cfa);

// Whether a frame is live where its CFA and stack pointer say, beyond doubt.
bool frame_is_firmly_placed(const struct frame *frame);

bool frame_is_damaged(const struct frame *frame);

// The number, in a report, of the function that owns the frame.
size_t frame_own_number(const struct frame *frame);

// To set them all, see frame_set_registers in trace.h.
struct registers frame_registers(const struct frame *frame);

static inline bool frame_knows(const struct frame *frame, unsigned number) {
  return frame->kept.known >> number & 1;
}

static inline uint64_t frame_sp(const struct frame *frame) {
  return frame->kept.first[REGISTER_SP];
}

static inline uint64_t frame_fp(const struct frame *frame) {
  return frame->kept.first[REGISTER_FP];
}

// For REGISTER_PC, REGISTER_SP, REGISTER_FP or a link register.
static inline void frame_set_register(struct frame *frame, unsigned number, uint64_t value) {
  frame->kept.first[number] = value;
  frame->kept.known |= REGISTER_BIT(number);
}

static inline void frame_forget_registers(struct frame *frame, uint64_t mask) {
  frame->kept.known &= ~mask;
}

#endif

// The state of a function's frame before each of its instructions, from its machine code alone.
//
// This is what CFI would have said. Where there is CFI it is a second witness, and where there is
// none it is how the walk takes a step.
//
// Each architecture describes its instructions as effects (effect.h), and one machine runs those on
// paper (machine.h). It starts as a call leaves it, and knows each register as a distance from the
// CFA, a constant, or not at all. It notes where each callee-saved register is put. Every branch
// carries the state to its target. Where two paths meet, only what they agree on is kept, and the
// code beyond is run again. Take this function:
//
//                                 rsp       rbp       the caller's rbp
//    1      test %rdi, %rdi       CFA-8     ?         in rbp
//    2      je   9                CFA-8     ?         in rbp
//    3      push %rbp             CFA-8     ?         in rbp
//    4      mov  %rsp, %rbp       CFA-16    ?         at CFA-16
//    5      sub  %rdi, %rsp       CFA-16    CFA-16    at CFA-16
//    6      call check            ?         CFA-16    at CFA-16
//    7      js   11               ?         CFA-16    at CFA-16
//    8      leave                 ?         CFA-16    at CFA-16
//    9      ret                   CFA-8     ?         in rbp
//   10      nop
//   11      call abort            ?         CFA-16    at CFA-16
//
// At 2 there is no frame yet, so shrink-wrapping needs no special care. At 6, alloca has hidden the
// stack pointer, but rbp still gives the CFA. Any register that does will serve (layout.h). And 11
// gets its state from 7, although no return can be reached from it.
//
// Two things are not in the branches:
//
// - Whether a call returns. If it does not, the next instruction belongs to some other path. So the
//   state after a call is the last to arrive at a label, and is dropped if it does not fit there.
//   Without CFI, the callee's own code is asked as well.
// - Where a jump table or an exception leads. Code that nothing reaches is tried with the state at
//   a jump through a table, then with that at a call, then with no frame. The first is taken that
//   fits where that code returns, or meets the rest. If it does neither, the state is a guess.
//
// All this needs the function's start. lookahead.h works the other way, from any address forward to
// a return, and so can confirm a guess or stand in for one. With neither CFI nor symbols,
// coredump/walk/bounds.h uses it to find where functions start and end.
#ifndef COREDUMP_ARCH_FLOW_FLOW_H
#define COREDUMP_ARCH_FLOW_FLOW_H

#include "coredump/arch/flow/machine.h"

struct flow_point {
  struct effect effect;
  struct machine *state; // before the instruction; kept only at a label that is reached
  bool is_reached;       // padding is not
  bool is_label;         // some jump may lead here
  bool is_pending;
};

struct flow {
  struct flow_point *points; // one for each instruction, in address order
  size_t count;
  bool disagrees; // a guess has met a state with another size
};

// False if there is no memory. Close the flow in either case.
bool flow_open(struct flow *flow, const struct function_code *function);
void flow_close(struct flow *flow);

#define AUTO_FLOW __attribute__((cleanup(flow_close)))

// The instruction that holds the address, or NULL.
struct flow_point *flow_find(const struct flow *flow, uint64_t address);

// Whether the instruction at `first` has run by the time that control reaches `address`, whichever
// way it came. This is for a prologue's instructions, and is false where the paths are many.
bool flow_passes_first(const struct flow *flow, uint64_t first, uint64_t address);

// The state before an instruction that is reached.
struct machine flow_state(const struct flow_point *point);

#endif

// What a function's machine code says about its frame: a second witness beside the unwind rules,
// and the only one where those are missing or depend on a frame pointer that was lost.
#ifndef COREDUMP_SOURCE_CODE_H
#define COREDUMP_SOURCE_CODE_H

#include "coredump/target/modules.h"

// A frame's size is its CFA minus the stack pointer, so it is 8 on entry.
struct code_facts {
  bool known;                 // without this, nothing below is
  struct range range;         // of the function, in memory
  uint64_t frame_size;        // at the address asked about; 0 where it is not a constant
  uint64_t body_size;         // between prologue and epilogue; likewise
  int64_t canary;             // where the stack protector's value is kept, from the CFA; or 0
  uint64_t entry_hook_return; // just after its call of a software stack's entry hook; or 0
  uint64_t fixed_size;        // with a frame pointer: how much the prologue reserves below that
  struct {
    uint64_t alignment; // 0 unless the function realigns its stack
    uint64_t size;      // of the frame until then
  } realigns;
  bool keeps_frame_pointer;
  bool allocates;             // lowers the stack pointer by a computed amount, as for alloca
  bool uses_rbp;              // as an ordinary register
  bool switches_stack;        // loads the stack pointer, with no frame pointer to come back by
  bool copies_return_address; // to just above its saved RBP, having realigned the stack
  bool jumps_up; // loads the stack pointer and jumps through a register, as longjmp does
  bool makes_calls;
  bool jumps_out;    // so another function may return in its place
  bool instrumented; // calls an entry hook of the software shadow stack
};

// `entry_size` is the frame's size at the start of the range, or 0 where unknown.
void code_scan(struct modules *modules, struct range range, uint64_t entry_size, uint64_t address,
               struct code_facts *facts);

enum answer {
  ANSWER_UNKNOWN, // the code cannot be read
  ANSWER_NO,
  ANSWER_YES,
};

enum answer code_is_return(struct modules *modules, uint64_t address);

// Where a PLT stub at this address leads now. 0 if it is no such stub.
uint64_t code_stub_target(struct modules *modules, uint64_t address);

// Whether this is the C library's signal restorer, to which handlers return.
bool code_is_restorer(struct modules *modules, uint64_t address);

// Whether a call of the very next instruction ends just before the address. The processor keeps
// such a call off the shadow stack, taking it for the old way to read the program counter. Yet
// compilers emit one where a function ends by calling the next, as glibc's __stack_chk_fail does.
bool code_follows_empty_call(struct modules *modules, uint64_t address);

bool code_follows_system_call(struct modules *modules, uint64_t address);

// Whether a call ends just before the address. `callee` is 0 unless it looks like a direct one.
enum answer code_follows_call(struct modules *modules, uint64_t address, uint64_t *callee);

#endif

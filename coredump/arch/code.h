// What an architecture can tell from machine code. It is a second witness beside the CFI, and the
// only one where that is missing or depends on a frame pointer that was lost.
#ifndef COREDUMP_ARCH_CODE_H
#define COREDUMP_ARCH_CODE_H

#include "common/range.h"
#include "common/span.h"
#include "coredump/arch/flow/data.h"

enum {
  KEPT_REGISTERS = 14, // room for those that survive a call, on any architecture
};

enum answer {
  ANSWER_UNKNOWN, // as where the code cannot be read
  ANSWER_NO,
  ANSWER_YES,
};

// The program's bytes. Each read is all or nothing.
struct code_reader {
  bool (*read_code)(void *context, uint64_t address, void *buffer, size_t size);
  bool (*read_data)(void *context, uint64_t address, void *buffer, size_t size);
  void *context;
  // Whether the callee can return. It is set only for code that has no CFI.
  enum answer (*call_returns)(void *context, const struct effect *call);
};

// A call or a jump.
struct branch {
  uint64_t next;       // the address after it
  uint64_t target;     // 0 if it goes through a register or memory
  uint64_t through;    // the word that holds its target, if that is at a fixed address; else 0
  uint64_t frame_size; // there; 0 where it is not a constant
  bool is_call;
  bool by_table; // so it stays in the function
  bool falls;    // it is no instruction: the code runs on past the function's end
};

typedef void branch_visitor(void *context, const struct branch *branch);

enum reference_kind {
  REFERENCE_ADDRESS,
  REFERENCE_JUMP,
  REFERENCE_CALL,
};

typedef void reference_visitor(void *context, uint64_t from, uint64_t to, enum reference_kind kind);

// A whole function, or a part of one that the compiler set aside.
struct function_code {
  struct range range;
  const uint8_t *bytes;
  bool has_entry_size;
  uint64_t entry_size;             // of the frame, at the start of the range
  const struct range *entry_hooks; // those of a software shadow stack, in the same module
  size_t entry_hook_count;
  branch_visitor *visit; // or NULL
  void *context;
  const struct code_reader *reader; // for the data that it refers to
  const struct arch *arch;
  const struct machine *entry_state; // or NULL; it says more than `entry_size`, and replaces it
};

// Where a frame lies and what it has saved, at one address. This stands in for CFI.
struct frame_layout {
  bool known;
  bool is_guess;     // no branch leads there from the function's start, and no return confirms it
  bool is_outermost; // and so not known
  bool loads_cfa;    // from the address that the next two give
  unsigned base;     // the register that the CFA counts from
  int32_t cfa_offset;

  // One bit a register.
  uint64_t intact;                 // it holds its caller's value
  uint64_t saved;                  // that value lies at its offset from the CFA...
  uint64_t saved_by_frame_pointer; // ...or from the frame pointer, in a realigned frame
  int32_t offsets[KEPT_REGISTERS];
};

// What a function's code says about its frame. A frame's size is its CFA minus the stack pointer,
// and a depth is a distance down from the CFA.
struct code_facts {
  bool known;                 // without this, nothing below is
  struct range range;         // of the function, in memory
  struct frame_layout layout; // at the address asked about
  bool has_frame_size;
  uint64_t frame_size;          // at the address asked about; 0 where it is not a constant
  uint64_t body_size;           // between prologue and epilogue; likewise
  uint64_t return_slot_depth;   // 0 in a leaf that leaves its return address in a link register
  uint64_t frame_pointer_depth; // of where that points, if it keeps one
  int64_t canary;               // where the stack protector's value is kept, from the CFA; or 0
  uint64_t canary_address;      // of that value itself, where it is a global
  uint64_t fixed_size;          // with a frame pointer: how much the prologue reserves below that
  struct {
    uint64_t alignment; // 0 unless the function realigns its stack
    uint64_t size;      // of the frame until then
  } realigns;
  bool has_stored_canary; // on every path to the address asked about
  bool keeps_frame_pointer;
  bool allocates;             // lowers the stack pointer by a computed amount, as for alloca
  bool reuses_frame_pointer;  // as an ordinary register
  bool switches_stack;        // loads the stack pointer, with no frame pointer to come back by
  bool has_switched;          // and does so before the address asked about
  bool copies_return_address; // into a frame record that it builds after realigning the stack
  bool jumps_up; // loads the stack pointer and jumps through a register, as longjmp does
  bool makes_calls;
  bool has_return;   // instruction
  bool instrumented; // calls an entry hook of the software shadow stack
  bool awaits_entry; // and may reach the address asked about before it has its entry

  // Only where there is a link register. The last three are for the address asked about.
  uint64_t frame_pointer_slot_depth; // of where it saves its caller's; or 0
  bool never_signs;                  // its return address
  bool returns_by_link;              // which it has yet to save, or has loaded again
  bool frame_pointer_is_callers;     // likewise
  bool frame_pointer_is_set;         // to `frame_pointer_depth`
};

enum instruction_kind {
  INSTRUCTION_OTHER,
  INSTRUCTION_CALL,
  INSTRUCTION_JUMP,
  INSTRUCTION_RETURN,
  INSTRUCTION_DIVIDE, // of integers
  INSTRUCTION_EXCHANGE,
  INSTRUCTION_TRAP,       // it always faults in a program
  INSTRUCTION_LATE_FAULT, // it reports the floating-point exception of an earlier one
  INSTRUCTION_KINDS,
};

struct memory_access {
  bool known;         // its range
  struct range range; // for an instruction that repeats, of the next few rounds
  bool writes;
  bool on_stack;   // at a constant distance from the stack pointer
  bool misaligned; // and the instruction does not allow that
};

// What one instruction does, given the registers that it ran with.
struct instruction_facts {
  struct range range;
  enum instruction_kind kind;
  bool repeats;   // as x86's string instructions do
  bool indirect;  // a branch through a register or memory
  bool has_value; // a branch's target, or the divisor
  uint64_t value;
  uint64_t address_taken; // of a global, where that needs an instruction of its own; or 0
  struct memory_access accesses[2];
  size_t access_count;
};

struct instruction_text {
  char text[128];
};

struct instruction_set {
  size_t longest_call; // in bytes

  // Always moves on by a byte or more, even over bytes that are no instruction.
  void (*describe)(const uint8_t *bytes, size_t size, uint64_t address, struct effect *effect);
  // The same for the search for writers, which is not made if this is NULL.
  void (*describe_data)(const uint8_t *bytes, size_t size, uint64_t address,
                        struct data_effect *effect);

  // Adds to facts that are blank but for their range. `address` lies in the function.
  void (*scan_function)(const struct function_code *function, uint64_t address,
                        struct code_facts *facts);

  // Visits all that may be a far branch, or may take an address, and perhaps more. `is_fixed` says
  // that the code is not position-independent.
  void (*find_references)(struct span code, uint64_t address, bool is_fixed,
                          reference_visitor *visit, void *context);

  // Where a call through a pointer would lead now, or 0. `before` runs from the function's start to
  // the call's end, and the registers are those that outlast the call. This is a guess.
  uint64_t (*guess_callee)(const struct code_reader *reader, struct range before,
                           const struct registers *registers);

  // Registers need not be known. The thread pointer is 0 where it is not.
  bool (*examine)(const struct code_reader *reader, uint64_t address,
                  const struct registers *registers, uint64_t thread_pointer,
                  struct instruction_facts *facts);

  // As GDB shows it; "" where it cannot be read.
  struct instruction_text (*format)(const struct code_reader *reader, uint64_t address);

  enum answer (*is_return)(const struct code_reader *reader, uint64_t address);

  // Whether this faults if the return address has a wrong signature. NULL where none is signed.
  bool (*checks_signature)(const struct code_reader *reader, uint64_t address);

  // Whether this is the code to which signal handlers return, also called the restorer.
  bool (*is_signal_trampoline)(const struct code_reader *reader, uint64_t address);

  // Where a PLT stub at this address leads now. 0 if it is no such stub.
  uint64_t (*stub_target)(const struct code_reader *reader, uint64_t address);

  // Whether this is where a PLT stub leads until the loader has bound it.
  bool (*is_lazy_stub)(const struct code_reader *reader, uint64_t address);

  // Each of these asks what ends just before the address.

  // `callee` is 0 unless the call looks like a direct one.
  enum answer (*follows_call)(const struct code_reader *reader, uint64_t address, uint64_t *callee);
  // A call of the very next instruction, where the processor keeps those off its shadow stack.
  bool (*follows_empty_call)(const struct code_reader *reader, uint64_t address);
  bool (*follows_system_call)(const struct code_reader *reader, uint64_t address);
};

#endif

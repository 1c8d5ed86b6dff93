// All that the readers know of an architecture: one table for each, chosen at run time, so that any
// host reads any core. Each is 64-bit and little-endian, with a stack that grows down.
// docs/porting.md has the checklist for another.
#ifndef COREDUMP_ARCH_ARCH_H
#define COREDUMP_ARCH_ARCH_H

#include "coredump/arch/code.h"

#include <stddef.h>

enum {
  WORD_BYTES = 8,
  FRAME_ALIGNMENT = 16,   // of the stack pointer at a call
  ARGUMENT_REGISTERS = 6, // as many as every architecture has
  MAX_ARGUMENT_REGISTERS = 8,
  SMALLEST_PAGE = 4 << 10,
  LARGEST_PAGE = 64 << 10,
  TRAP_WORDS = 2, // as many as every processor can watch
  MAX_REGSET_BYTES = 512,
  MAX_SIGNAL_FRAME_BYTES = 1152,
};

// What a frame pointer points to.
struct frame_record {
  uint64_t caller_frame_pointer, return_address;
};

// A register that is not a general one. A regset has the same type and layout as a core's note and
// for PTRACE_GETREGSET.
struct special_register {
  const char *name; // as GDB calls it
  uint32_t regset;
  size_t regset_size, offset;
};

// The processor's exceptions, as far as the cause of a crash depends on them.
enum trap {
  TRAP_OTHER,
  TRAP_PAGE_FAULT,
  TRAP_PROTECTION, // a bad access or branch, for which the kernel gives no address
  TRAP_DIVIDE,
  TRAP_OPCODE,
  TRAP_BREAKPOINT,
};

// What the kernel saved when it delivered a signal.
struct signal_context {
  struct registers registers;
  // Of the thread's last exception, which need not be what sent this signal.
  enum trap trap;
  uint64_t fault_address;
};

// Bytes that start this far below the stack pointer.
struct stack_area {
  uint64_t depth, size;
};

// What a tracer sees of the system call that a thread has stopped in.
struct system_call_abi {
  size_t number, result; // indexes of words in NT_PRSTATUS
  // The result replaces the first argument. The kernel does not start a call again at its tracer's
  // request either, so the tracer must go back to the instruction that made the call.
  bool loses_argument;
  size_t instruction_bytes;
};

// How a minidump names the processor, and lays out a thread's context.
struct minidump_context {
  uint16_t processors[2]; // Microsoft's number, and any that Breakpad used before there was one
  uint32_t flags;         // one of these is set in a context's own flags
  size_t flags_offset;
  size_t size; // up to the end of the general registers
  const uint16_t *offsets;
};

// What a thread's debug registers wait for. Each address is 0 where there is none.
struct traps {
  uint64_t words[TRAP_WORDS]; // a write to one of these, which are aligned
  uint64_t instruction;
};

struct arch {
  uint16_t machine; // ELF's e_machine
  const char *name; // as uname has it

  // Registers. The arrays are indexed by the numbers of symbolize/cfi/registers.h.
  struct register_abi abi;
  const char *const *register_names;    // as GDB calls them
  const char *frame_pointer_name;       // for messages
  const char *frame_pointer_reused_key; // in JSON, for a function that puts it to other uses
  size_t regset_size;                   // of NT_PRSTATUS, which has the general registers
  const uint16_t *regset_offsets;
  struct special_register thread_pointer, shadow_pointer;
  struct special_register signature_mask; // with no name, where there is none
  struct special_register vector_length;  // likewise. By name it is in words; else 16 bits of bytes
  struct minidump_context minidump;

  // Calls. If one pushes nothing, `abi.return_address` is a link register, and each function's code
  // says where that is saved.
  uint64_t pushed_by_call; // bytes: the return address, at the stack pointer
  uint64_t signature_bits; // of a saved return address, unless `signature_mask` says otherwise
  bool saves_below_locals; // a function may, so that its overflow reaches its caller's slots first
  bool rules_may_be_stale; // compilers may leave prologues and epilogues out of the CFI
  uint64_t thread_exit_code; // the 8 bytes with which musl's clone makes that system call, or 0
  // For pointers and integers.
  uint8_t argument_registers[MAX_ARGUMENT_REGISTERS], argument_count, result_register;
  const struct instruction_set *instructions;

  // Memory.
  uint64_t default_page_size;
  uint64_t address_limit;                 // no program has an address from here on
  bool (*is_canonical)(uint64_t address); // if not, its use is a TRAP_PROTECTION
  int64_t control_block_offset;           // of glibc's struct pthread, from the thread pointer
  uint64_t red_zone;     // bytes below the stack pointer that are still the function's own
  int64_t canary_offset; // of the stack protector's value, from the thread pointer; 0 for a global

  // Signal frames. One starts at the stack pointer that the signal trampoline runs with.
  size_t signal_frame_size; // as much as parse_signal_frame reads
  const uint16_t *signal_frame_offsets;
  // False unless the bytes, which lie at `address`, look as the kernel wrote them.
  bool (*parse_signal_frame)(const void *bytes, uint64_t address, struct signal_context *context);

  // The hardware shadow stack. A signal leaves a token on it, and then the trampoline's address.
  // If the word at `address` claims to be such a token, this gives where the older entries resume.
  bool (*parse_signal_token)(uint64_t address, uint64_t word, uint64_t *resume);
  // The token that would lie at this address, on top of a stack that no thread is using.
  uint64_t (*restore_token)(uint64_t address);
  uint64_t shadow_end_bytes;   // of zeros, that the kernel leaves above the oldest entry
  uint64_t shadow_enabled_bit; // in the first word of the pointer's regset; 0 if there is none
  // The line of /proc/PID/status that says whether a thread has one, and the word that says so.
  // NULL if there is none.
  const char *status_key, *status_word;

  // Live processes.
  struct system_call_abi system_call;
  uint64_t perf_stack_pointer_and_pc; // as perf's sample_regs_user, where they come in that order
  uint64_t breakpoint_length; // that perf wants for one on an instruction; 0 if none can be used
  // For the tracer of a stopped thread on this machine. It sets errno if it fails.
  bool (*set_traps)(int32_t tid, const struct traps *old, const struct traps *new);
  // Which of the words a thread has trapped on, given the signal's address.
  size_t (*trapped_word)(int32_t tid, const struct traps *traps, uint64_t address);
  bool traps_before_store; // so the tracer must step over that, with its watchpoints off

  // The software shadow stack's hooks.
  struct stack_area hook_writes[2]; // what they use of the instrumented function's stack
  uint64_t lost_in_hook_abort;      // the registers that the exit hook changes as it raises SIGABRT
};

// NULL where there is no table for the machine.
const struct arch *arch_for_machine(unsigned machine);
const struct arch *arch_for_minidump(unsigned processor);

// The e_machine of this program, and so of the processes that it can trace.
unsigned arch_host_machine(void);

// 0 for a type that has none of the registers that the table names.
size_t arch_regset_size(const struct arch *arch, uint32_t type);

// Those that have a table, for a message.
extern const char arch_supported_names[];

#endif

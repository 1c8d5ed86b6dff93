// A stopped thread's registers.
#ifndef COREDUMP_TARGET_THREAD_H
#define COREDUMP_TARGET_THREAD_H

#include "coredump/arch/arch.h"

enum pointer_state {
  POINTER_UNKNOWN, // whatever wrote the core may have left it out
  POINTER_OFF,     // the thread has no hardware shadow stack
  POINTER_KNOWN,
};

struct thread_name {
  char text[64]; // "" where unknown. The kernel allows 15 bytes, but a debugger's may be longer
};

struct thread {
  int32_t tid;
  int32_t own_tid;            // as the process sees it, which differs in another PID namespace
  struct registers registers; // none is known for a thread that would not stop
  uint64_t thread_pointer;    // for thread-local storage; 0 where unknown
  enum pointer_state pointer_state;
  uint64_t shadow_pointer;
  uint64_t signature_mask; // 0 where unknown
  uint64_t vector_words;   // the length of a scalable vector; likewise
  struct thread_name name;
};

// GDB's name for each register by its index: the general registers by number, then the thread
// pointer, the shadow stack pointer and any signature mask and vector length. NULL past the last.
const char *thread_register_name(const struct arch *arch, size_t index);

// By such an index. A shadow stack pointer of 0 says that the thread has no hardware shadow stack.
void thread_set_register(const struct arch *arch, struct thread *thread, size_t index,
                         uint64_t value);

// Takes whatever registers a regset of this type has, from a core's note or from ptrace. False if
// it is too short for them.
bool thread_read_regset(const struct arch *arch, struct thread *thread, uint32_t type,
                        const void *bytes, size_t size);

// Where glibc keeps its record of the thread.
static inline uint64_t thread_control_block(const struct arch *arch, const struct thread *thread) {
  return thread->thread_pointer + (uint64_t)arch->control_block_offset;
}

// Where the stack protector's value is kept, unless that is a global.
static inline uint64_t thread_canary_address(const struct arch *arch, const struct thread *thread) {
  return thread->thread_pointer + (uint64_t)arch->canary_offset;
}

#endif

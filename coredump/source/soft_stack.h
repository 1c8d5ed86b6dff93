// Reading a software shadow stack, of any version. It lies in writable memory, so all of it is
// distrusted.
#ifndef COREDUMP_SOURCE_SOFT_STACK_H
#define COREDUMP_SOURCE_SOFT_STACK_H

#include "coredump/walk/trace.h"

// Copies the entries of the stack at this address.
void soft_stack_read(struct engine *engine, struct trace *trace, uint64_t address);

// Where its oldest entry has its slot; 0 if there is none.
uint64_t soft_stack_oldest_slot(struct target *target, uint64_t address);

// Takes the slot in which the exit hook last found a wrong address, if the thread is still there.
void soft_stack_note_refusal(struct engine *engine, struct trace *trace, uint64_t slot);

#endif

// Being the tracer of another process's threads, and reading those that are stopped.
#ifndef COREDUMP_TARGET_TRACEE_H
#define COREDUMP_TARGET_TRACEE_H

#include "coredump/target/proc_files.h"
#include "coredump/target/target.h"

// Calls a function on a new thread that takes no signal, and waits for it. A tracer is a thread of
// its own because its end is the only way to let go of a tracee that has not stopped.
bool tracer_run(void *(*run)(void *), void *argument, struct error *error);

// The rest are for the tracer to call.

// With its registers if it is stopped. One that has been killed meanwhile is left out.
bool tracee_add_thread(struct target *target, pid_t tid, const struct proc_status *status,
                       bool is_stopped, struct error *error);

void tracee_read_shadow_pointer(struct thread *thread);

// Only the general ones.
bool tracee_read_registers(const struct arch *arch, struct thread *thread);
// Call this after that, which may have read it already.
void tracee_read_thread_pointer(const struct arch *arch, struct thread *thread);

#endif

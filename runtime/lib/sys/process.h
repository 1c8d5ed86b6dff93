/* The settings and state of the whole process. */
#ifndef RUNTIME_LIB_SYS_PROCESS_H
#define RUNTIME_LIB_SYS_PROCESS_H

#include <stdbool.h>
#include <stddef.h>

struct process {
  bool started;
  bool enabled_by_glibc;  /* glibc turned the shadow stack on, and keeps it right across jumps */
  bool catching_segv;     /* we deal with refused returns, so SIGSEGV must always reach us */
  bool reporting;         /* the crash report is on */
  bool recording;         /* a fatal signal fills the crash record */
  bool unchecked;         /* the exit hook lets a wrong return address pass */
  bool strict;            /* a wrong return is fatal, whatever its cause */
  bool quiet;             /* nothing is said when a shadow stack is switched off */
  bool jumps_unseen;      /* the program leaves calls by means that we cannot wrap */
  bool knows_jump_buffer; /* we have learnt how glibc scrambles a jmp_buf */
  size_t signal_frame_bytes;
  uintptr_t kernel_trampoline; /* where handlers return to, if libc leaves that to the kernel */
};

/* start.c defines this, so that any use of the static library brings in its constructor. */
extern struct process shstk_process __attribute__((visibility("hidden")));

/* Whether the runtime's handler stands in for any of the program's actions. */
static inline bool process_intercepts(void) {
  return shstk_process.catching_segv || shstk_process.reporting || shstk_process.recording;
}

#endif

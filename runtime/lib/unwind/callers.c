#include "runtime/lib/unwind/callers.h"

#include <errno.h>
#include <pthread.h>
#include <unwind.h>

#include "runtime/lib/elf/reader.h"
#include "runtime/lib/sys/auxiliary.h"
#include "runtime/lib/sys/own_maps.h"

/* The entry code of the loader, or of a program, is no longer than this. */
#define ENTRY_CODE_BYTES 128

extern void *__libc_stack_end;

static _Unwind_Reason_Code add_caller(struct _Unwind_Context *frame, void *argument) {
  struct callers *callers = argument;
  int interrupted = 0;
  callers->last_pc = _Unwind_GetIPInfo(frame, &interrupted);
  if (interrupted) {
    callers->in_handler = true;
    return _URC_NORMAL_STOP;
  }
  uintptr_t sp = _Unwind_GetCFA(frame);
  if (callers->last_pc && (callers->count > 0 || sp >= callers->lowest_sp)) {
    if (callers->count < callers->capacity)
      callers->addresses[callers->count] = callers->last_pc;
    callers->count++;
    callers->last_sp = sp;
  }
  return _URC_NO_REASON;
}

/* The loader's entry code, which calls constructors, has no unwind rules. A static program's may be
 * unlisted. */
static bool in_entry_code(uintptr_t pc) {
  uintptr_t loader = _r_debug.r_ldbase;
  Elf64_Ehdr header;
  return pc - shstk_auxiliary(AT_ENTRY) < ENTRY_CODE_BYTES ||
         (loader &&
          shstk_elf_open(&(struct elf){.source = ELF_IN_MEMORY}, loader, &header) ==
              ELF_HEADER_READ &&
          pc - (loader + header.e_entry) < ENTRY_CODE_BYTES);
}

/* A coroutine's chain can end as properly as a thread's, so see where the outermost frame lies. */
static bool at_thread_start(uintptr_t sp) {
  const uintptr_t slack = 256;
  if (sp - ((uintptr_t)__libc_stack_end - slack) < 2 * slack)
    return true;
  /* glibc keeps a thread's descriptor above its stack, in one mapping. */
  uintptr_t descriptor = (uintptr_t)pthread_self();
  struct mapping stack;
  return sp < descriptor && (shstk_mapping_find(sp, &stack) < 0 || descriptor < stack.end);
}

int shstk_callers_list(struct callers *callers) {
  /* libgcc aborts if it finds no CFI for its own frame, as early in a static program. */
  if (!_Unwind_FindEnclosingFunction((char *)add_caller + 1))
    return -ENOEXEC;
  callers->count = 0;
  _Unwind_Reason_Code reason = _Unwind_Backtrace(add_caller, callers);
  if (callers->in_handler)
    return -EDEADLK;
  /* libgcc says END_OF_STACK for missing CFI too. */
  bool whole = reason == _URC_END_OF_STACK &&
               (callers->last_pc == 0 || in_entry_code(callers->last_pc)) &&
               at_thread_start(callers->last_sp);
  return whole ? 0 : -ENOEXEC;
}

// Why a trace is incomplete, or its verdict unknown. The engine records a code and its particulars,
// and coredump/report/reasons.c has the words for each.
#ifndef COREDUMP_TARGET_REASON_H
#define COREDUMP_TARGET_REASON_H

#include <stdbool.h>
#include <stdint.h>

enum reason_code {
  REASON_NONE,

  // Of the whole target.
  REASON_NOTES_TRUNCATED,
  REASON_NOTES_CORRUPT,
  REASON_THREAD_NOTE_CORRUPT,
  REASON_CORE_UNREADABLE,

  // The frames come from ordinary unwinding. `detail` is the enum unwind_result that ended it.
  REASON_NO_SHADOW_STACK,
  REASON_SWITCHED_OFF, // at `site`; the trace's shadow has the rest
  REASON_SHADOW_NOT_IN_CORE,
  REASON_RECORD_STALE,
  REASON_NONE_IN_TRUNCATED_CORE,

  // Of a hardware shadow stack, or its pointer, at `address`.
  REASON_HARDWARE_TRUNCATED,
  REASON_HARDWARE_NOT_DUMPED,
  REASON_BAD_TOKEN, // which is `word`
  REASON_BAD_ENTRY, // likewise
  REASON_POINTER_MISALIGNED,
  REASON_POINTER_UNMAPPED,
  REASON_POINTER_ELSEWHERE,
  REASON_DEPTH_INFERRED,
  REASON_DEPTH_UNPROVEN,
  REASON_JUMP_POSSIBLE, // into the function at `site`

  // Of a software shadow stack.
  REASON_SOFTWARE_TRUNCATED,  // at `address`
  REASON_SOFTWARE_NOT_DUMPED, // likewise
  REASON_SOFTWARE_UNSOUND,    // likewise; `detail` is an enum registry_fault
  REASON_SOFTWARE_FULL,
  REASON_ENTRIES_UNPLACED,
  REASON_MERGE_EXHAUSTED,

  // Of any trace.
  REASON_NOT_STOPPED,
  REASON_RECORD_TRUNCATED,
  REASON_CONTEXT_TRUNCATED,
  REASON_FRAMES_MISSING,
  REASON_THREAD_FRAME_LIMIT,
  REASON_TOTAL_FRAME_LIMIT,

  // Of a verdict.
  REASON_NOTHING_TO_CHECK_AGAINST,
  REASON_DEPTH_UNKNOWN,
  REASON_TRACE_INCOMPLETE,
  REASON_NOTHING_CHECKED,
  REASON_GAP,
  REASON_SEARCH_EXHAUSTED,
  REASON_STACK_POINTER_UNMAPPED,
  REASON_STACK_UNREADABLE,
  REASON_DEAD_ENTRIES,
  REASON_STACK_SWITCHED,
  REASON_CONTEXT_LOST,
  REASON_CANARY_LOST,
  REASON_REFUSAL_UNEXPLAINED,
  REASON_BAD_JUMP_BUFFER,
  REASON_FRAME_POINTER_UNEXPLAINED,

  // Of a verdict, because of the frame at `site`.
  REASON_FRAME_NOT_FOUND,
  REASON_NO_UNWIND_RULES,
  REASON_STACK_POINTER_STRAYED,
  REASON_FRAME_POINTER_SLOT_GONE,
  REASON_REALIGNED_FRAME_WRONG,
  REASON_ENTRY_AMBIGUOUS,
  REASON_NO_RETURN_ADDRESS,

  REASON_COUNT,
};

struct reason {
  enum reason_code code;
  uint64_t address, word;
  struct site *site;
  int detail;
  bool lacks_pointer; // it was met in a shadow stack whose pointer was not saved
};

#endif

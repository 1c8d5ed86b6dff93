#include "coredump/report/reasons.h"

#include "common/array.h"
#include "common/text.h"
#include "coredump/target/registry_layout.h"
#include "coredump/walk/unwind.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define UNWOUND_INSTEAD ", so these frames come from ordinary unwinding{recovery}{ending}"
#define WHO_SAVES_POINTERS "; the kernel's cores and GDB 17 save it"

// add_particular fills in what stands in braces.
static const struct {
  enum shstk_reason kind;
  const char *words;
} reasons[REASON_COUNT] = {
    [REASON_NONE] = {SHSTK_REASON_NONE, ""},
    [REASON_NOTES_TRUNCATED] = {SHSTK_REASON_TRUNCATED,
                                "the core is truncated in its notes, so threads may be missing"},
    [REASON_NOTES_CORRUPT] = {SHSTK_REASON_CORRUPT,
                              "the core's notes are corrupt, so threads may be missing"},
    [REASON_THREAD_NOTE_CORRUPT] = {SHSTK_REASON_CORRUPT,
                                    "a thread's note is corrupt, so that thread is missing"},
    [REASON_CORE_UNREADABLE] = {SHSTK_REASON_CORRUPT,
                                "the core could not be read to its end without error"},

    [REASON_NO_SHADOW_STACK] = {SHSTK_REASON_NO_SHADOW_STACK,
                                "the thread has no shadow stack" UNWOUND_INSTEAD},
    [REASON_SWITCHED_OFF] = {SHSTK_REASON_SWITCHED_OFF, "{switch-off}" UNWOUND_INSTEAD},
    [REASON_SHADOW_NOT_IN_CORE] = {SHSTK_REASON_MISSING_MEMORY,
                                   "the thread's shadow stack is not in the core" UNWOUND_INSTEAD},
    [REASON_RECORD_STALE] = {SHSTK_REASON_MISSING_MEMORY,
                             "the crash record has no entries of this thread that are known to be "
                             "current" UNWOUND_INSTEAD},
    [REASON_NONE_IN_TRUNCATED_CORE] =
        {SHSTK_REASON_TRUNCATED, "no shadow stack is found in this truncated core" UNWOUND_INSTEAD},

    [REASON_HARDWARE_TRUNCATED] =
        {SHSTK_REASON_TRUNCATED,
         "the shadow stack at {address} is missing because the core is truncated"},
    [REASON_HARDWARE_NOT_DUMPED] = {SHSTK_REASON_MISSING_MEMORY,
                                    "the shadow stack at {address} was not dumped or cannot be "
                                    "read; a core needs bit 0 of /proc/PID/coredump_filter set"},
    [REASON_BAD_TOKEN] = {SHSTK_REASON_CORRUPT, "the signal token at {address} is corrupt: {word} "
                                                "does not lead further up this shadow stack"},
    [REASON_BAD_ENTRY] = {SHSTK_REASON_CORRUPT,
                          "the shadow stack or its pointer is corrupt: {address} holds {word}, "
                          "which is no return address"},
    [REASON_POINTER_MISALIGNED] = {SHSTK_REASON_CORRUPT,
                                   "the shadow stack pointer, {address}, is misaligned"},
    [REASON_POINTER_UNMAPPED] = {SHSTK_REASON_CORRUPT,
                                 "the shadow stack pointer, {address}, is unmapped: it lies in no "
                                 "memory that the core lists"},
    [REASON_POINTER_ELSEWHERE] =
        {SHSTK_REASON_CORRUPT,
         "the shadow stack pointer, {address}, lies in memory that is no shadow stack"},
    [REASON_DEPTH_INFERRED] = {SHSTK_REASON_NO_POINTER,
                               "the shadow stack pointer was not saved, so the depth is inferred "
                               "from the ordinary stack" WHO_SAVES_POINTERS},
    [REASON_DEPTH_UNPROVEN] = {SHSTK_REASON_NO_POINTER,
                               "the shadow stack pointer was not saved, and the ordinary stack "
                               "does not prove the depth" WHO_SAVES_POINTERS},

    [REASON_SOFTWARE_TRUNCATED] =
        {SHSTK_REASON_TRUNCATED,
         "the software shadow stack at {address} is missing because the core is truncated"},
    [REASON_SOFTWARE_NOT_DUMPED] = {SHSTK_REASON_MISSING_MEMORY,
                                    "the software shadow stack at {address} was not dumped"},
    [REASON_SOFTWARE_UNSOUND] = {SHSTK_REASON_CORRUPT,
                                 "the software shadow stack at {address} {fault}"},
    [REASON_SOFTWARE_FULL] =
        {SHSTK_REASON_FULL, "the software shadow stack is full, so the newest calls are not on it"},
    [REASON_JUMP_POSSIBLE] = {SHSTK_REASON_STALE_ENTRIES,
                              "no slot beyond {function} is intact, and that function appears "
                              "again further out; if a jump such as longjmp landed in it, the "
                              "frames up to and including its next one have ended"},
    [REASON_ENTRIES_UNPLACED] = {SHSTK_REASON_STALE_ENTRIES,
                                 "some entries of the software shadow stack cannot be placed on "
                                 "the ordinary stack, so they may be stale"},
    [REASON_MERGE_EXHAUSTED] =
        {SHSTK_REASON_LIMIT,
         "matching the software shadow stack to the ordinary one reached the limit on effort"},

    [REASON_RECORD_TRUNCATED] = {SHSTK_REASON_TRUNCATED,
                                 "the dump has only the newest entries of the shadow stack"},
    [REASON_NOT_STOPPED] =
        {SHSTK_REASON_NOT_STOPPED,
         "the thread could not be stopped: it is running, or in uninterruptible sleep; try again"},
    [REASON_CONTEXT_TRUNCATED] = {SHSTK_REASON_TRUNCATED,
                                  "a signal's context is missing because the core is truncated"},
    [REASON_FRAMES_MISSING] = {SHSTK_REASON_FRAME_LOST,
                               "it has a gap, where frames that the shadow stack does not record "
                               "could not be found"},
    [REASON_THREAD_FRAME_LIMIT] = {SHSTK_REASON_LIMIT,
                                   "there are more frames than the limit of {limit}"},
    [REASON_TOTAL_FRAME_LIMIT] =
        {SHSTK_REASON_LIMIT,
         "all threads together have more frames than the limit of {limit}; {one-thread}"},

    [REASON_NOTHING_TO_CHECK_AGAINST] = {SHSTK_REASON_NO_SHADOW_STACK,
                                         "there is no shadow stack to check it against"},
    [REASON_DEPTH_UNKNOWN] = {SHSTK_REASON_NO_POINTER,
                              "the live entries of the shadow stack are not known"},
    [REASON_TRACE_INCOMPLETE] = {SHSTK_REASON_UNCHECKED, "the trace is incomplete"},
    [REASON_NOTHING_CHECKED] = {SHSTK_REASON_UNCHECKED,
                                "no live frame has a shadow entry, so nothing could be checked"},
    [REASON_GAP] = {SHSTK_REASON_UNCHECKED, "the frames in a gap could not be checked"},
    [REASON_SEARCH_EXHAUSTED] = {SHSTK_REASON_LIMIT,
                                 "the search for its frames reached the limit on effort"},
    [REASON_STACK_POINTER_UNMAPPED] = {SHSTK_REASON_UNEXPLAINED,
                                       "the stack pointer points at no memory"},
    [REASON_STACK_UNREADABLE] = {SHSTK_REASON_MISSING_MEMORY,
                                 "the ordinary stack cannot be read, or is not in the core"},
    [REASON_DEAD_ENTRIES] = {SHSTK_REASON_STALE_ENTRIES,
                             "a jump such as longjmp or pthread_exit left dead entries on the "
                             "shadow stack; the other frames are in place"},
    [REASON_STACK_SWITCHED] = {SHSTK_REASON_STACK_SWITCH,
                               "the thread is switching or has switched stacks, and the shadow "
                               "stack describes the one that it left"},
    [REASON_CONTEXT_LOST] = {SHSTK_REASON_FRAME_LOST,
                             "a signal's context is missing or overwritten"},
    [REASON_CANARY_LOST] = {SHSTK_REASON_UNEXPLAINED,
                            "the stack protector failed, but its canary cannot be found"},
    [REASON_REFUSAL_UNEXPLAINED] = {SHSTK_REASON_UNEXPLAINED,
                                    "a return was refused, but no slot is found to be wrong"},
    [REASON_BAD_JUMP_BUFFER] = {SHSTK_REASON_UNEXPLAINED,
                                "no slot is found to be wrong, but longjmp was given a jmp_buf "
                                "that was overwritten or never set"},
    [REASON_FRAME_POINTER_UNEXPLAINED] =
        {SHSTK_REASON_UNEXPLAINED,
         "{frame-pointer} is wrong, but code that cannot be read may have set it"},

    [REASON_FRAME_NOT_FOUND] = {SHSTK_REASON_FRAME_LOST,
                                "the frame of {function} cannot be found on the ordinary stack"},
    [REASON_NO_UNWIND_RULES] =
        {SHSTK_REASON_FRAME_LOST,
         "{function-or-code} has no unwind rules, so its frame cannot be found"},
    [REASON_STACK_POINTER_STRAYED] =
        {SHSTK_REASON_UNEXPLAINED,
         "the stack pointer in {function} is not on the stack that holds its frame"},
    [REASON_FRAME_POINTER_SLOT_GONE] =
        {SHSTK_REASON_UNEXPLAINED,
         "{frame-pointer} is wrong in {function}, but the slot that it came from is gone"},
    [REASON_REALIGNED_FRAME_WRONG] =
        {SHSTK_REASON_UNEXPLAINED,
         "the stack pointer that {function} saved in its realigned frame is wrong"},
    [REASON_ENTRY_AMBIGUOUS] = {SHSTK_REASON_STALE_ENTRIES,
                                "the program has switched stacks or jumped by its own means, and "
                                "the entry for {function} may be that of another call"},
    [REASON_NO_RETURN_ADDRESS] =
        {SHSTK_REASON_UNEXPLAINED,
         "{function-or-frame} has no shadow entry, and no sound return address either"},
};

// Where a minidump needs other words.
// NOLINTBEGIN(bugprone-suspicious-missing-comma)
static const char *const minidump_words[REASON_COUNT] = {
    [REASON_NOTES_TRUNCATED] = "the minidump is truncated, so threads may be missing",
    [REASON_NOTES_CORRUPT] = "the minidump's list of threads is corrupt, so threads may be missing",
    [REASON_NO_SHADOW_STACK] = "the minidump has no shadow stack for this thread" UNWOUND_INSTEAD,
    [REASON_SHADOW_NOT_IN_CORE] =
        "the thread's shadow stack is not in the minidump" UNWOUND_INSTEAD,
    [REASON_NONE_IN_TRUNCATED_CORE] =
        "no shadow stack is found in this truncated minidump" UNWOUND_INSTEAD,
    [REASON_HARDWARE_TRUNCATED] = "the shadow stack at {address} is not in this truncated minidump",
    [REASON_HARDWARE_NOT_DUMPED] = "the shadow stack at {address} is not in the minidump",
    [REASON_POINTER_UNMAPPED] =
        "the shadow stack pointer, {address}, lies in no memory that the minidump lists",
    [REASON_SOFTWARE_TRUNCATED] =
        "the software shadow stack at {address} is not in this truncated minidump",
    [REASON_NOT_STOPPED] = "the minidump lacks this thread's registers",
    [REASON_CONTEXT_TRUNCATED] = "a signal's context is overwritten, or is not in the minidump",
    [REASON_STACK_UNREADABLE] = "the minidump lacks some of the ordinary stack",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

static const char *const unwind_endings[] = {
    [UNWIND_NO_RULES] = "code with no unwind rules",
    [UNWIND_UNREADABLE] = "a frame whose memory cannot be read",
    [UNWIND_BAD_ADDRESS] = "a word that is no return address, as after an overflow",
    [UNWIND_BAD_CONTEXT] = "a signal frame that is missing or overwritten",
    [UNWIND_LOOP] = "a frame that leads back to an earlier one",
    [UNWIND_LIMIT] = "the limit on frames",
};

enum {
  MAX_NAME_LENGTH = 200 // so that a long name leaves room for the rest of the clause
};

PRINTF_LIKE(2) static void add(struct reason_text *out, const char *format, ...) {
  size_t length = strlen(out->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(out->text + length, sizeof out->text - length, format, arguments);
  va_end(arguments);
}

static void add_function(struct reason_text *out, struct site *site, const char *if_unnamed) {
  add(out, "%.*s", MAX_NAME_LENGTH, site_function(site) ?: if_unnamed);
}

static void add_switch_off(struct reason_text *out, const struct shadow *shadow,
                           struct site *site) {
  static const char *const causes[] = {
      [SHSTK_OFF_STACK_SWITCH] = "the program changed stacks by its own means",
      [SHSTK_OFF_FILLED] = "jumps were filling it with calls that had ended",
      [SHSTK_OFF_CONTEXT] = "it resumed a context that had run without one",
      [SHSTK_OFF_SHARED] = "a child of clone shares its thread-local storage",
  };
  add(out, "the shadow stack%s was switched off",
      shadow->inherited_off ? " of a thread that this one descends from" : "");
  if (site_function(site))
    add(out, " in %.*s", MAX_NAME_LENGTH, site_function(site));
  else if (site->has_offset)
    add(out, " at %.*s+%#" PRIx64, MAX_NAME_LENGTH, basename(site->module->path), site->offset);
  else if (site->pc)
    add(out, " at %#" PRIx64, site->pc);
  add(out, ", because %s",
      shadow->switched_off < ARRAY_LENGTH(causes) ? causes[shadow->switched_off]
                                                  : "of something that a newer shstk-bt knows");
}

static void add_recovery(struct reason_text *out, const struct frames *frames) {
  bool has_survivors = false, has_deduced = false, has_damage = false;
  ARRAY_FOR_EACH (frame, frames->items, frames->count) {
    has_damage |= frame_is_damaged(frame);
    has_survivors |= frame->source == SHSTK_SOURCE_SCAN;
    has_deduced |= frame->source == SHSTK_SOURCE_DEDUCED;
  }
  if (has_survivors || has_deduced)
    add(out, " up to the %s, and then from %s%s%s", has_damage ? "damage" : "gap",
        has_deduced ? "the program's code" : "", has_deduced && has_survivors ? " and " : "",
        has_survivors ? "the return addresses that survive" : "");
}

static void add_particular(struct reason_text *out, const char *name, const struct engine *engine,
                           const struct trace *trace, const struct reason *reason) {
  if (starts_with(name, "{address}"))
    add(out, "%#" PRIx64, reason->address);
  else if (starts_with(name, "{word}"))
    add(out, "0x%" PRIx64, reason->word);
  else if (starts_with(name, "{function}"))
    add_function(out, reason->site, "a function");
  else if (starts_with(name, "{function-or-code}"))
    add_function(out, reason->site, "some code");
  else if (starts_with(name, "{function-or-frame}"))
    add_function(out, reason->site, "the last frame");
  else if (starts_with(name, "{frame-pointer}"))
    add(out, "%s", engine->target->arch->frame_pointer_name);
  else if (starts_with(name, "{limit}"))
    add(out, "%d", MAX_FRAMES);
  else if (starts_with(name, "{one-thread}"))
    add(out, "%s", symbolizer_remedies(engine->modules.symbolizer)->one_thread);
  else if (starts_with(name, "{fault}"))
    add(out, "%s", registry_describe_fault(reason->detail));
  else if (starts_with(name, "{switch-off}"))
    add_switch_off(out, &trace->shadow, reason->site);
  else if (starts_with(name, "{recovery}"))
    add_recovery(out, &trace->frames);
  else if (starts_with(name, "{ending}") && reason->detail == UNWIND_UNREADABLE &&
           engine->target->is_minidump)
    add(out, "; it stopped at a frame whose part of the stack is not in the minidump");
  else if (starts_with(name, "{ending}") && reason->detail == UNWIND_BAD_ADDRESS &&
           engine->target->lacks_layout && trace->verdict != SHSTK_VERDICT_DAMAGED)
    add(out, "; it stopped at a word that is no return address in any module, and the minidump "
             "does not say where generated code lay");
  else if (starts_with(name, "{ending}") && unwind_endings[reason->detail])
    add(out, "; it stopped at %s", unwind_endings[reason->detail]);
}

struct reason_text reason_describe(const struct engine *engine, const struct trace *trace,
                                   const struct reason *reason) {
  struct reason_text out = {""};
  if (reason->lacks_pointer)
    add(&out, "the shadow stack pointer was not saved, and ");
  const char *special = engine->target->is_minidump ? minidump_words[reason->code] : NULL;
  for (const char *words = special ?: reasons[reason->code].words;;) {
    const char *brace = strchrnul(words, '{');
    add(&out, "%.*s", (int)(brace - words), words);
    if (!*brace)
      return out;
    add_particular(&out, brace, engine, trace, reason);
    words = strchr(brace, '}') + 1;
  }
}

enum shstk_reason reason_classify(const struct reason *reason) {
  return reasons[reason->code].kind;
}

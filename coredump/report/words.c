#include "coredump/report/words.h"

#include "common/signal_names.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *const words_shadow_kinds[] = {
    [SHSTK_SHADOW_HARDWARE] = "hardware",
    [SHSTK_SHADOW_SOFTWARE] = "software",
};

const char *const words_sources[] = {
    [SHSTK_SOURCE_REGISTERS] = "registers",
    [SHSTK_SOURCE_SHADOW] = "shadow",
    [SHSTK_SOURCE_SIGNAL_CONTEXT] = "signal-context",
    [SHSTK_SOURCE_UNWIND] = "unwind",
    [SHSTK_SOURCE_SCAN] = "scan",
    [SHSTK_SOURCE_DEDUCED] = "deduced",
    [SHSTK_SOURCE_CODE] = "code",
    [SHSTK_SOURCE_FRAME_POINTER] = "frame-pointer",
};

const char *const words_verdicts[] = {
    [SHSTK_VERDICT_UNKNOWN] = "unknown",
    [SHSTK_VERDICT_INTACT] = "intact",
    [SHSTK_VERDICT_DAMAGED] = "damaged",
};

const char *const words_refusals[] = {
    [SHSTK_REFUSAL_OVERWRITTEN] = "overwritten",
    [SHSTK_REFUSAL_STACK_POINTER] = "stack-pointer",
    [SHSTK_REFUSAL_JUMP] = "jump",
    [SHSTK_REFUSAL_STACK_SWITCH] = "stack-switch",
};

const char *const words_reasons[] = {
    [SHSTK_REASON_NO_SHADOW_STACK] = "no-shadow-stack",
    [SHSTK_REASON_SWITCHED_OFF] = "switched-off",
    [SHSTK_REASON_NOT_STOPPED] = "not-stopped",
    [SHSTK_REASON_TRUNCATED] = "truncated",
    [SHSTK_REASON_MISSING_MEMORY] = "missing-memory",
    [SHSTK_REASON_CORRUPT] = "corrupt",
    [SHSTK_REASON_NO_POINTER] = "no-pointer",
    [SHSTK_REASON_FULL] = "full",
    [SHSTK_REASON_STALE_ENTRIES] = "stale-entries",
    [SHSTK_REASON_LIMIT] = "limit",
    [SHSTK_REASON_UNCHECKED] = "unchecked",
    [SHSTK_REASON_FRAME_LOST] = "frame-lost",
    [SHSTK_REASON_STACK_SWITCH] = "stack-switch",
    [SHSTK_REASON_UNEXPLAINED] = "unexplained",
};

const char *const words_crash_kinds[] = {
    [SHSTK_CRASH_REFUSED_RETURN] = "refused-return",
    [SHSTK_CRASH_ABORT_MESSAGE] = "abort-message",
    [SHSTK_CRASH_STACK_EXHAUSTED] = "stack-exhausted",
    [SHSTK_CRASH_BAD_CALL] = "bad-call",
    [SHSTK_CRASH_BAD_JUMP] = "bad-jump",
    [SHSTK_CRASH_BAD_RETURN] = "bad-return",
    [SHSTK_CRASH_BAD_ACCESS] = "bad-access",
    [SHSTK_CRASH_MISALIGNED_ACCESS] = "misaligned-access",
    [SHSTK_CRASH_DIVISION_BY_ZERO] = "division-by-zero",
    [SHSTK_CRASH_INSTRUCTION] = "instruction",
    [SHSTK_CRASH_UNCAUGHT_EXCEPTION] = "uncaught-exception",
};

const char *const words_accesses[] = {
    [SHSTK_ACCESS_READ] = "read",
    [SHSTK_ACCESS_WRITE] = "write",
};

const char *const words_slot_kinds[] = {
    [SHSTK_SLOT_RETURN_ADDRESS] = "return-address",
    [SHSTK_SLOT_FRAME_POINTER] = "frame-pointer",
    [SHSTK_SLOT_CANARY] = "canary",
    [SHSTK_SLOT_SAVED_REGISTER] = "saved-register",
};

struct short_text words_slot(const struct arch *arch, enum shstk_slot_kind kind) {
  struct short_text phrase;
  if (kind == SHSTK_SLOT_SAVED_REGISTER)
    return (struct short_text){"saved register"};
  if (kind != SHSTK_SLOT_FRAME_POINTER)
    return kind == SHSTK_SLOT_CANARY ? (struct short_text){"canary"}
                                     : (struct short_text){"return address"};
  snprintf(phrase.text, sizeof phrase.text, "saved %s", arch->frame_pointer_name);
  return phrase;
}

const struct wording words_walks[] = {
    [SHSTK_WALK_FRAME_POINTERS] = {"frame_pointers", "frame-pointer walk"},
    [SHSTK_WALK_UNWIND_RULES] = {"unwind_rules", "unwind-rule walk"},
};

static const struct wording departures[] = {
    [SHSTK_DEPARTS_NO_FRAME_POINTER] = {"no-frame-pointer", "keeps no frame pointer"},
    [SHSTK_DEPARTS_LEAF] = {"leaf", "is a leaf, and sets up no frame"},
    [SHSTK_DEPARTS_PROLOGUE] = {"prologue", "is in its prologue or epilogue, with no frame set up"},
    [SHSTK_DEPARTS_SIGNAL] = {"signal", "is a signal frame, which hides the interrupted function"},
    [SHSTK_DEPARTS_NO_RULES] = {"no-unwind-rules", "has no unwind rules"},
    [SHSTK_DEPARTS_WRONG_RULES] = {"wrong-unwind-rules", "has wrong unwind rules"},
    [SHSTK_DEPARTS_OVERWRITTEN] = {"overwritten", "had its slot overwritten"},
    [SHSTK_DEPARTS_UNREADABLE] = {"unreadable", "has a frame that cannot be found or read"},
};

const char *words_departure_key(const struct arch *arch, enum shstk_departure departure) {
  return departures[departure].key ?: arch->frame_pointer_reused_key;
}

struct short_text words_departure(const struct arch *arch, enum shstk_departure departure) {
  struct short_text phrase;
  if (departure == SHSTK_DEPARTS_FRAME_POINTER_REUSED)
    snprintf(phrase.text, sizeof phrase.text, "uses %s as a register", arch->frame_pointer_name);
  else
    snprintf(phrase.text, sizeof phrase.text, "%s", departures[departure].phrase);
  return phrase;
}

static struct short_text name_or_number(const char *name, const char *prefix, int number) {
  struct short_text words;
  if (name)
    snprintf(words.text, sizeof words.text, "%s", name);
  else
    snprintf(words.text, sizeof words.text, "%s%d", prefix, number);
  return words;
}

struct short_text words_address(uint64_t address) {
  struct short_text digits;
  snprintf(digits.text, sizeof digits.text, "0x%016" PRIx64, address);
  return digits;
}

struct short_text words_signal(int number) {
  return name_or_number(signal_name(number), "SIG", number);
}

struct short_text words_signal_code(const struct crash_signal *signal) {
  return name_or_number(signal_code_name(signal->number, signal->code), "", signal->code);
}

struct short_text words_as_text(uint64_t word) {
  enum {
    LEAST_LENGTH = 4
  };
  struct short_text bytes = {""};
  memcpy(bytes.text, &word, sizeof word);
  size_t length = 0;
  while (bytes.text[length] >= ' ' && bytes.text[length] <= '~')
    length++;
  // An address must not pass for text, though its six low bytes are quite often printable.
  bool could_be_address = length == 6 && (bytes.text[5] == 'U' || bytes.text[5] == 'V');
  if (bytes.text[length] || length < LEAST_LENGTH || could_be_address)
    return (struct short_text){""};
  return bytes;
}

#include "coredump/report/words.h"

#define SEGV_CPERR 10

#include "symbolize/base/array.h"

#include <signal.h>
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
};

const char *const words_verdicts[] = {
    [SHSTK_VERDICT_UNKNOWN] = "unknown",
    [SHSTK_VERDICT_INTACT] = "intact",
    [SHSTK_VERDICT_DAMAGED] = "damaged",
};

const char *const words_causes[] = {
    [SHSTK_REFUSAL_OVERWRITTEN] = "overwritten",
    [SHSTK_REFUSAL_STACK_POINTER] = "stack-pointer",
    [SHSTK_REFUSAL_JUMP] = "jump",
    [SHSTK_REFUSAL_STACK_SWITCH] = "stack-switch",
};

const struct wording words_slot_kinds[] = {
    [SHSTK_SLOT_RETURN_ADDRESS] = {"return-address", "return address"},
    [SHSTK_SLOT_FRAME_POINTER] = {"frame-pointer", "saved RBP"},
    [SHSTK_SLOT_CANARY] = {"canary", "canary"},
};

const struct wording words_walks[] = {
    [SHSTK_WALK_FRAME_POINTERS] = {"frame_pointers", "frame-pointer walk"},
    [SHSTK_WALK_UNWIND_RULES] = {"unwind_rules", "unwind-rule walk"},
};

const struct wording words_departures[] = {
    [SHSTK_DEPARTS_NO_FRAME_POINTER] = {"no-frame-pointer", "keeps no frame pointer"},
    [SHSTK_DEPARTS_FRAME_POINTER_REUSED] = {"rbp-as-register", "uses RBP as a register"},
    [SHSTK_DEPARTS_LEAF] = {"leaf", "is a leaf, and sets up no frame"},
    [SHSTK_DEPARTS_PROLOGUE] = {"prologue", "is in its prologue or epilogue, with no frame set up"},
    [SHSTK_DEPARTS_SIGNAL] = {"signal", "is a signal frame, which hides the interrupted function"},
    [SHSTK_DEPARTS_NO_RULES] = {"no-unwind-rules", "has no unwind rules"},
    [SHSTK_DEPARTS_WRONG_RULES] = {"wrong-unwind-rules", "has wrong unwind rules"},
    [SHSTK_DEPARTS_OVERWRITTEN] = {"overwritten", "had its slot overwritten"},
    [SHSTK_DEPARTS_UNREADABLE] = {"unreadable", "has a frame that cannot be found or read"},
};

struct short_text words_signal(int number) {
  struct short_text name;
  const char *abbreviation = sigabbrev_np(number);
  if (abbreviation)
    snprintf(name.text, sizeof name.text, "SIG%s", abbreviation);
  else
    snprintf(name.text, sizeof name.text, "SIG%d", number);
  return name;
}

#define CODE(signal, code)                                                                         \
  { signal, code, #code }

static const struct {
  int signal; // 0 for any
  int code;
  const char *name;
} codes[] = {
    CODE(0, SI_USER),
    CODE(0, SI_KERNEL),
    CODE(0, SI_QUEUE),
    CODE(0, SI_TIMER),
    CODE(0, SI_TKILL),
    CODE(SIGSEGV, SEGV_MAPERR),
    CODE(SIGSEGV, SEGV_ACCERR),
    CODE(SIGSEGV, SEGV_BNDERR),
    CODE(SIGSEGV, SEGV_PKUERR),
    {SIGSEGV, SEGV_CPERR, "SEGV_CPERR"},
    CODE(SIGBUS, BUS_ADRALN),
    CODE(SIGBUS, BUS_ADRERR),
    CODE(SIGBUS, BUS_OBJERR),
    CODE(SIGBUS, BUS_MCEERR_AR),
    CODE(SIGBUS, BUS_MCEERR_AO),
    CODE(SIGILL, ILL_ILLOPC),
    CODE(SIGILL, ILL_ILLOPN),
    CODE(SIGILL, ILL_PRVOPC),
    CODE(SIGFPE, FPE_INTDIV),
    CODE(SIGFPE, FPE_INTOVF),
    CODE(SIGFPE, FPE_FLTDIV),
    CODE(SIGFPE, FPE_FLTOVF),
    CODE(SIGFPE, FPE_FLTUND),
    CODE(SIGFPE, FPE_FLTRES),
    CODE(SIGFPE, FPE_FLTINV),
    CODE(SIGTRAP, TRAP_BRKPT),
    CODE(SIGTRAP, TRAP_TRACE),
};

struct short_text words_signal_code(const struct crash_signal *signal) {
  struct short_text name;
  snprintf(name.text, sizeof name.text, "%d", signal->code);
  for (size_t i = 0; i < ARRAY_LENGTH(codes); i++)
    if (codes[i].code == signal->code && (!codes[i].signal || codes[i].signal == signal->number))
      snprintf(name.text, sizeof name.text, "%s", codes[i].name);
  return name;
}

bool signal_has_address(const struct crash_signal *signal) {
  bool is_fault = signal->has_code && signal->code > 0 && signal->code != SI_KERNEL;
  return is_fault &&
         (signal->number == SIGBUS || (signal->number == SIGSEGV && signal->code != SEGV_CPERR));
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
  // An address has six bytes and two zeros, and quite often all six are printable.
  bool could_be_address = length == 6 && (bytes.text[5] == 'U' || bytes.text[5] == 'V');
  if (bytes.text[length] || length < LEAST_LENGTH || could_be_address)
    return (struct short_text){""};
  return bytes;
}

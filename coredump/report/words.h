// The names of things, for both forms of report.
#ifndef COREDUMP_REPORT_WORDS_H
#define COREDUMP_REPORT_WORDS_H

#include "coredump/source/trace.h"

struct short_text {
  char text[32];
};

struct short_text words_signal(int number);
// Such as SEGV_MAPERR, or else its number.
struct short_text words_signal_code(const struct crash_signal *signal);
bool signal_has_address(const struct crash_signal *signal);

// The word's bytes where they read as text, else "".
struct short_text words_as_text(uint64_t word);

struct wording {
  const char *key;    // in JSON
  const char *phrase; // in text
};

extern const char *const words_shadow_kinds[];
extern const char *const words_sources[];
extern const char *const words_verdicts[];
extern const char *const words_causes[];
extern const struct wording words_slot_kinds[];
extern const struct wording words_walks[];
extern const struct wording words_departures[];

#endif

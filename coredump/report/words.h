// The names of things, for both forms of report.
#ifndef COREDUMP_REPORT_WORDS_H
#define COREDUMP_REPORT_WORDS_H

#include "coredump/walk/trace.h"

struct short_text {
  char text[64];
};

struct short_text words_address(uint64_t address);
struct short_text words_signal(int number);
// Such as SEGV_MAPERR, or else its number.
struct short_text words_signal_code(const struct crash_signal *signal);

// The word's bytes where they read as text, else "".
struct short_text words_as_text(uint64_t word);

struct wording {
  const char *key;    // in JSON
  const char *phrase; // in text
};

// By the header's enums, as JSON has them.
extern const char *const words_accesses[];
extern const char *const words_crash_kinds[];
extern const char *const words_reasons[];
extern const char *const words_refusals[];
extern const char *const words_shadow_kinds[];
extern const char *const words_slot_kinds[];
extern const char *const words_sources[];
extern const char *const words_verdicts[];

extern const struct wording words_walks[];
extern const struct wording words_scan_outcomes[];

// Why recovery took or rejected a word, with the arithmetic.
struct scan_text {
  char text[256];
};
struct scan_text words_scan_finding(const struct scan_finding *finding);

// For JSON, and then as a phrase that follows the culprit's name.
const char *words_departure_key(const struct arch *arch, enum shstk_departure departure);
struct short_text words_departure(const struct arch *arch, enum shstk_departure departure);

// A slot's name in text.
struct short_text words_slot(const struct arch *arch, enum shstk_slot_kind kind);

#endif

// What is said of a finished analysis: its text report, its signature, and excerpts of memory.
#ifndef COREDUMP_REPORT_REPORT_H
#define COREDUMP_REPORT_REPORT_H

#include "coredump/report/analysis.h"

#include <stdio.h>

// `signature` may be NULL. Errors of writing are left in the stream, for the caller to find.
void report_text(FILE *out, struct analysis *analysis, const char *signature,
                 const struct shstk_report_options *options);

// Writes the crash's cause in one sentence. The analysis must have found one.
void report_cause_summary(FILE *out, struct analysis *analysis);

// Where in the first trace a signature's functions come from.
struct signature_basis {
  bool is_smash;
  size_t frame;         // from which they are sought outwards
  const char *function; // or NULL: the one that held a smashed buffer, if it has left no frame

  // The frame of the first that it names, and which of the calls there that is, from the innermost.
  size_t named_frame, named_call;
};

// The signature comes from malloc. It is NULL if the thread that crashed was left out.
bool signature_find(const struct analysis *analysis, char **signature,
                    struct signature_basis *basis, struct error *error);

// The report in the form of AddressSanitizer's. `signature` may be NULL.
void report_sanitizer(FILE *out, struct analysis *analysis, const char *signature,
                      const struct signature_basis *basis,
                      const struct shstk_report_options *options);

enum {
  MAX_EXCERPT_BYTES = 256
};

struct excerpt {
  uint8_t bytes[MAX_EXCERPT_BYTES];
  size_t count;
};

// Reads the start of a range. The excerpt ends before the first byte that cannot be read.
struct excerpt excerpt_read(struct target *target, struct range range);

#endif

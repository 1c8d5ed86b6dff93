// Reports that were saved from shstk-bt --json: read, given their missing names, and written again.
#ifndef SYMBOLIZE_CLI_SAVED_REPORT_H
#define SYMBOLIZE_CLI_SAVED_REPORT_H

#include "symbolize/cli/resolver.h"
#include "symbolize/cli/scan.h"
#include "symbolize/signature.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

// How every report starts, white space aside.
#define REPORT_START "{\"schema\":1,\"executable\":"

// The text holds one report or more. Fields that are not known here are kept. On failure, the
// reports before the faulty one have been written.
bool saved_reports_fill_in(struct resolver *resolver, struct text text, struct ignore_list ignored,
                           FILE *out, struct error *error);

// Adds functions and lines. Inlined calls become frames, and the fields that count frames follow.
// Whatever is not shaped as the schema says is left as it is. False if memory runs out.
bool report_add_names(struct resolver *resolver, json_t *report);

// NULL where the field is absent, or no string.
static inline const char *report_text_field(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static inline bool report_flag(const json_t *object, const char *key) {
  return json_is_true(json_object_get(object, key));
}

// Makes the signature what shstk-bt gives with debug files, if all its functions have names now.
// The patterns are added to those that the report was made with. False if memory runs out.
bool report_renew_signature(json_t *report, struct ignore_list ignored);

#endif

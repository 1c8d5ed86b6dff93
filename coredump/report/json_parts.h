// The parts of a JSON report that have files of their own, and what they share.
#ifndef COREDUMP_REPORT_JSON_PARTS_H
#define COREDUMP_REPORT_JSON_PARTS_H

#include "coredump/report/json_writer.h"
#include "coredump/report/report.h"

// The fields from "module" to "line".
void json_location(struct json *json, const struct site *site, const struct sym_location *location);

// An address, with the function that owns the frame there; or null.
void json_site(struct json *json, const char *key, struct site *site);

void json_cause(struct json *json, struct analysis *analysis);

#endif

// Reports that were saved from shstk-bt --json: read, given their missing names, and written again.
#ifndef SYMBOLIZE_CLI_SAVED_REPORT_H
#define SYMBOLIZE_CLI_SAVED_REPORT_H

#include "symbolize/cli/resolver.h"
#include "symbolize/cli/scan.h"

#include <stdio.h>

// How every report starts, white space aside.
#define REPORT_START "{\"schema\":1,\"executable\":"

// The text holds one report or more. Fields that are not known here are kept. On failure, the
// reports before the faulty one have been written.
bool saved_reports_fill_in(struct resolver *resolver, struct text text, FILE *out,
                           struct error *error);

#endif

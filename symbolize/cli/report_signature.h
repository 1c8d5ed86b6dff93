// The signature of a saved report that has been given names.
#ifndef SYMBOLIZE_CLI_REPORT_SIGNATURE_H
#define SYMBOLIZE_CLI_REPORT_SIGNATURE_H

#include <jansson.h>
#include <stdbool.h>

// Makes it what shstk-bt gives with debug files, if all its functions have names now. False if
// memory runs out.
bool report_renew_signature(json_t *report);

#endif

// Choosing what goes into a crash's signature.
#ifndef COREDUMP_REPORT_SIGNATURE_H
#define COREDUMP_REPORT_SIGNATURE_H

#include "coredump/report/analysis.h"

// For a finished analysis, from malloc. It is NULL if the thread that crashed was left out.
bool signature_find(const struct analysis *analysis, char **signature, struct error *error);

#endif

// The JSON report. It is made from the header's results, so that those hold all that it does.
#ifndef COREDUMP_LIBRARY_JSON_H
#define COREDUMP_LIBRARY_JSON_H

#include "coredump/include/shstk/trace.h"

void json_write_snapshot(FILE *out, const struct shstk_snapshot *snapshot,
                         const struct shstk_report_options *options);

#endif

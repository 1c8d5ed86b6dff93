// Runs the stages over one target, in order: shadow entries, frames, the check, the conclusions.
#ifndef COREDUMP_LIBRARY_DRIVER_H
#define COREDUMP_LIBRARY_DRIVER_H

#include "coredump/report/analysis.h"

// With an empty target. The symbolizer and the warnings must outlive it.
struct analysis *analysis_open(struct analysis_options options, struct symbolizer *symbolizer,
                               struct warnings *warnings, struct error *error);
void analysis_close(struct analysis *analysis);

// Frees the traces, so that the stages can be run again. What is known of the code stays.
void analysis_restart(struct analysis *analysis);

// Copies the shadow stacks. It looks nothing up, so a live process can be held meanwhile.
bool analysis_collect(struct analysis *analysis, struct error *error);

// Makes the frames and checks them.
bool analysis_finish(struct analysis *analysis, struct error *error);

#endif

// Which local a buffer overflow started in. One is named alone only if the evidence fits no other.
#ifndef COREDUMP_BLAME_SUSPECT_H
#define COREDUMP_BLAME_SUSPECT_H

#include "coredump/blame/evidence.h"

// Reads the frame's locals into `damaged`, whose owner frees them, and sets the trace's suspects.
void suspect_find(struct damaged_frame *damaged, struct trace *trace);

#endif

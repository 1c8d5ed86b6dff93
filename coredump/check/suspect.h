// Which local overflowed. One is named alone only if the evidence fits no other.
#ifndef COREDUMP_CHECK_SUSPECT_H
#define COREDUMP_CHECK_SUSPECT_H

#include "coredump/check/evidence.h"

// Reads the frame's locals into the scene, whose owner frees them, and sets the trace's suspects.
void suspect_find(struct scene *scene, struct trace *trace);

#endif

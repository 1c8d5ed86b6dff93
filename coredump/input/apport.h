// Ubuntu's .crash files: lines of "Key: value", of which CoreDump holds a compressed core.
#ifndef COREDUMP_INPUT_APPORT_H
#define COREDUMP_INPUT_APPORT_H

#include "coredump/input/stream.h"

// Where the stream is such a report, returns a stream of its CoreDump field. Otherwise returns
// NULL, having consumed nothing.
struct stream *apport_open(struct stream *below);

#endif

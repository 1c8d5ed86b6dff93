// The streams that unwrap a core: decompressors, and the reader of apport reports.
#ifndef COREDUMP_INPUT_DECODERS_H
#define COREDUMP_INPUT_DECODERS_H

#include "coredump/input/stream.h"

// Where the stream starts as zstd, lz4, xz, gzip or zlib data does, puts a decoder on top of it and
// returns that. Otherwise returns NULL, having consumed nothing but skippable frames.
struct stream *codec_open(struct stream *below);

// An apport report (Ubuntu's .crash file) has lines of "Key: value". Where the stream is one, this
// returns a stream of its CoreDump field. Otherwise it returns NULL, having consumed nothing.
struct stream *apport_open(struct stream *below);

#endif

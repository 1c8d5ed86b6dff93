// Decompressors, as streams.
#ifndef COREDUMP_INPUT_CODECS_H
#define COREDUMP_INPUT_CODECS_H

#include "coredump/input/stream.h"

// Where the stream starts as zstd, lz4, xz, gzip or zlib data does, puts a decoder on top of it and
// returns that. Otherwise returns NULL, having consumed nothing but skippable frames.
struct stream *codec_open(struct stream *below);

#endif

#include "coredump/input/stream.h"

#include "common/array.h"

#define ZLIB_CONST
#include <lz4frame.h>
#include <lzma.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
  MAX_WINDOW_LOG = 28
};

enum outcome {
  INSIDE_FRAME,
  FRAME_ENDED,
  DATA_CORRUPT,
  WINDOW_TOO_LARGE,
};

// On return, the sizes are what was used of each buffer.
struct buffers {
  const uint8_t *in;
  size_t in_size;
  uint8_t *out;
  size_t out_size;
};

union context {
  ZSTD_DCtx *zstd;
  LZ4F_dctx *lz4;
  lzma_stream xz;
  z_stream zlib;
};

struct codec {
  const char *name;
  const char *magic;
  bool (*start)(union context *context);
  enum outcome (*step)(union context *context, struct buffers *buffers);
  void (*finish)(union context *context);
};

static bool zstd_start(union context *context) {
  context->zstd = ZSTD_createDCtx();
  return context->zstd &&
         !ZSTD_isError(ZSTD_DCtx_setParameter(context->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG));
}

static enum outcome zstd_step(union context *context, struct buffers *buffers) {
  ZSTD_inBuffer in = {buffers->in, buffers->in_size, 0};
  ZSTD_outBuffer out = {buffers->out, buffers->out_size, 0};
  size_t result = ZSTD_decompressStream(context->zstd, &out, &in);
  buffers->in_size = in.pos;
  buffers->out_size = out.pos;
  if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
    return WINDOW_TOO_LARGE;
  return ZSTD_isError(result) ? DATA_CORRUPT : result ? INSIDE_FRAME : FRAME_ENDED;
}

static void zstd_finish(union context *context) {
  ZSTD_freeDCtx(context->zstd);
}

static bool lz4_start(union context *context) {
  return !LZ4F_isError(LZ4F_createDecompressionContext(&context->lz4, LZ4F_VERSION));
}

static enum outcome lz4_step(union context *context, struct buffers *buffers) {
  size_t result = LZ4F_decompress(context->lz4, buffers->out, &buffers->out_size, buffers->in,
                                  &buffers->in_size, NULL);
  return LZ4F_isError(result) ? DATA_CORRUPT : result ? INSIDE_FRAME : FRAME_ENDED;
}

static void lz4_finish(union context *context) {
  LZ4F_freeDecompressionContext(context->lz4);
}

static bool xz_start(union context *context) {
  uint64_t memory_limit = (1 << MAX_WINDOW_LOG) + (1 << 20);
  return lzma_stream_decoder(&context->xz, memory_limit, 0) == LZMA_OK;
}

static enum outcome xz_step(union context *context, struct buffers *buffers) {
  lzma_stream *xz = &context->xz;
  xz->next_in = buffers->in;
  xz->avail_in = buffers->in_size;
  xz->next_out = buffers->out;
  xz->avail_out = buffers->out_size;
  lzma_ret result = lzma_code(xz, LZMA_RUN);
  buffers->in_size -= xz->avail_in;
  buffers->out_size -= xz->avail_out;
  if (result == LZMA_STREAM_END && xz_start(context))
    return FRAME_ENDED;
  if (result == LZMA_MEMLIMIT_ERROR)
    return WINDOW_TOO_LARGE;
  return result == LZMA_OK || result == LZMA_BUF_ERROR ? INSIDE_FRAME : DATA_CORRUPT;
}

static void xz_finish(union context *context) {
  lzma_end(&context->xz);
}

static bool zlib_start(union context *context) {
  const int either_header = 32;
  return inflateInit2(&context->zlib, MAX_WBITS + either_header) == Z_OK;
}

static enum outcome zlib_step(union context *context, struct buffers *buffers) {
  z_stream *zlib = &context->zlib;
  zlib->next_in = buffers->in;
  zlib->avail_in = (uInt)buffers->in_size;
  zlib->next_out = buffers->out;
  zlib->avail_out = (uInt)buffers->out_size;
  int result = inflate(zlib, Z_NO_FLUSH);
  buffers->in_size -= zlib->avail_in;
  buffers->out_size -= zlib->avail_out;
  if (result == Z_STREAM_END && inflateReset(zlib) == Z_OK)
    return FRAME_ENDED;
  return result == Z_OK || result == Z_BUF_ERROR ? INSIDE_FRAME : DATA_CORRUPT;
}

static void zlib_finish(union context *context) {
  inflateEnd(&context->zlib);
}

static const struct codec codecs[] = {
    {"zstd", "\x28\xb5\x2f\xfd", zstd_start, zstd_step, zstd_finish},
    {"lz4", "\x04\x22\x4d\x18", lz4_start, lz4_step, lz4_finish},
    {"xz", "\xfd\x37\x7a\x58\x5a", xz_start, xz_step, xz_finish},
    {"gzip", "\x1f\x8b", zlib_start, zlib_step, zlib_finish},
    {"zlib", "\x78\x9c", zlib_start, zlib_step, zlib_finish}, // in old apport reports
};

struct decoder {
  const struct codec *codec;
  union context context;
  enum outcome outcome;
};

// xz and gzip allow zeros between frames, and no frame starts with one.
static void skip_padding(struct stream *stream) {
  const uint8_t *bytes;
  while (stream_peek(stream, 1, &bytes) && bytes[0] == 0)
    stream_consume(stream, 1);
}

static size_t decoder_produce(struct stream *stream, uint8_t *out, size_t size) {
  struct decoder *decoder = stream->state;
  const char *name = decoder->codec->name;
  while (decoder->outcome == INSIDE_FRAME || decoder->outcome == FRAME_ENDED) {
    bool between_frames = decoder->outcome == FRAME_ENDED;
    if (between_frames)
      skip_padding(stream->below);
    struct buffers buffers = {.out = out, .out_size = size};
    buffers.in_size = stream_peek(stream->below, 1, &buffers.in);
    if (between_frames && !buffers.in_size)
      return 0;
    decoder->outcome = decoder->codec->step(&decoder->context, &buffers);
    stream_consume(stream->below, buffers.in_size);
    if (buffers.out_size)
      return buffers.out_size;
    if (decoder->outcome == INSIDE_FRAME && !buffers.in_size)
      return stream_fail(stream, ERROR_TRUNCATED, "its %s data is truncated", name);
  }
  if (decoder->outcome == DATA_CORRUPT)
    return stream_fail(stream, ERROR_CORRUPT, "its %s data is corrupt; get a fresh copy", name);
  return stream_fail(stream, ERROR_UNSUPPORTED,
                     "its %s window is over the limit of %d MiB; decompress it with %s first", name,
                     1 << (MAX_WINDOW_LOG - 20), name);
}

static void decoder_release(struct stream *stream) {
  struct decoder *decoder = stream->state;
  decoder->codec->finish(&decoder->context);
}

// Skippable frames are the same in zstd and lz4, so they do not tell which of the two follows.
static void skip_skippable_frames(struct stream *stream) {
  const uint8_t *bytes;
  uint32_t header[2]; // magic, size
  while (stream_peek(stream, sizeof header, &bytes) >= sizeof header) {
    memcpy(header, bytes, sizeof header);
    if ((header[0] & ZSTD_MAGIC_SKIPPABLE_MASK) != ZSTD_MAGIC_SKIPPABLE_START)
      return;
    stream_read(stream, NULL, sizeof header + header[1]);
  }
}

struct stream *codec_open(struct stream *below) {
  skip_skippable_frames(below);
  for (const struct codec *codec = codecs; codec < codecs + ARRAY_LENGTH(codecs); codec++) {
    const uint8_t *bytes;
    // Input that ends inside the magic is taken too, so that it is called truncated.
    size_t length = strlen(codec->magic), available = stream_peek(below, length, &bytes);
    if (!available || memcmp(bytes, codec->magic, MIN(length, available)) != 0)
      continue;
    struct stream *stream = stream_open(below, sizeof(struct decoder), below->failure);
    if (!stream)
      return NULL;
    struct decoder *decoder = stream->state;
    decoder->codec = codec;
    stream->produce = decoder_produce;
    stream->release = decoder_release;
    if (!codec->start(&decoder->context))
      stream->ended = !error_no_memory(stream->failure);
    return stream;
  }
  return NULL;
}

#include "symbolize/elf/compression.h"

#include <libdeflate.h>
#include <lzma.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

enum {
  MAX_RATIO = 32768, // the most that either codec can achieve
  MIN_BYTES_FOR_THREAD = 256 * 1024,
  MAX_MINI_DEBUG_SIZE = 1024 * 1024 * 1024,
  MAX_XZ_MEMORY = 256 * 1024 * 1024,
};

// Consumes the header of an SHF_COMPRESSED section, and returns the unpacked size.
static uint64_t read_elf_header(struct packed_section *packed, const struct binary *binary) {
  size_t word = binary->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
  uint32_t type = (uint32_t)span_integer(&packed->stream, word);
  uint64_t size = span_integer(&packed->stream, word);
  span_take(&packed->stream, word); // the alignment
  if (type == ELFCOMPRESS_ZLIB || type == ELFCOMPRESS_ZSTD)
    packed->codec = type == ELFCOMPRESS_ZLIB ? CODEC_ZLIB : CODEC_ZSTD;
  return size;
}

// The same for a .zdebug section: "ZLIB" and a big-endian size.
static uint64_t read_gnu_header(struct packed_section *packed) {
  struct span magic = span_take(&packed->stream, 4);
  if (magic.size && memcmp(magic.bytes, "ZLIB", 4) == 0)
    packed->codec = CODEC_ZLIB;
  return __builtin_bswap64(span_integer(&packed->stream, 8));
}

void packed_section_open(struct packed_section *packed, const struct binary *binary,
                         const struct binary_section *section) {
  bool gnu_style = strncmp(section->name, ".zdebug", strlen(".zdebug")) == 0;
  if (!gnu_style && !(section->header.sh_flags & SHF_COMPRESSED)) {
    *packed = (struct packed_section){.contents = section->contents,
                                      .corrupt = section->contents.overrun};
    return;
  }
  *packed = (struct packed_section){.stream = section->contents};
  uint64_t size = gnu_style ? read_gnu_header(packed) : read_elf_header(packed, binary);
  void *room = MAP_FAILED;
  if (packed->codec != CODEC_NONE && size / MAX_RATIO < packed->stream.size)
    room = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) {
    *packed = (struct packed_section){.corrupt = true};
    return;
  }
  packed->contents = (struct span){.bytes = room, .size = size};
}

void packed_section_close(struct packed_section *packed) {
  if (packed->codec != CODEC_NONE)
    munmap((void *)packed->contents.bytes, packed->contents.size);
  *packed = (struct packed_section){0};
}

static bool unpack_zlib(struct span stream, void *out, size_t size) {
  struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
  if (!decompressor)
    return false;
  enum libdeflate_result result =
      libdeflate_zlib_decompress(decompressor, stream.bytes, stream.size, out, size, NULL);
  libdeflate_free_decompressor(decompressor);
  return result == LIBDEFLATE_SUCCESS;
}

static void unpack(struct packed_section *packed) {
  struct span stream = packed->stream;
  void *out = (void *)packed->contents.bytes;
  size_t size = packed->contents.size;
  if (!stream.size)
    return;
  packed->stream = (struct span){0};
  madvise(out, size, MADV_HUGEPAGE); // spares thousands of page faults
  packed->corrupt = packed->codec == CODEC_ZLIB
                        ? !unpack_zlib(stream, out, size)
                        : ZSTD_decompress(out, size, stream.bytes, stream.size) != size;
  if (packed->corrupt)
    madvise(out, size, MADV_DONTNEED); // back to zeros: libdw may hold the address already
}

struct unpack_queue {
  struct packed_section *sections;
  size_t count;
  atomic_size_t next;
};

static void *drain_queue(void *argument) {
  struct unpack_queue *queue = argument;
  for (size_t i; (i = atomic_fetch_add(&queue->next, 1)) < queue->count;)
    unpack(&queue->sections[i]);
  return NULL;
}

// The thread blocks every signal, for those belong to the program that we are loaded into.
static bool start_thread(pthread_t *thread, struct unpack_queue *queue) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool started = pthread_create(thread, NULL, drain_queue, queue) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return started;
}

bool packed_sections_unpack(struct packed_section *sections, size_t count) {
  size_t total = 0, largest = 0;
  for (size_t i = 0; i < count; i++) {
    size_t size = sections[i].stream.size ? sections[i].contents.size : 0;
    total += size;
    largest = size > largest ? size : largest;
  }
  struct unpack_queue queue = {.sections = sections, .count = count};
  pthread_t thread;
  bool threaded = total - largest >= MIN_BYTES_FOR_THREAD && start_thread(&thread, &queue);
  drain_queue(&queue);
  if (threaded)
    pthread_join(thread, NULL);
  for (size_t i = 0; i < count; i++)
    if (sections[i].corrupt)
      return false;
  return true;
}

// The result comes from malloc, and is NULL on failure.
static void *unpack_xz(struct span packed, size_t *size) {
  lzma_stream stream = LZMA_STREAM_INIT;
  lzma_ret status = lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0);
  stream.next_in = packed.bytes;
  stream.avail_in = packed.size;
  unsigned char *out = NULL;
  for (size_t room = 65536; status == LZMA_OK && room <= MAX_MINI_DEBUG_SIZE; room *= 2) {
    unsigned char *grown = realloc(out, room);
    if (!grown)
      break;
    out = grown;
    stream.next_out = out + stream.total_out;
    stream.avail_out = room - stream.total_out;
    status = lzma_code(&stream, LZMA_FINISH);
  }
  *size = stream.total_out;
  lzma_end(&stream);
  if (status == LZMA_STREAM_END)
    return out;
  free(out);
  return NULL;
}

struct binary *binary_open_mini_debug(const struct binary *binary, struct span packed,
                                      struct error *error) {
  size_t size = 0;
  void *contents = unpack_xz(packed, &size);
  if (contents)
    return binary_open_image(binary->path, contents, size, error);
  error_record(error, ERROR_CORRUPT, "is corrupt");
  return NULL;
}

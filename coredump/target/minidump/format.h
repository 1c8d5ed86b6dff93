// The parts of the minidump format that Linux's writers use. Microsoft defined it, and Breakpad and
// Crashpad added streams. All of it is little-endian, and nothing in it need be aligned.
#ifndef COREDUMP_TARGET_MINIDUMP_FORMAT_H
#define COREDUMP_TARGET_MINIDUMP_FORMAT_H

#include <stdint.h>

#define MINIDUMP_MAGIC "MDMP"

enum {
  MINIDUMP_VERSION = 0xa793
};

enum stream_type {
  STREAM_UNUSED = 0,
  STREAM_THREADS = 3,
  STREAM_MODULES = 4,
  STREAM_MEMORY = 5,
  STREAM_EXCEPTION = 6,
  STREAM_SYSTEM = 7,
  STREAM_MEMORY64 = 9,
  STREAM_PROCESS = 15,
  STREAM_THREAD_NAMES = 24,
  STREAM_CRASHPAD = 0x43500001,
  STREAM_STATUS = 0x47670004,  // /proc/PID/status
  STREAM_COMMAND = 0x47670006, // /proc/PID/cmdline
  STREAM_AUXV = 0x47670008,    // /proc/PID/auxv
  STREAM_MAPS = 0x47670009,    // /proc/PID/maps
  STREAM_LINK_MAP = 0x4767000a,
  STREAM_REPAIRS = 0x52504152, // ours: the text that lists a copy's repairs
};

#define PACKED __attribute__((packed))

struct md_location {
  uint32_t size, offset;
};

struct PACKED md_header {
  char magic[4];
  uint16_t version, writer_version;
  uint32_t stream_count, directory, checksum, time;
  uint64_t flags;
};

struct md_stream {
  uint32_t type;
  struct md_location location;
};

struct md_system {
  uint16_t processor, level, revision, processor_count_and_product;
  uint32_t version[3], system;
};

struct md_memory {
  uint64_t address;
  struct md_location location;
};

// The bytes of these ranges follow each other in the file.
struct md_memory64_header {
  uint64_t count, offset;
};

struct md_memory64 {
  uint64_t address, size;
};

struct md_thread {
  int32_t tid;
  uint32_t suspend_count, priority_class, priority;
  uint64_t thread_pointer; // only Crashpad fills it in
  struct md_memory stack;
  struct md_location context;
};

struct PACKED md_thread_name {
  int32_t tid;
  uint64_t name;
};

struct md_exception {
  int32_t tid, padding, signal, code;
  uint64_t nested, address;
  uint64_t parameter_count, parameters[15];
  struct md_location context;
};

struct PACKED md_module {
  uint64_t address;
  uint32_t size, checksum, time, name, version[13];
  struct md_location identity, other_identity;
  uint64_t reserved[2];
};

struct md_process {
  uint32_t size, flags;
  int32_t pid; // if the lowest flag is set
};

struct md_link_map {
  uint32_t version, entries, count;
};

struct md_link_entry {
  uint64_t bias;
  uint32_t name, padding;
  uint64_t dynamic;
};

#endif

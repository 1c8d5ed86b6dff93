/* The layout of the block that shstk_crash_record gives.
 *
 * This is a stored format: minidumps hold it, as a range of memory or as a stream of any type.
 * Within a version, fields keep their place and meaning, and new ones take reserved space, which is
 * zero. It is little-endian. It lies in writable memory and arrives from other people's machines,
 * so check every size and count. The end of this file has the rules for reading it. */
#ifndef SHSTK_CRASH_RECORD_H
#define SHSTK_CRASH_RECORD_H

#include "registry.h"

#define SHSTK_CRASH_RECORD_VERSION 1
#define SHSTK_CRASH_RECORD_MAGIC "SHSTKCRS"

/* Parts follow this header, up to one whose `size` is 0, or to the end of header.size. */
struct shstk_record_header {
  struct shstk_header header;
  uint32_t threads_left_out; /* by the last signal that recorded bystanders */
  uint32_t reserved[7];
};

enum shstk_part_role {
  SHSTK_PART_EMPTY = 0,     /* or half written */
  SHSTK_PART_SIGNALLED = 1, /* the thread recorded itself, just before a handler ran */
  SHSTK_PART_BYSTANDER = 2, /* another thread recorded it, while it was not running */
};

enum shstk_part_flag {
  SHSTK_PART_TRUNCATED = 1,  /* some entries did not fit */
  SHSTK_PART_FULL = 2,       /* the software stack had no room, so newer calls are missing */
  SHSTK_PART_RESHUFFLED = 4, /* as SHSTK_SOFT_RESHUFFLED */
};

/* One thread. Its entries follow, newest first, and then its words. A hardware entry is a uint64_t
 * as the shadow stack has it, and a software one is a struct shstk_part_entry. */
struct shstk_part {
  uint32_t size;    /* from here to the next part, a multiple of 8 */
  uint32_t role;    /* enum shstk_part_role; written last */
  int32_t pid, tid; /* as the process sees them */
  uint32_t kind;    /* enum shstk_kind */
  uint32_t flags;   /* enum shstk_part_flag */
  uint32_t entry_count, word_count;
  uint64_t pointer; /* the address of the first hardware entry here, or of the software top */
  uint64_t end;     /* the address past the oldest hardware entry */
  struct shstk_switched_off switched_off;

  /* These are 0 for a bystander. */
  int32_t signal;
  uint32_t reserved;
  uint64_t pc, sp; /* where the signal struck */
  uint64_t thread_pointer;
  uint64_t refused_slot; /* where the exit hook last found a wrong return address, or 0 */
  uint64_t reserved_words[3];
};

/* In `slot`: the slot was not read, and `found` means nothing. */
#define SHSTK_PART_SLOT_UNREAD 1

struct shstk_part_entry {
  uint64_t return_address;
  uint64_t slot;  /* its address, which is 0 if the entry was being written */
  uint64_t found; /* what the slot held */
};

/* Eight bytes of the process's memory that a minidump may lack. */
struct shstk_part_word {
  uint64_t address, value;
};

/* Reading it
 *
 * Nothing is cleared when a program survives a signal, and threads run on until the reporter stops
 * them. So a part describes the moment of the dump only if it is a signalled one, and has the
 * signal, `pc` and `sp` of the thread that crashed. Its words are of no use otherwise.
 *
 * Any other part may be stale. Its software entries hold only if every slot still has what was
 * found there, and the thread has made no instrumented call since.
 *
 * A signalled thread's entries are its newest. A bystander's hardware pointer is unknown, so its
 * entries are the oldest, and dead ones may come before the live ones. */

#endif

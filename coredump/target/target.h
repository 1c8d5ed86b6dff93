// A stopped program: its threads, memory and mappings. A core, a minidump, a live process and GDB's
// inferior each fill one in. What comes after asks which it was only to know what may be missing.
#ifndef COREDUMP_TARGET_TARGET_H
#define COREDUMP_TARGET_TARGET_H

#include "common/error.h"
#include "common/range.h"
#include "coredump/target/reason.h"
#include "coredump/target/thread.h"
#include "symbolize/cfi/rules.h"
#include "symbolize/elf/build_id.h"

enum {
  CACHE_BLOCK_BYTES = SMALLEST_PAGE, // so that a block is mapped as a whole, or not at all

  CACHED_BLOCKS = 64,
  MAX_THREADS = 1 << 18,
};

// Breakpad and Crashpad can be told to put this in the place of each word on a stack that is
// neither small nor a pointer that they know.
#define SANITIZED_WORD UINT64_C(0x0defaced0defaced)

// One mapping of any kind. gcore leaves out those that it does not dump.
struct region {
  struct range range;
  bool writable, executable;
};

// One mapping of a file.
struct mapping {
  struct range range;
  uint64_t file_offset;
  char *path;
  char *local_path; // or NULL: where the same file is known to be on this machine
  uint64_t inode;   // 0 where unknown, as in a core
};

// A module as a minidump lists it.
struct listed_module {
  struct range range;
  char *path;               // or only its soname
  struct build_id build_id; // or a digest that stands for it
  size_t load_order;        // its place in the loader's list, from 1; 0 where unknown
  bool has_whole_size;      // else the range may end before the module does
};

// Bytes that a program had its crash reporter put in a minidump: a range of memory that is no
// thread's stack, or a stream of a type that the reader does not use. They need not be aligned, and
// they last as long as the target. All the blocks together are at most four times the dump's size.
struct extra_block {
  const uint8_t *bytes;
  size_t size;
  uint64_t address; // in the program; 0 for a stream
};

// What stopped the first thread.
struct crash_signal {
  int number; // 0 if nothing crashed
  bool has_code;
  int code;
  uint64_t address;
};

// From the auxiliary vector; 0 where unknown.
struct landmarks {
  uint64_t entry, program_headers, program_name, platform, vdso, main_stack;
  uint64_t program; // the start of the executable, by a minidump's list of modules
};

struct target_memory {
  // Returns how many bytes from the start are known. What is not known is never made up as zeros.
  size_t (*read)(void *context, uint64_t address, void *buffer, size_t size);
  void (*close)(void *context); // or NULL
  void *context;
  // The same for memory that a live process's snapshot left out, as it is by now; or NULL.
  size_t (*read_late)(void *context, uint64_t address, void *buffer, size_t size);
};

// The walks read one word at a time, and each miss is a system call or a call into GDB.
struct memory_cache {
  bool filled[CACHED_BLOCKS];
  uint64_t addresses[CACHED_BLOCKS];
  uint8_t blocks[CACHED_BLOCKS][CACHE_BLOCK_BYTES];
};

struct target {
  const struct arch *arch;
  uint64_t page_size;     // the architecture's usual one, until the target says
  struct thread *threads; // the one that crashed comes first
  size_t thread_count;
  uint64_t vector_words; // as in the thread whose stack is being walked
  struct region *regions;
  size_t region_count;
  struct mapping *mappings;
  size_t mapping_count;
  struct listed_module *listed; // by address
  size_t listed_count;
  struct extra_block *extra_blocks;
  size_t extra_block_count;
  struct crash_signal signal;
  struct landmarks landmarks;
  int32_t process_id;     // or 0 where unknown
  int32_t local_tid;      // under which /proc shows it, if it is a live process here; else 0
  uint32_t owner;         // its user ID; or 0
  bool is_sampled;        // it runs on, and so does any JIT compiler in it
  int64_t file_time;      // at which a core's file was last written; or 0
  int64_t time;           // at which it stopped, in seconds since 1970; or 0
  char command[81];       // the start of the command line
  const char *executable; // or NULL: a file that the user gave for the program
  bool truncated;
  bool is_minidump;  // so it may lack any memory, even the outer part of a stack
  bool lacks_layout; // the regions are only the dumped stacks, so any address may have been mapped
  bool repaired;     // it is a copy that --repair wrote
  enum reason_code doubt; // why no trace of this target can be called complete
  struct warnings *warnings;
  struct target_memory memory;
  struct memory_cache cache;
};

struct target *target_open(struct warnings *warnings, struct error *error);
void target_close(struct target *target);

// Call one of these before adding anything. `machine` is ELF's e_machine, or arch_host_machine().
bool target_set_machine(struct target *target, unsigned machine, struct error *error);
void target_set_arch(struct target *target, const struct arch *arch);

struct thread *target_add_thread(struct target *target, int32_t tid, struct error *error);
bool target_add_region(struct target *target, struct region region, struct error *error);
bool target_add_mapping(struct target *target, struct range range, uint64_t file_offset,
                        const char *path, struct error *error);
bool mapping_set_local_path(struct mapping *mapping, const char *path, struct error *error);
void target_forget_mappings(struct target *target);
// Ignores a size that no page has.
void target_set_page_size(struct target *target, uint64_t size);
// Also sets the page size.
void target_set_landmarks(struct target *target, const void *auxiliary_vector, size_t size);
// Takes the arguments as /proc/PID/cmdline has them.
void target_set_command(struct target *target, const void *arguments, size_t size);
// Whether an overflow has reached the strings at the top of the first stack.
bool target_arguments_are_overwritten(struct target *target);
// Call after adding regions or mappings, before looking any up.
void target_sort(struct target *target);

const struct region *target_region(const struct target *target, uint64_t address);
struct mapping *target_mapping(const struct target *target, uint64_t address);
// The stack that the thread started on, without its guard; empty where unknown.
struct range target_stack_range(struct target *target, const struct thread *thread);
// The region that holds it, or NULL. From glibc 2.42, neighbouring threads' stacks share one.
const struct region *target_home_stack(struct target *target, const struct thread *thread);

// All or nothing.
bool target_read(struct target *target, uint64_t address, void *buffer, size_t size);
bool target_read_word(struct target *target, uint64_t address, uint64_t *word);
// The same, but a live process may have run on since. This is for what seldom changes.
bool target_read_late(struct target *target, uint64_t address, void *buffer, size_t size);
// The address in a saved return address.
uint64_t target_strip_signature(const struct target *target, uint64_t word);
// Reads a word that may be a saved return address, and strips it of any signature.
bool target_read_return_address(struct target *target, uint64_t slot, uint64_t *pc);
// Where a function that is about to start, or to return, will go back to: not yet stripped.
bool target_read_pending_return(struct target *target, const struct registers *registers,
                                uint64_t *word);
// UNKNOWN unless the whole range can be read.
enum answer target_is_zero(struct target *target, struct range range);
struct word_reader target_word_reader(struct target *target);
// Given the registers of a signal trampoline. False where its frame is missing or spoiled.
bool target_read_signal_context(struct target *target, const struct registers *registers,
                                struct signal_context *context);

// Whether memory that the program had written may be missing.
static inline bool target_is_partial(const struct target *target) {
  return target->truncated || target->is_minidump;
}

// The size is a power of two.
static inline uint64_t align_down(uint64_t address, uint64_t size) {
  return address & -size;
}

bool bytes_are_zero(const void *bytes, size_t size);

#endif

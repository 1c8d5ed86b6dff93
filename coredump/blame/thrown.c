// The runtime catches an exception itself before it calls std::terminate. So the exception is the
// first of the list that starts in the thread's __cxa_eh_globals. Those are thread-local, or else
// in a block from malloc to which a key of pthread's points. Neither has a symbol, but the header
// that they point to is easily told by the eight letters of its class.
#include "coredump/blame/thrown.h"

#include <sys/param.h>

// Distances from the _Unwind_Exception, which ends the header and has the class.
enum {
  OBJECT_ABOVE = 32,
  HANDLER_COUNT_BELOW = 40,
  TYPE_BELOW = 80, // in libstdc++'s dependent exception, the primary one's object is here
  LLVM_PRIMARY_BELOW = 88,
  SHORT_HEADER = 80,
  LONG_HEADER = 96, // of libc++abi
};

enum {
  STATIC_STORAGE_BYTES = 64 << 10, // that are searched on the far side of the thread pointer
  CONTROL_BLOCK_BYTES = 1536,      // of struct pthread, as far as the first keys
  MODULE_STORAGE_BYTES = 128,      // at the start of each module's block
  MAX_VECTOR_WORDS = 256,          // of the dynamic thread vector
  MAX_HANDLERS = 1 << 16,
};

static bool read_thrown(struct target *target, uint64_t unwind_header, struct thrown *thrown) {
  uint64_t class;
  int32_t handlers;
  if (unwind_header % FRAME_ALIGNMENT || !target_read_word(target, unwind_header, &class))
    return false;
  bool is_gnu = class >> 8 == 0x474e5543432b2b,
       is_llvm = class >> 8 == 0x434c4e47432b2b; // GNUCC++, CLNGC++
  bool is_dependent = class & 1;                 // as std::rethrow_exception makes
  if (!(is_gnu || is_llvm) ||
      !target_read(target, unwind_header - HANDLER_COUNT_BELOW, &handlers, sizeof handlers) ||
      !handlers || handlers > MAX_HANDLERS || handlers < -MAX_HANDLERS)
    return false;
  thrown->object = unwind_header + OBJECT_ABOVE;
  uint64_t primary = unwind_header - (is_gnu ? TYPE_BELOW : LLVM_PRIMARY_BELOW);
  return (!is_dependent || target_read_word(target, primary, &thrown->object)) &&
         target_read_word(target, thrown->object - OBJECT_ABOVE - TYPE_BELOW, &thrown->type_info);
}

static bool read_header(struct target *target, uint64_t header, struct thrown *thrown) {
  return target_region(target, header) && (read_thrown(target, header + SHORT_HEADER, thrown) ||
                                           read_thrown(target, header + LONG_HEADER, thrown));
}

// The list's head is followed by the count of exceptions that are on their way to a handler.
static bool read_globals(struct target *target, uint64_t address, struct thrown *thrown) {
  struct {
    uint64_t caught;
    uint32_t uncaught, padding;
  } globals;
  return target_read(target, address, &globals, sizeof globals) &&
         globals.uncaught < MAX_HANDLERS && read_header(target, globals.caught, thrown);
}

// A module that was loaded late has its block elsewhere. The vector of those is given by one of the
// first two words at the thread pointer.
static bool search_vector(struct target *target, uint64_t pointer, struct thrown *thrown) {
  uint64_t vector, block;
  if (!target_read_word(target, pointer, &vector) ||
      (vector == pointer && !target_read_word(target, pointer + WORD_BYTES, &vector)))
    return false;
  uint64_t length; // glibc keeps it in the entry before the first
  if (!target_read_word(target, vector - 2 * (uint64_t)WORD_BYTES, &length))
    return false;
  for (uint64_t i = 1; i <= length && i < MAX_VECTOR_WORDS / 2; i++) {
    if (!target_read_word(target, vector + 2 * i * WORD_BYTES, &block))
      return false;
    for (uint64_t at = 0; target_region(target, block) && at < MODULE_STORAGE_BYTES;
         at += WORD_BYTES)
      if (read_globals(target, block + at, thrown))
        return true;
  }
  return false;
}

// A thread's stack may lie just below its storage, and has pointers to exceptions that are over.
static bool search_storage(struct target *target, const struct trace *trace,
                           struct thrown *thrown) {
  uint64_t pointer = trace->thread->thread_pointer, word;
  uint64_t control = thread_control_block(target->arch, trace->thread);
  const struct region *region = target_region(target, pointer);
  uint64_t stack_end = frame_sp(trace_last_frame(trace));
  if (!region)
    return false;
  uint64_t floor = range_holds((struct range){region->range.start, pointer}, stack_end)
                       ? stack_end
                       : region->range.start;
  bool lies_above = control < pointer;
  for (uint64_t distance = WORD_BYTES; distance < STATIC_STORAGE_BYTES; distance += WORD_BYTES) {
    uint64_t at = lies_above ? pointer + distance : pointer - distance;
    if (range_holds((struct range){floor, region->range.end}, at) &&
        read_globals(target, at, thrown))
      return true;
  }
  for (uint64_t at = control; at < control + CONTROL_BLOCK_BYTES; at += WORD_BYTES)
    if (target_read_word(target, at, &word) && target_region(target, word) &&
        read_globals(target, word, thrown))
      return true;
  return search_vector(target, pointer, thrown);
}

// The functions that throw and that terminate keep the exception in registers that survive a call.
static bool search_registers(struct target *target, const struct frames *frames, size_t first,
                             struct thrown *thrown) {
  for (size_t i = first; i < MIN(frames->count, first + 3); i++) {
    struct registers registers = frame_registers(&frames->items[i]);
    for (unsigned number = 0; number < KEPT_REGISTERS; number++)
      if (register_known(&registers, number) &&
          read_thrown(target, registers.value[number], thrown))
        return true;
  }
  return false;
}

bool thrown_find(struct engine *engine, const struct trace *trace, size_t terminate_frame,
                 struct thrown *thrown) {
  return trace->thread->thread_pointer
             ? search_storage(engine->target, trace, thrown)
             : search_registers(engine->target, &trace->frames, terminate_frame, thrown);
}

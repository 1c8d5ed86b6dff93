// One thread's trace, and what the cross-check found in it. The stages fill it in, in order, and
// the reports read it.
#ifndef COREDUMP_WALK_TRACE_H
#define COREDUMP_WALK_TRACE_H

#include "coredump/walk/callers.h"
#include "coredump/walk/frame.h"
#include "symbolize/locals/locals.h"

enum {
  PROTECTOR_DEPTH = 16, // frames, from abort's system call up to __stack_chk_fail
  MAX_FRAMES = 1 << 22, // over all threads, except for what each one's budget grants

  WALK_KINDS = SHSTK_WALK_UNWIND_RULES + 1,
};

struct shadow_entry {
  uint64_t return_address; // 0 stands for a hardware stack's signal token
  uint64_t slot;           // on a software stack, where the ordinary one held it
};

// A copy of a shadow stack, innermost entry first.
struct shadow {
  enum shstk_shadow_kind kind;
  bool has_pointer;
  uint64_t pointer;
  struct range region;   // where there is no pointer, and the registry says
  uint64_t refused_slot; // where the exit hook found a wrong return address; or 0
  bool is_reshuffled;    // the runtime has lost track of calls, so an entry may be another call's
  uint32_t switched_off; // why the runtime did that to a hardware stack: an shstk_off_reason
  bool inherited_off;    // it did so in a thread that this one descends from
  uint64_t switched_off_pc;
  bool may_be_unused; // a sound registry lists none for the thread
  bool may_be_stale;  // the thread has run on since its `region` was recorded, if it was at all
  struct shadow_entry *entries;
  size_t count;
};

// A return that the processor or the exit hook refused.
struct refused_return {
  enum shstk_refusal cause;
  uint64_t slot;                 // that its address came from; 0 if it was never on the stack
  uint64_t cfa;                  // that its stack pointer implies
  struct site *expected, *found; // each NULL where unknown
};

// A call that _FORTIFY_SOURCE stopped before it overran a buffer on the stack.
struct fortified_call {
  bool found;
  size_t caller; // the index of the frame that made it, itself or through a tail call
  size_t holder; // that of the frame that holds the buffer: the same, or one further out

  // Where the call was to write, or 0. Where that was a pointer plus an index that is lost, this is
  // the pointer, and `is_exact` is false.
  uint64_t destination;
  bool is_exact;
};

struct suspect {
  bool found;
  size_t frame;
  struct sym_local local;
  uint64_t overrun; // at least this many bytes past its end
};

// One of the calls at a site, inlined or not.
struct call {
  struct site *site;
  const struct sym_location *location;
};

// A store or a call that may have written the overflow.
struct writer {
  struct call *calls; // the line that wrote, and then its callers
  size_t count;
  char callee[128]; // empty for a store, or where it has no name
  bool observed;    // by a watchpoint, and so certain
};

// A function that has returned, and in whose dead frame the damage lies.
struct returned_frame {
  struct site *site; // in its body; NULL for none
  uint64_t cfa;
};

// Bytes in the heap, or in a module's data.
struct memory_area {
  struct range range;    // empty for none
  struct module *module; // NULL for the heap
  const char *variable;  // or NULL
};

// How much of the stack the verdict rests on.
struct coverage {
  size_t checked; // return addresses that were compared with a shadow entry
  size_t total;   // return addresses of the live frames
};

// What an ordinary unwinder would show, for as many frames as the trace has.
struct walk {
  struct site **sites;
  size_t count;
  enum shstk_departure departure;
  size_t first_wrong; // indexes of frames, where it departs
  size_t culprit;
};

// What recovery made of a word on the stack, in the order of its tests.
enum scan_outcome {
  SCAN_NO_CALL,   // no call of the program's ends just before that address
  SCAN_NO_UNWIND, // unwinding from it does not reach the anchor
  SCAN_NO_CANARY, // its frame would have a canary, and does not
  SCAN_NO_LINK,   // a call on its chain cannot have led to the next function
  SCAN_UNWEIGHED, // enough survivors lie below it
  SCAN_DOUBTFUL,  // it may well be stale
  SCAN_NO_DAMAGE, // it would be taken, if anything showed an overwrite
  SCAN_TAKEN,     // the walk resumes at it
  SCAN_ON_CHAIN,  // it is a caller of the one that was taken
};

// The figures behind an outcome. source/recovery/recover.h says what the chances mean.
struct scan_finding {
  enum scan_outcome outcome;
  uint64_t broke_at; // the slot that stopped the unwinding or holds no canary; or 0
  double path_chance, rest_chance;
  double live_weight, total_weight;
};

struct scanned_word {
  uint64_t slot;
  struct site *site;
  struct scan_finding finding;
};

// What one thread may use, whatever the others have. Beyond that it draws on the engine's.
struct budget {
  uint64_t effort;
  size_t frames;
  bool exhausted; // it was refused more effort
};

struct trace {
  const struct thread *thread;
  struct budget budget;
  bool crashed;
  struct shadow shadow;
  struct frames frames, candidates;
  struct reason incomplete; // REASON_NONE where complete
  bool outer_frames_lost;   // callers beyond an overwrite, or a software stack's oldest entry

  enum shstk_verdict verdict;
  struct reason unknown; // why the verdict is that
  struct refused_return refused;
  struct fortified_call fortified;
  uint64_t overwrite_limit; // where recovery has found that it ends at the latest; or 0
  struct range overwritten;
  struct returned_frame returned;
  struct memory_area began_outside; // the first bytes of a write that ran into the stack from below
  struct memory_area copied_from;   // the same bytes as the overflow's
  struct coverage coverage;
  struct suspect suspect;         // the likeliest
  struct suspect *other_suspects; // further buffers that the evidence fits
  size_t other_suspect_count;
  struct writer *writers; // the likeliest first
  size_t writer_count;

  size_t compared; // how many frames; 0 if no comparison was made
  struct walk walks[WALK_KINDS];

  struct scanned_word *scanned; // only if the engine explains
  size_t scanned_count;
};

// What the stages share.
struct engine {
  struct target *target;
  struct modules modules;
  struct sites sites;
  size_t entry_count, frame_count;         // over all threads, against MAX_FRAMES
  uint64_t effort_left;                    // bounds the searches, which a core could make endless
  uint64_t effort_reserved;                // the part of that which is kept for the threads to come
  uint64_t bytes_searched;                 // for the sources of overflows, which has a limit
  struct budget *budget;                   // of the thread that is being worked on
  struct other_registers *other_registers; // for the frames that have them
  bool explains;                           // recovery is to list the words that it considers
  bool out_of_memory;
};

// For a target that has run on. Call the first once its traces are freed, and the second as well if
// its modules have changed.
void engine_forget_frames(struct engine *engine);
void engine_forget_code(struct engine *engine);

// Frees the target and all that is known of it.
void engine_close(struct engine *engine);

static inline void engine_use_budget(struct engine *engine, struct budget *budget) {
  engine->budget = budget;
  engine->effort_reserved = budget->exhausted ? engine->effort_left : engine->effort_left / 2;
}

// Call this before work on a thread's trace.
static inline void engine_turn_to(struct engine *engine, struct trace *trace) {
  engine_use_budget(engine, &trace->budget);
  engine->target->vector_words = trace->thread->vector_words;
}

// Takes one unit of effort, if any is left.
static inline bool engine_spend(struct engine *engine) {
  if (engine->budget->effort)
    engine->budget->effort--;
  else if (engine->effort_left > engine->effort_reserved)
    engine->effort_left--;
  else
    engine->budget->exhausted = true;
  return !engine->budget->exhausted;
}

static inline struct frame *trace_last_frame(const struct trace *trace) {
  return &trace->frames.items[trace->frames.count - 1];
}

// Whether frames may be missing between any two, or after the last.
bool trace_has_gap(const struct trace *trace);

// Whether the frame at this index has a caller, and was itself reached with no gap or guess.
bool trace_is_unbroken_at(const struct trace *trace, size_t index);

// A trace keeps the first reason of each kind that it is given.
void trace_set_incomplete(struct trace *trace, struct reason reason);
void trace_set_unknown(struct trace *trace, struct reason reason);

// Each fails at the limit on frames, and makes the trace incomplete.
bool trace_add_entry(struct engine *engine, struct trace *trace, struct shadow_entry entry);
struct frame *trace_add_frame(struct engine *engine, struct trace *trace, struct site *site,
                              enum shstk_source source);

void frame_set_registers(struct engine *engine, struct frame *frame,
                         const struct registers *registers);

void trace_add_candidate(struct engine *engine, struct trace *trace, struct frame candidate);

void trace_drop_frames(struct engine *engine, struct trace *trace, size_t count_to_keep);
void trace_free(struct trace *trace);

#endif

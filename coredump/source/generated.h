// Going through generated code, such as a JIT compiler's, by its frame records and its epilogues.
//
// Nothing says what such code does with the frame pointer. It may keep a record, use the register
// for something else, or leave it at the record of some caller. So the frames that the records give
// are added only once a trial walk from them has reached the outermost frame, or a live entry of a
// software stack. Unless an epilogue shows that a record is the frame's own, no return address may
// lie between the two that could belong to a function which is being passed over.
//
// Code in a file that has no CFI is treated alike, since a JIT's stubs are often built in.
#ifndef COREDUMP_SOURCE_GENERATED_H
#define COREDUMP_SOURCE_GENERATED_H

#include "coredump/source/entries.h"
#include "coredump/walk/step.h"

// One step of a trial walk that ordinary unwinding could not take.
struct crossing {
  uint64_t pc, sp; // of the frame that it leaves
  struct step step;
  enum shstk_source source;
  bool has_gap;
  bool yields_to_scan; // it may pass over a frame that the search for survivors would find
};

// Those of the last trial that reached its end. It starts out zeroed. Free the items.
struct crossings {
  struct crossing *items;
  size_t count, next;
};

// Adds the caller of the trace's last frame. False if no trial walk reaches its end.
bool generated_add_caller(struct crossings *crossings, const struct entries *entries);

// Whether the trace's last frame is in generated code without CFI, or returns to such code.
bool generated_ends_trace(struct engine *engine, const struct trace *trace);

#endif

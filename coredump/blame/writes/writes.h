// Every store and library call that may write to a frame's memory, from the machine code alone.
//
// The frame's function is run on paper, from its start and with its true stack pointer. Each
// register is known as a number or as an address on the stack, with an upper bound (datum.h), and
// so is each word that has been stored at a known address (state.h). A branch that depends on a
// comparison adds a bound. Where paths meet, an address on either of them is kept, and the code
// beyond is run again. Take this, where `name` lies at the stack pointer:
//
//    1    to = sp                   `to` is name
//    2    if (size > 15) goto 4
//    3    memcpy(to, from, size)    a write of at most 15 bytes, at name
//    4    append(to + 4)            its code is run in turn, with name + 4 as its argument
//
// A function of the C library is known by its name (library.h). A call that cannot be followed is
// itself listed as a write, if the callee can get at the memory: through its arguments, or because
// the address has gone to the heap.
//
// This proves nothing. A sum can wrap around and so pass a comparison, and a pointer can be lost on
// its way through memory. So weight.h only weighs what is found.
#ifndef COREDUMP_BLAME_WRITES_WRITES_H
#define COREDUMP_BLAME_WRITES_WRITES_H

#include "coredump/blame/writes/body.h"
#include "coredump/blame/writes/datum.h"
#include "coredump/walk/trace.h"

enum {
  MAX_WRITE_DEPTH = 8
};

// One instruction, in one call of its function.
struct leg {
  struct body *body;
  const struct point *point;
  uint64_t cfa, stack_pointer;
};

// How the writer has come by the address.
enum route {
  ROUTE_GIVEN,
  ROUTE_POINTED_TO, // it was given something that holds the address
  ROUTE_ESCAPED,    // the address went to the heap earlier, in the same function
  ROUTE_LONG_ESCAPED,
};

struct write {
  struct leg legs[MAX_WRITE_DEPTH]; // the call in the frame's own function comes first
  size_t depth;
  unsigned argument; // tells apart the writes of one call
  struct callee callee;
  enum content content;
  enum route route;
  uint64_t places;
  struct datum destination, size;
  struct datum source; // or the value that is stored
  unsigned width;      // of that value
};

struct writes {
  struct places places;
  struct write *items;
  size_t count;
  uint64_t stored;  // the places whose address was put in memory, where it may have been lost
  bool is_followed; // the function's code could be read
  struct body **bodies;
  size_t body_count;
};

// For the function at the site, in a frame with this CFA. Set `places` first, and zero the rest. A
// store at one fixed address is listed only if it overlaps `damage`.
void writes_find(struct engine *engine, struct site *site, uint64_t cfa, struct range damage,
                 struct writes *writes);
void writes_free(struct writes *writes);

static inline const struct leg *write_last_leg(const struct write *write) {
  return &write->legs[write->depth - 1];
}

// Whether its bounds let it reach the address.
static inline bool write_may_reach(const struct write *write, uint64_t address) {
  struct datum to = write->destination, size = write->size;
  return !write->callee.is_checked && (!datum_is_bounded(to) || size.high > INT32_MAX ||
                                       size.may_be_negative || to.high + size.high > address);
}

// An exact site for a store, and the address after a call or a tail call.
struct site *leg_site(const struct leg *leg);

#endif

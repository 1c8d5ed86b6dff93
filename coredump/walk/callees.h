// What the code at an address does when it is called, by looking ahead from there. The answers are
// kept, since many calls share a callee.
#ifndef COREDUMP_WALK_CALLEES_H
#define COREDUMP_WALK_CALLEES_H

#include "coredump/arch/flow/lookahead.h"
#include "coredump/walk/code.h"

struct callees {
  struct modules *modules;
  void *outlooks; // a tree, for tsearch
  unsigned depth; // of the questions that are being answered
};

void callees_close(struct callees *callees);

struct callee_outlook callees_outlook(struct callees *callees, uint64_t address);

// A reader that can also tell whether a call returns.
struct code_reader callees_reader(struct callees *callees);

#endif

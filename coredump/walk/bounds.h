// Where functions start and end: by their CFI, or else their symbols, or else their machine code.
//
// The target of a direct call is a function's start. Between two of those lie functions that only a
// pointer or a tail call leads to, and the cold parts of others. So that stretch is read in order,
// and cut wherever control cannot run on, no branch leads across, and the code beyond either keeps
// to the calling convention or is the target of a jump from afar.
#ifndef COREDUMP_WALK_BOUNDS_H
#define COREDUMP_WALK_BOUNDS_H

#include "coredump/arch/flow/flow.h"
#include "coredump/walk/callees.h"
#include "coredump/walk/references.h"

struct bounds {
  struct modules *modules;
  struct references references;
  struct callees callees;
  void *stretches;         // a tree of those that have been cut, for tsearch
  struct flow last_parent; // for without_cfi.c: of the last function whose cold part was read
};

void bounds_open(struct bounds *bounds, struct modules *modules, bool *out_of_memory);
void bounds_close(struct bounds *bounds);

// The function, or cold part, that holds the address. False in padding, and where there is no file.
bool bounds_find(struct bounds *bounds, struct module *module, uint64_t address,
                 struct range *range);

// Whether a direct call leads to the address, or the program starts there.
bool bounds_is_called(struct bounds *bounds, struct module *module, uint64_t address);

// The address of a jump to `target` that lies outside the range; or 0.
uint64_t bounds_find_jump(struct bounds *bounds, struct module *module, uint64_t target,
                          struct range excluded);

#endif

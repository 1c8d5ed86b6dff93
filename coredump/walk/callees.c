#include "coredump/walk/callees.h"

#include <search.h>
#include <stdlib.h>

enum {
  MAX_DEPTH = 8, // as from a function that reports a fatal error down to the one that exits
};

struct known_callee {
  uint64_t address;
  struct callee_outlook outlook;
};

static int compare_callees(const void *left, const void *right) {
  const struct known_callee *a = left, *b = right;
  return (a->address > b->address) - (a->address < b->address);
}

void callees_close(struct callees *callees) {
  tdestroy(callees->outlooks, free);
}

// A function that is asked about again, by way of a recursion, is unknown for the time being.
struct callee_outlook callees_outlook(struct callees *callees, uint64_t address) {
  struct known_callee key = {.address = address};
  struct known_callee **found = tfind(&key, &callees->outlooks, compare_callees);
  if (found)
    return (*found)->outlook;
  struct known_callee *callee = callees->depth < MAX_DEPTH ? malloc(sizeof *callee) : NULL;
  if (callee)
    *callee = key;
  if (!callee || !tsearch(callee, &callees->outlooks, compare_callees)) {
    free(callee);
    return key.outlook;
  }
  struct code_reader reader = callees_reader(callees);
  callees->depth++;
  callee->outlook = lookahead_as_callee(callees->modules->target->arch, &reader, address);
  callees->depth--;
  return callee->outlook;
}

static enum answer call_returns(void *context, const struct effect *call) {
  struct callees *callees = context;
  struct modules *modules = callees->modules;
  uint64_t target =
      (call->through ? code_constant_pointer(modules, call->through) : 0) ?: call->target;
  target = target ? code_stub_target(modules, target) ?: target : 0;
  if (!target || !modules_hold_code(modules, target) || CODE_ASK(modules, is_lazy_stub, target))
    return ANSWER_UNKNOWN;
  return callees_outlook(callees, target).returns;
}

static bool read_text(void *callees, uint64_t address, void *buffer, size_t size) {
  return code_read_text(((struct callees *)callees)->modules, address, buffer, size);
}

static bool read_data(void *callees, uint64_t address, void *buffer, size_t size) {
  return code_read_data(((struct callees *)callees)->modules, address, buffer, size);
}

struct code_reader callees_reader(struct callees *callees) {
  return (struct code_reader){read_text, read_data, callees, call_returns};
}

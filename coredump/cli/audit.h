// How often each ordinary walk is wrong over many samples, and which functions mislead it.
#ifndef COREDUMP_CLI_AUDIT_H
#define COREDUMP_CLI_AUDIT_H

#include "common/pool.h"
#include "coredump/include/shstk/trace.h"

enum {
  AUDITED_WALKS = SHSTK_WALK_UNWIND_RULES + 1
};

// A function with one reason; or a module, with the reason that it has most often.
struct culprit {
  const char *function; // NULL for a module
  const char *module;   // NULL for generated code
  const char *reason, *explanation, *remedy;
  uint64_t samples;
};

struct culprits {
  struct culprit *items;
  size_t count;
};

struct walk_audit {
  uint64_t wrong;
  struct culprits functions, modules;
};

// Starts out zeroed.
struct audit {
  uint64_t judged;
  struct walk_audit walks[AUDITED_WALKS];
  struct pool pool;
};

// For a trace that is whole. Each is false if memory runs out.
bool audit_add(struct audit *audit, const struct shstk_trace *trace);
// Ranks the functions, and sums them up by module.
bool audit_finish(struct audit *audit);

void audit_close(struct audit *audit);

static inline double audit_percent(const struct audit *audit, uint64_t samples) {
  return audit->judged ? 100 * (double)samples / (double)audit->judged : 0;
}

#endif

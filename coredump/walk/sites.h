// What is known about a code address. Frames share these, so a recursion is looked up once.
#ifndef COREDUMP_WALK_SITES_H
#define COREDUMP_WALK_SITES_H

#include "coredump/target/jit_interface.h"
#include "coredump/target/perf_map.h"
#include "coredump/walk/bounds.h"

struct site {
  uint64_t pc;
  bool exact;       // a program counter. Otherwise a return address, for which pc - 1 is looked up
  bool in_epilogue; // so no inlined call is in progress, whatever the debug information says
  uint64_t *other_pcs; // in the same function, where it is not known which of them is meant
  size_t other_pc_count;
  struct module *module;     // or NULL
  struct sym_file *file;     // NULL unless there is one and the offset is known
  struct sym_file *jit_file; // or NULL: what describes generated code, by its addresses in memory
  bool has_offset;
  uint64_t offset;      // of pc, as the module's ELF file numbers it
  bool has_rules;       // CFI, that is
  bool has_stale_rules; // it has CFI, but the code shows that to be out of date here
  struct sym_rules rules;

  // Filled in on demand, by the functions below.
  struct sites *owner;
  struct sym_location *locations;
  size_t location_count;
  bool scanned;
  struct code_facts facts;
  bool call_sought;
  enum answer follows_call;
  uint64_t callee;
};

// The functions that have been asked about. See call_graph.h and callers.h.
struct call_graph {
  void *functions;     // a tree, for tsearch
  uint64_t bytes_read; // of code, which has a limit
  size_t searches;     // for the callers of a function
  bool gave_up;        // at some limit, so that an answer was vaguer than it might be
};

struct sites {
  struct modules *modules;
  void *tree;
  struct bounds bounds;
  struct call_graph graph;
  struct jit_interface jit_interface;
  struct perf_map perf_map;
  size_t stray_count; // of sites that lie in no module's code
  bool out_of_memory;
  struct site nowhere; // stands in for a site that there was no memory for
};

void sites_open(struct sites *sites, struct modules *modules);
void sites_close(struct sites *sites);

struct site *sites_get(struct sites *sites, uint64_t pc, bool exact);

// A site that stands for any one of these return addresses, which lie in one function. It has only
// the locations that they share.
struct site *sites_get_one_of(struct sites *sites, const uint64_t *pcs, size_t count);

// The same address, for a function that is known to be returning.
struct site *site_in_epilogue(struct site *site);

static inline const struct arch *site_arch(const struct site *site) {
  return site->owner->modules->target->arch;
}

static inline bool site_is_based_on(const struct site *site, unsigned number) {
  return site->has_rules && site->rules.cfa_register == number;
}

// Whether the site is in a module's code, and only that code can tell where its frame lies.
bool site_lacks_cfi(const struct site *site);

// What the machine code gives in place of CFI. NULL where there is CFI.
const struct frame_layout *site_layout(struct site *site);

// Whether the CFI, or else the machine code beyond doubt, says where the frame lies.
bool site_is_described(struct site *site);

// As site_is_based_on, but by the machine code where there is no CFI.
bool site_counts_from(struct site *site, unsigned number);

// Whether the site is in executable memory that no ELF file lies behind.
bool site_is_generated(const struct site *site);

// An address within the instruction that is running at the site.
static inline uint64_t site_address(const struct site *site) {
  return site->pc - !site->exact;
}

// The same address, as the site's file numbers it.
uint64_t site_file_address(const struct site *site);

// The calls in progress there, the innermost inlined one first. At least one, which may be blank.
size_t site_locations(struct site *site, const struct sym_location **locations);

// The function that owns the frame, or NULL.
const char *site_function(struct site *site);

// Where that function lies in memory. False where that is not known.
bool site_function_range(const struct site *site, struct range *range);

// Where that function starts, as its file numbers it. Failing that the site's own offset, or 0.
uint64_t site_function_offset(const struct site *site);

// Whether that function has this whole name in the symbol table. This needs no debug information.
bool site_is_named(const struct site *site, const char *name);

bool site_is_protector_failure(struct site *site);

// Whether the function is one of libgcc's that end by copying a catcher's registers over those that
// they have saved, the return address among them.
bool site_lands_exceptions(struct site *site);

// Whether the function loads another frame's registers, or rewrites its own slots, in ways that
// its CFI does not describe.
bool site_is_changing_frames(struct site *site);

const struct code_facts *site_facts(struct site *site);

// Reads the site's function anew, and shows each of its branches to the visitor.
void site_scan(struct site *site, branch_visitor *visit, void *context, struct code_facts *facts);

// Whether both lie in one function. False where that is not known.
bool sites_share_function(struct site *a, struct site *b);

// Whether a call or a signal could have left this word on a stack.
bool sites_could_return_to(struct sites *sites, uint64_t word);

// Where the call before this return address goes, if it is a direct one; else NULL.
struct site *site_callee(struct site *caller);

// How far below its CFA the function keeps its return address. 0 where that is unknown, or it has
// no slot. The site may be NULL.
uint64_t site_slot_depth(const struct arch *arch, struct site *site);

// The same for the function that was called just before this return address. So this is how far
// below the caller's stack pointer that address lies.
uint64_t site_callee_slot_depth(struct site *caller);

// Whether the function's return address is now in the link register, and nowhere else to be
// trusted.
bool site_returns_by_link(struct site *site);

// The size of the frame of a function that is making a call here; 0 unless it is a constant.
uint64_t site_frame_size(struct site *site);

// Where a frame with this CFA has saved each register.
struct sym_caller site_saved_registers(struct site *site, uint64_t cfa);

// Whether the function has stopped at its return, or at the check of a signature just before.
bool site_is_at_return(const struct site *site);

// Whether signal handlers return here.
bool site_is_restorer(const struct site *site);

// Whether the call before this return address is of a function that leaves as longjmp does.
bool site_calls_jump(struct site *caller);

#endif

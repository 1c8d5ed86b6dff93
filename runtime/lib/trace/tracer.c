#include "runtime/lib/trace/tracer.h"

#include "runtime/lib/trace/memo.h"
#include "runtime/lib/unwind/calls.h"

/* A damaged signal context could lead round for ever. */
#define MOST_STEPS_IN_A_HOLE 65536
#define MOST_STEPS_TO_PROOF 64

/* Keeps the compiler from putting one of two equal values in the place of the other. */
#define OPAQUE(value)                                                                              \
  ({                                                                                               \
    uintptr_t copy = (value);                                                                      \
    __asm__("" : "+r"(copy));                                                                      \
    copy;                                                                                          \
  })

/* How far the trace is certain: up to the last entry, or the start. */
struct progress {
  size_t count;
  uintptr_t place; /* on the ordinary stack */
  size_t steps_since;
  bool is_damaged; /* a slot was found overwritten */
};

static bool may_be_return_address(const struct walk *walk) {
  return shstk_site_find(walk->pc, walk->exact, &(struct site){0}) ||
         (walk->never_probes ? shstk_in_module(walk->pc) : shstk_is_return_address(walk->pc));
}

static soft_entry *newest_above(const struct tracer *tracer, uintptr_t place) {
  FOR_EACH_SOFT_ENTRY (entry, tracer->stack, tracer->top) {
    if (!soft_is_abandoned(soft_slot(entry), place))
      return entry;
  }
  return NULL;
}

/* The entry of a function that has one, where the walk cannot tell its slot. */
static soft_entry *presume_entry(const struct tracer *tracer, uintptr_t place) {
  bool is_sure = soft_is_sure_at(tracer->stack, place) && !tracer->stack->is_incomplete;
  return is_sure ? newest_above(tracer, place) : NULL;
}

static bool is_likely_to_have_entry(uintptr_t pc, bool exact) {
  struct cfi cfi;
  return shstk_cfi_find(pc - !exact, &cfi) && shstk_soft_has_entry(pc, exact, &cfi);
}

/* The walk has returned from `pc` through a slot. An entry that has that slot and another address
 * is either a dead one, or the truth. */
static soft_entry *find_owned_entry(const struct tracer *tracer, uintptr_t pc, bool exact) {
  const struct walk *walk = tracer->walk;
  soft_entry *entry = walk->slot ? soft_find_entry(tracer->stack, tracer->top, walk->slot) : NULL;
  if (!entry || entry->return_address == walk->pc || !may_be_return_address(walk))
    return entry;
  return soft_is_sure_at(tracer->stack, walk->slot) && is_likely_to_have_entry(pc, exact) ? entry
                                                                                          : NULL;
}

static void pass_entries(struct tracer *tracer, soft_entry *top) {
  for (soft_entry *entry = top; tracer->notes_lengths && entry < tracer->top; entry++) {
    entry->slot += memo_is_tagged(entry);
    *memo_length(tracer->stack, entry) = MEMO_NO_LENGTH;
  }
  tracer->top = top;
}

static void take_entry(struct tracer *tracer, struct progress *progress, soft_entry *entry,
                       bool can_be_tagged) {
  pass_entries(tracer, entry);
  if (tracer->notes_lengths && can_be_tagged)
    *memo_length(tracer->stack, entry) = (uint16_t)tracer->frames->count;
  frames_add(tracer->frames, entry->return_address);
  progress->count = tracer->frames->count;
  progress->place = soft_slot(entry) + sizeof(void *);
  progress->steps_since = 0;
}

/* Where a function picks its own slot, only its CFI tells the stack pointer that it returns with.
 */
static void move_past(struct walk *walk, const soft_entry *entry, const struct site *owner) {
  uintptr_t depth = ARCH_PUSHED_BY_CALL;
  if (!depth && owner && owner->row.return_address.how == SAVED_AT_CFA)
    depth = -(uintptr_t)owner->row.return_address.offset;
  walk_move_to(walk, entry->return_address, depth ? soft_slot(entry) + depth : 0);
}

static bool is_intact(struct walk *walk, const soft_entry *entry) {
  uintptr_t word;
  return !shstk_walk_read(walk, soft_slot(entry), &word) ||
         arch_strip(word) == entry->return_address;
}

/* The walk has failed. Shows the gap, and returns the entry beyond it, if one is sure to be live.
 *
 * If the stack is sound, as in generated code or at the end of a fiber's, the frames so far stand,
 * and so must the slot of a live entry. If it is damaged, they may have come from the damage. */
static soft_entry *cross_gap(struct tracer *tracer, struct progress *progress, enum step step) {
  struct walk *walk = tracer->walk;
  bool is_astray = step == STEP_BROKEN || (!walk->exact && !may_be_return_address(walk));
  const soft_entry *next = is_astray ? presume_entry(tracer, progress->place) : NULL;
  progress->is_damaged |= next && !is_intact(walk, next);
  if (progress->is_damaged)
    tracer->frames->count = progress->count;
  else if (is_astray && step != STEP_BROKEN && tracer->frames->count > progress->count)
    tracer->frames->count--;
  frames_add_gap(tracer->frames);
  tracer->gap_count++;
  /* A stack pointer that points to no memory says nothing of which calls have ended. A return
   * through a link register hands it on to the caller. */
  bool may_be_wild = walk->exact || (step == STEP_BROKEN && walk->sp && !walk->slot);
  if (may_be_wild && !walk->never_probes && shstk_can_probe() && !shstk_readable(walk->sp)) {
    soft_entry *newest = soft_newest(tracer->stack, tracer->top);
    return newest && soft_is_sure_at(tracer->stack, soft_slot(newest)) ? newest : NULL;
  }
  uintptr_t place = is_astray || progress->is_damaged || !walk->sp ? progress->place : walk->sp;
  if (!soft_is_sure_at(tracer->stack, progress->place))
    return NULL;
  FOR_EACH_SOFT_ENTRY (entry, tracer->stack, tracer->top) {
    if (!soft_is_abandoned(soft_slot(entry), place) &&
        (progress->is_damaged || is_intact(walk, entry)))
      return entry;
  }
  return NULL;
}

/* The site of code that has no frame, as a PLT stub, or the target of a call through a bad pointer.
 */
static const struct site frameless = {
    .row = {ARCH_PUSHED_BY_CALL, ARCH_DWARF_SP,
            .return_address = {ARCH_PUSHED_BY_CALL ? SAVED_AT_CFA : SAVED_IN_PLACE,
                               -ARCH_PUSHED_BY_CALL}}};

/* A signal has struck where the CFI is of no use. Whether there is no frame there is proved by the
 * walk from it coming to the very slot of an entry. */
static __attribute__((noinline)) bool has_no_frame(const struct tracer *tracer) {
  struct walk walk = *tracer->walk;
  enum step step = shstk_walk_step_by(&walk, &frameless);
  for (int i = 0; step == STEP_RETURN && i < MOST_STEPS_TO_PROOF; i++) {
    const soft_entry *entry = soft_find_entry(tracer->stack, tracer->top, walk.slot);
    if (entry)
      return entry->return_address == walk.pc;
    step = shstk_walk_step(&walk);
  }
  return false;
}

static enum step take_step(const struct tracer *tracer, const struct site *site) {
  enum step step = shstk_walk_step_by(tracer->walk, site);
  return step == STEP_NO_CFI && tracer->walk->exact && has_no_frame(tracer)
             ? shstk_walk_step_by(tracer->walk, &frameless)
             : step;
}

/* A frame that is based on a register is only as sure as the saved copy of that register. So where
 * the step from a function that has an entry fails, passes the next entry or finds no return
 * address, this returns that entry. A step may well fall short of it, for a jump drops entries
 * before it lands. */
static soft_entry *find_overruling_entry(const struct tracer *tracer, const struct site *site,
                                         enum step step, uintptr_t place) {
  if (step == STEP_RETURN && site->row.cfa_register == ARCH_DWARF_SP)
    return NULL;
  soft_entry *entry = presume_entry(tracer, place);
  return entry && (step != STEP_RETURN || soft_slot(entry) < tracer->walk->slot ||
                   (soft_slot(entry) > tracer->walk->slot && !may_be_return_address(tracer->walk)))
             ? entry
             : NULL;
}

/* After damage, a frame that is based on a register can lead a walk past live entries. */
static bool has_passed_entry(const struct tracer *tracer, const struct progress *progress) {
  const soft_entry *next = progress->is_damaged ? presume_entry(tracer, progress->place) : NULL;
  return next && soft_slot(next) < tracer->walk->slot &&
         stack_level(soft_slot(next)) == stack_level(tracer->walk->slot);
}

/* Some stacks of fibers end with a return address of 0, and not with CFI that says so. */
static bool is_at_end(const struct tracer *tracer, const struct progress *progress,
                      enum step step) {
  return step == STEP_OUTERMOST ||
         (step == STEP_RETURN && !tracer->walk->pc && !presume_entry(tracer, progress->place));
}

/* What the general loop would do, for as long as nothing is unusual: each frame is plain and
 * cached, and either has the next entry, intact, or lies in a hole before it. Returns whether it
 * has stopped at a tagged entry, which is then the newest.
 *
 * It goes on from each entry's own words, and only compares what the CFI gives. So the processor
 * can look several frames up at once. */
static __attribute__((noinline)) bool run_while_plain(struct tracer *tracer,
                                                      struct progress *progress) {
  struct walk *walk = tracer->walk;
  void **items = tracer->frames->items;
  size_t count = tracer->frames->count, max = tracer->frames->max, sure_count = progress->count;
  const soft_entry *next = tracer->top - 1;
  uint16_t *length = tracer->notes_lengths ? memo_length(tracer->stack, next) : NULL;
  uintptr_t pc = walk->pc, sp = walk->sp, checked = 0;
  bool is_at_tag = false;
  for (struct plain_frame frame;
       count < max && site_find_cached(pc, &frame, sizeof frame, &checked) && frame.cfa_offset;) {
    uintptr_t cfa = (frame.is_based_on_fp ? walk->fp : sp) + (uintptr_t)frame.cfa_offset;
    if (UNLIKELY(cfa % sizeof(void *) != 0) || UNLIKELY(cfa <= sp) ||
        UNLIKELY(cfa > walk->mapped_end))
      break;
    size_t depth = (ARCH_PUSHED_BY_CALL ? 1 : frame.return_address) * sizeof(void *);
    uintptr_t found = arch_strip(*(const uintptr_t *)(cfa - depth));
    if (__builtin_expect(frame.has_entry, true)) {
      if (UNLIKELY(OPAQUE(next->slot) != cfa - depth || OPAQUE(next->return_address) != found)) {
        is_at_tag = next->slot == cfa - depth - 1 && next->return_address == found;
        break;
      }
      if (length)
        *length-- = (uint16_t)count;
      sure_count = count + 1;
      sp = next->slot + depth;
      pc = (next--)->return_address;
    } else if (soft_slot(next) > cfa - depth && found) {
      sp = cfa;
      pc = found;
    } else {
      break;
    }
    if (frame.fp)
      walk->fp = ((const uintptr_t *)sp)[-frame.fp];
    if (frame.base)
      walk->base = ((const uintptr_t *)sp)[-frame.base];
    items[count++] = (void *)pc;
  }
  if (sure_count != progress->count)
    *progress = (struct progress){sure_count, soft_slot(next + 1) + sizeof(void *), 0, false};
  walk->pc = pc;
  walk->sp = sp;
  tracer->frames->count = count;
  tracer->top = (soft_entry *)next + 1;
  return is_at_tag && tracer->uses_memo;
}

static bool may_be_plain(const struct walk *walk, const struct progress *progress) {
  return !walk->exact && !progress->is_damaged && walk->sp >= walk->mapped_start &&
         walk->sp < walk->mapped_end;
}

/* A frame in a hole is certain once an entry has confirmed it. But a link register rests on no
 * older frame, and nor does the context of a signal, unless an overflow has come this way. */
static void add_unrecorded(struct tracer *tracer, struct progress *progress, enum step step) {
  const struct walk *walk = tracer->walk;
  frames_add(tracer->frames, walk->pc);
  /* A handler may change its context, so what lies beyond its entries is not fixed while they live.
   */
  if (step == STEP_SIGNAL && tracer->notes_lengths) {
    FOR_EACH_SOFT_ENTRY (entry, tracer->stack, soft_top(tracer->stack)) {
      if (entry < tracer->top)
        break;
      *memo_length(tracer->stack, entry) = MEMO_NO_LENGTH;
    }
  }
  if (progress->steps_since == 1 && (step == STEP_SIGNAL ? !progress->is_damaged : !walk->slot))
    *progress = (struct progress){tracer->frames->count, walk->sp, 0, progress->is_damaged};
}

struct move {
  bool is_last;
  soft_entry *entry; /* that the walk has come to; null in a hole, where the frame has been added */
  bool can_be_tagged; /* it is sure to be that of the function that the walk has left */
};

/* Moves the walk to the next frame. */
static struct move move_on(struct tracer *tracer, struct progress *progress) {
  struct walk *walk = tracer->walk;
  struct site site;
  bool has_cfi = shstk_site_find(walk->pc, walk->exact, &site);
  bool has_entry = has_cfi && site.plain.has_entry, exact = walk->exact;
  uintptr_t pc = walk->pc, place = walk->sp ?: progress->place;
  enum step step = ++progress->steps_since < MOST_STEPS_IN_A_HOLE
                       ? take_step(tracer, has_cfi ? &site : NULL)
                       : STEP_BROKEN;

  soft_entry *entry = has_entry ? find_overruling_entry(tracer, &site, step, place) : NULL;
  if (entry) {
    progress->is_damaged |= step != STEP_NO_CFI;
    move_past(walk, entry, &site);
    return (struct move){.entry = entry, .can_be_tagged = true};
  }
  if (step == STEP_RETURN && (entry = find_owned_entry(tracer, pc, exact))) {
    if (entry->return_address != walk->pc) {
      progress->is_damaged = true; /* The registers that were saved below it are lost too. */
      walk_move_to(walk, entry->return_address, walk->sp);
    }
    return (struct move){.entry = entry, .can_be_tagged = has_entry};
  }
  if (is_at_end(tracer, progress, step))
    return (struct move){.is_last = true};
  if (step == STEP_SIGNAL || (step == STEP_RETURN && !has_passed_entry(tracer, progress))) {
    add_unrecorded(tracer, progress, step);
    return (struct move){0};
  }
  if (!(entry = cross_gap(tracer, progress, step)))
    return (struct move){.is_last = true};
  move_past(walk, entry, NULL);
  return (struct move){.entry = entry, .can_be_tagged = memo_is_tagged(entry)};
}

soft_entry *shstk_tracer_run(struct tracer *tracer) {
  const struct frames *frames = tracer->frames;
  struct progress progress = {frames->count, tracer->walk->sp, 0, false};
  /* The last frame that fits must show by a step of its own that it is one. */
  while (progress.count < frames->max && frames->count <= frames->max) {
    if (may_be_plain(tracer->walk, &progress) && run_while_plain(tracer, &progress))
      return tracer->top - 1;
    struct move move = move_on(tracer, &progress);
    if (move.is_last)
      break;
    if (move.can_be_tagged && tracer->uses_memo && memo_is_tagged(move.entry)) {
      pass_entries(tracer, move.entry + 1);
      return move.entry;
    }
    if (move.entry)
      take_entry(tracer, &progress, move.entry, move.can_be_tagged);
  }
  return NULL;
}

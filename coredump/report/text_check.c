#include "coredump/report/fold.h"
#include "coredump/report/reasons.h"
#include "coredump/report/report.h"
#include "coredump/report/text_parts.h"
#include "coredump/report/words.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
  ROW_BYTES = 16,
  BRIEF_ROWS = 4, // of the overwritten range, without the table of slots
};

struct tally {
  size_t damaged;
  const struct frame *first, *last; // of the damaged
  enum shstk_slot_kind first_kind;
};

static struct tally count_slots(const struct trace *trace) {
  struct tally tally = {0};
  for (size_t i = 0; i < trace->frames.count; i++) {
    const struct frame *frame = &trace->frames.items[i];
    for (unsigned kind = 0; kind < SLOT_KINDS; kind++) {
      if (frame->slots[kind].state != SLOT_DAMAGED)
        continue;
      if (!tally.damaged++) {
        tally.first = frame;
        tally.first_kind = kind;
      }
      tally.last = frame;
    }
  }
  return tally;
}

static void print_damage(const struct printer *printer, struct tally tally) {
  print(printer, "%ps the %s of #%zu is ", STYLED(ALERT, "Stack damaged:"),
        words_slot(printer->engine->target->arch, tally.first_kind).text,
        frame_own_number(tally.first));
  print_word(printer, tally.first->slots[tally.first_kind].found);
  if (tally.damaged > 1)
    fprintf(printer->out, "; %zu slots are wrong", tally.damaged);
  if (tally.last != tally.first)
    fprintf(printer->out, ", up to #%zu", frame_own_number(tally.last));
  fputs(".\n", printer->out);
}

static void print_bytes(const struct printer *printer, uint64_t address, const uint8_t *bytes,
                        size_t count) {
  print(printer, "  %ps ", STYLED_ADDRESS(address));
  for (size_t i = 0; i < count; i++)
    fprintf(printer->out, " %02x", bytes[i]);
  fprintf(printer->out, "%*s  |", (int)(3 * (ROW_BYTES - count)), "");
  for (size_t i = 0; i < count; i++)
    fputc(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '.', printer->out);
  fputs("|\n", printer->out);
}

// As hexdump -C does, with a star for rows that repeat the one before.
static void print_overwritten(const struct printer *printer, struct range range) {
  struct excerpt excerpt = excerpt_read(printer->engine->target, range);
  size_t shown = 0, rows = 0;
  fprintf(printer->out, "Overwritten: about %" PRIu64 " bytes, from 0x%" PRIx64 ".\n",
          range_size(range), range.start);
  for (bool is_folding = false; shown < excerpt.count;) {
    const uint8_t *row = excerpt.bytes + shown;
    size_t count = MIN(excerpt.count - shown, ROW_BYTES);
    bool repeats = shown && count == ROW_BYTES && memcmp(row, row - ROW_BYTES, count) == 0;
    if (!repeats && rows++ == BRIEF_ROWS && !printer->options->check)
      break;
    if (!repeats)
      print_bytes(printer, range.start + shown, row, count);
    else if (!is_folding)
      fputs("  *\n", printer->out);
    is_folding = repeats;
    shown += count;
  }
  if (shown < range_size(range)) {
    print_format(printer, SHSTK_STYLE_ASIDE, "  ... and %" PRIu64 " more",
                 range_size(range) - shown);
    fputc('\n', printer->out);
  }
}

static void print_area(const struct printer *printer, const struct memory_area *area) {
  if (area->variable)
    print(printer, "the global %ps", STYLED(VARIABLE, area->variable));
  else if (area->module)
    print(printer, "the data of %ps", STYLED(FILE, basename(area->module->path)));
  else
    fputs("the heap", printer->out);
}

static void print_origin(const struct printer *printer, const struct trace *trace) {
  struct range copy = trace->copied_from.range, outside = trace->began_outside.range;
  if (range_size(outside)) {
    fputs("The write began outside this thread's stack, in ", printer->out);
    print_area(printer, &trace->began_outside);
    fprintf(printer->out, ", at about 0x%" PRIx64 ".\n", outside.start);
  }
  if (range_size(copy)) {
    fputs("Likely source: ", printer->out);
    print_area(printer, &trace->copied_from);
    fprintf(printer->out, ", which has the same %" PRIu64 " bytes at 0x%" PRIx64 ".\n",
            range_size(copy), copy.start);
  }
}

void print_verdict(const struct printer *printer, const struct trace *trace) {
  struct tally tally = count_slots(trace);
  if (tally.first) {
    print_damage(printer, tally);
  } else if (trace->verdict == SHSTK_VERDICT_INTACT) {
    struct coverage coverage = trace->coverage;
    fprintf(printer->out, "Stack intact: %zu of %zu return addresses match%s.\n", coverage.checked,
            coverage.total,
            coverage.checked < coverage.total ? "; the rest have no shadow entry" : "");
  } else {
    print(printer, "Stack damage unknown: %ps.\n",
          STYLED(PLAIN, reason_describe(printer->engine, trace, &trace->unknown).text));
  }
  // Without a shadow stack, the bytes are the reader's only way to weigh the verdict.
  if (range_size(trace->overwritten) && (printer->options->check || !trace->shadow.kind))
    print_overwritten(printer, trace->overwritten);
  print_origin(printer, trace);
  print_blame(printer, trace);
}

static void print_outcome(const struct printer *printer, const struct trace *trace,
                          const struct frame *frame, const struct slot *slot) {
  static const char *const routes[] = {
      [PLACED_BY_SIZE] = " (placed by its machine code)",
      [PLACED_BY_SEARCH] = " (placed by search)",
      [PLACED_BY_RECOVERY] = NULL,
  };
  if (slot->state == SLOT_DAMAGED)
    print_word(printer, slot->found);
  else if (slot->state == SLOT_INTACT)
    fputs(trace->shadow.kind ? "intact" : "as expected", printer->out);
  else
    fputs("not found", printer->out);
  if (slot == &frame->slots[SHSTK_SLOT_RETURN_ADDRESS] && routes[frame->placement])
    print_text(printer, SHSTK_STYLE_ASIDE, routes[frame->placement]);
}

static bool is_listed(const struct slot *slot) {
  return slot->state != SLOT_UNCHECKED && slot->state != SLOT_SPENT;
}

static void print_address_cell(const struct printer *printer, bool is_known, uint64_t address) {
  if (is_known)
    print(printer, "%ps  ", STYLED_ADDRESS(address));
  else
    fprintf(printer->out, "%-20s", "?");
}

static void print_slots(const struct printer *printer, const struct listing *listing,
                        size_t index) {
  const struct frame *frame = &listing->frames->items[index];
  size_t rows = 0;
  fprintf(printer->out, "#%-5zu ", frame_own_number(frame));
  print_cell(printer, SHSTK_STYLE_FUNCTION, site_label(frame->site).text, listing->name_width);
  for (int kind = SLOT_KINDS - 1; kind >= 0; kind--) {
    const struct slot *slot = &frame->slots[kind];
    if (!is_listed(slot))
      continue;
    fprintf(printer->out, "%*s  %-14s  ", rows++ ? listing->name_width + 7 : 0, "",
            words_slot(printer->engine->target->arch, kind).text);
    print_address_cell(printer, slot->state != SLOT_LOST, slot->address);
    print_address_cell(printer, kind == SHSTK_SLOT_FRAME_POINTER || slot->expected, slot->expected);
    print_outcome(printer, listing->trace, frame, slot);
    fputc('\n', printer->out);
  }
  if (!rows)
    print(printer, "%ps\n", STYLED(ASIDE, frame->is_restorer ? "  signal frame" : "  not checked"));
}

// A damaged slot always gets its own row.
static bool slots_alike(const struct listing *listing, size_t a, size_t b) {
  const struct frame *left = &listing->frames->items[a], *right = &listing->frames->items[b];
  for (size_t kind = 0; kind < SLOT_KINDS; kind++)
    if (left->slots[kind].state != right->slots[kind].state)
      return false;
  return !frame_is_damaged(left);
}

void print_slot_table(const struct printer *printer, const struct trace *trace) {
  struct listing listing = {&trace->frames,      trace,
                            print_slots,         slots_alike,
                            trace->frames.count, listing_name_width(&trace->frames)};
  fprintf(printer->out, "\n%-6s %-*s  %-14s  %-18s  %-18s  %s\n", "Frame", listing.name_width,
          "Function", "Slot", "At", "Expected", "Found");
  print_folded(printer, &listing);
  fputc('\n', printer->out);
}

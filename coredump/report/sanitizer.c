// The report in the form of AddressSanitizer's, which fuzzing tools parse.
//
// ClusterFuzz takes the kind and the address from the line with "ERROR:", and its crash state from
// the first three numbered frames, wherever they are. CASR takes the access from the next two
// lines, and the frames from "#0" to the first empty line. Neither knows of gaps. So the numbered
// frames start at the signature's first function and end at a gap, and all others are listed
// without numbers. Text from the program goes on the line with "SUMMARY:", which ClusterFuzz passes
// over.
#include "common/signal_names.h"
#include "common/text.h"
#include "coredump/report/report.h"
#include "coredump/report/text_parts.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#define TOOL "ShadowStackSanitizer"

enum {
  DEFAULT_LIMIT = 256, // of frames in a list, as in the sanitizers' own reports
  // ClusterFuzz makes a size up to this a part of the crash's type, and writes {*} for any other.
  // How far one bug overruns depends on its input, so a small size is given as {*} too.
  LARGEST_NAMED_SIZE = 16,
};

struct finding {
  struct short_text kind;
  bool is_signal; // as opposed to an overflow
  uint64_t address;
  uint64_t size; // of a smash; 0 where unknown
};

// One of the calls of a trace.
struct position {
  size_t frame, call;
};

static struct finding describe_smash(const struct trace *trace, const struct frame *holder) {
  struct finding smash = {{"stack-buffer-overflow"},
                          .address = trace->overwritten.start,
                          .size = range_size(trace->overwritten)};
  if (!smash.size)
    smash.address = trace->fortified.destination ?: frame_sp(holder);
  return smash;
}

// A handler that has caught a fault ends the program by some other signal.
static int find_signal(const struct crash_cause *cause, int last) {
  if (!cause->kind || !cause->in_handler)
    return last;
  if (cause->kind == SHSTK_CRASH_DIVISION_BY_ZERO)
    return SIGFPE;
  return cause->kind == SHSTK_CRASH_INSTRUCTION ? SIGILL : SIGSEGV;
}

// Where there is no address the program counter stands in, for 0 would pass for a null pointer.
static struct finding describe_crash(const struct analysis *analysis, const struct frame *frame) {
  const struct crash_cause *cause = &analysis->cause;
  const struct crash_signal *signal = &analysis->engine.target->signal;
  struct finding crash = {{"stack-overflow"}, .address = frame->site->pc};
  if (cause->has_address)
    crash.address = cause->address;
  else if (signal->has_code && signal_has_fault_address(signal->number, signal->code))
    crash.address = signal->address;
  crash.is_signal = cause->kind != SHSTK_CRASH_STACK_EXHAUSTED;
  struct short_text name = words_signal(find_signal(cause, signal->number));
  if (crash.is_signal)
    snprintf(crash.kind.text, sizeof crash.kind.text, "%s",
             name.text + (strncmp(name.text, "SIG", 3) == 0 ? 3 : 0));
  return crash;
}

static void print_heading(const struct printer *printer, const struct analysis *analysis,
                          const struct finding *finding, const struct frame *frame, bool is_smash) {
  const struct crash_cause *cause = &analysis->cause;
  FILE *out = printer->out;
  int32_t pid = analysis->engine.target->process_id, tid = analysis->traces[0].thread->tid;
  fprintf(out, "==%d==ERROR: " TOOL ": %s on %saddress 0x%012" PRIx64, pid, finding->kind.text,
          finding->is_signal ? "unknown " : "", finding->address);
  fprintf(out, " %spc 0x%012" PRIx64 " bp 0x%012" PRIx64 " sp 0x%012" PRIx64,
          is_smash ? "at " : "(", frame->site->pc,
          frame_knows(frame, REGISTER_FP) ? frame_fp(frame) : 0,
          frame_knows(frame, REGISTER_SP) ? frame_sp(frame) : 0);
  if (is_smash) {
    fputs("\nWRITE of size ", out);
    finding->size > LARGEST_NAMED_SIZE ? fprintf(out, "%" PRIu64, finding->size)
                                       : fputs("{*}", out);
    fprintf(out, " at 0x%012" PRIx64 " thread", finding->address);
  }
  fprintf(out, " T%d%s\n", tid, is_smash ? "" : ")");
  if (finding->is_signal &&
      (cause->kind == SHSTK_CRASH_BAD_ACCESS || cause->kind == SHSTK_CRASH_MISALIGNED_ACCESS))
    fprintf(out, "==%d==The signal is caused by a %s memory access.\n", pid,
            cause->writes ? "WRITE" : "READ");
}

// The parsers would take a part of a path with these characters for a part of the function.
static void print_place(const struct printer *printer, const struct site *site,
                        const struct sym_location *location) {
  if (location->file && location->line && !strpbrk(location->file, " ():"))
    print(printer, "%s:%" PRIu64, location->file, (uint64_t)location->line);
  else if (site->module && site->has_offset)
    print(printer, "(%s+0x%" PRIx64 ")", site->module->path, site->offset);
  else
    fputs("(<unknown module>)", printer->out);
}

enum listing {
  UNNUMBERED,
  NUMBERED,
  FOLDED, // and numbered. How often a function has called itself depends on the input
};

static void print_call(const struct printer *printer, struct call call) {
  if (call.location->function)
    print(printer, "in %s ", call.location->function);
  print_place(printer, call.site, call.location);
  fputc('\n', printer->out);
}

// Prints the calls from one position up to another. False if the limit has cut them short.
static bool print_calls(const struct printer *printer, const struct frames *frames,
                        struct position at, struct position end, enum listing listing) {
  size_t limit = printer->options->limit ?: DEFAULT_LIMIT, number = 0, folded = 0;
  for (const char *last = NULL; number < limit && (at.frame < end.frame || at.call < end.call);) {
    const struct frame *frame = &frames->items[at.frame];
    const struct sym_location *locations;
    size_t count = site_locations(frame->site, &locations);
    const char *function = locations[at.call].function;
    if (listing == UNNUMBERED && frame->gap_before && !at.call)
      fputs("    ... frames may be missing here\n", printer->out);
    if (listing == FOLDED && last && strings_equal(last, function)) {
      folded++;
    } else {
      fputs("    ", printer->out);
      if (listing != UNNUMBERED)
        fprintf(printer->out, "#%zu 0x%" PRIx64 " ", number, frame->site->pc);
      print_call(printer, (struct call){frame->site, &locations[at.call]});
      number++;
    }
    last = function;
    at = at.call + 1 < count ? (struct position){at.frame, at.call + 1}
                             : (struct position){at.frame + 1, 0};
  }
  fputc('\n', printer->out);
  if (folded)
    fprintf(printer->out, "Left out: %zu call%s by a function of itself.\n", folded,
            plural(folded));
  return at.frame == end.frame && at.call == end.call;
}

static void print_stack(const struct printer *printer, const struct trace *trace,
                        struct position first, enum listing listing) {
  const struct frames *frames = &trace->frames;
  struct position gap = {first.frame + 1, 0}, end = {frames->count, 0};
  while (gap.frame < frames->count && !frames->items[gap.frame].gap_before)
    gap.frame++;
  bool is_whole = print_calls(printer, frames, first, gap, listing);
  if (is_whole && gap.frame < frames->count) {
    fputs("Callers further out:\n", printer->out);
    is_whole = print_calls(printer, frames, gap, end, UNNUMBERED);
  }
  if (!is_whole || trace->outer_frames_lost)
    fputs(is_whole ? "The outermost callers are lost.\n" : "More callers are left out.\n",
          printer->out);
  if (first.frame || first.call) {
    fputs("Below the first frame, innermost first:\n", printer->out);
    print_calls(printer, frames, (struct position){0}, first, UNNUMBERED);
  }
}

// With no crash there is no line with "ERROR:", and so nothing that a parser would report.
static void print_stacks(const struct printer *printer, const struct analysis *analysis) {
  size_t limit = printer->options->thread_limit ?: SIZE_MAX;
  for (size_t i = 0; i < analysis->count && i < limit; i++) {
    const struct trace *trace = &analysis->traces[i];
    fprintf(printer->out, "==%d==Thread T%d has not crashed\n", analysis->engine.target->process_id,
            trace->thread->tid);
    if (trace->frames.count)
      print_stack(printer, trace, (struct position){0}, NUMBERED);
  }
}

static void print_summary(const struct printer *printer, const struct crash_cause *cause,
                          const struct finding *finding, struct call call) {
  print(printer, "SUMMARY: " TOOL ": %s ", finding->kind.text);
  print_place(printer, call.site, call.location);
  if (call.location->function)
    print(printer, " in %s", call.location->function);
  if (*cause->exception_type)
    print(printer, "; uncaught %s", cause->exception_type);
  if (*cause->message)
    print(printer, "; %s", cause->message);
  fputc('\n', printer->out);
}

void report_sanitizer(FILE *out, struct analysis *analysis, const char *signature,
                      const struct signature_basis *basis,
                      const struct shstk_report_options *options) {
  struct shstk_report_options plain = {.limit = options->limit,
                                       .thread_limit = options->thread_limit};
  struct printer printer = {out, &plain, &analysis->engine, ""};
  const struct trace *trace = &analysis->traces[0];
  if (!signature || !trace->frames.count || !(trace->crashed || basis->is_smash))
    return print_stacks(&printer, analysis);
  const struct frame *frame = &trace->frames.items[basis->named_frame];
  const struct sym_location *locations;
  size_t count = site_locations(frame->site, &locations);
  struct position first = {basis->named_frame, basis->is_smash ? count - 1 : basis->named_call};
  struct finding finding =
      basis->is_smash ? describe_smash(trace, frame) : describe_crash(analysis, frame);
  print_heading(&printer, analysis, &finding, frame, basis->is_smash);
  // ClusterFuzz looks for the cycle of an exhausted stack itself.
  print_stack(&printer, trace, first, finding.is_signal || basis->is_smash ? FOLDED : NUMBERED);
  print_blame(&printer, trace);
  print(&printer, "Signature: %s\n", signature);
  print_summary(&printer, &analysis->cause, &finding,
                (struct call){frame->site, &locations[first.call]});
}

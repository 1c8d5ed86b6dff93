/* A trace as symbolizer markup. shstk-symbolize(1) describes the format, which logs store. */
#include <errno.h>

#include "common/sized.h"
#include "runtime/abi/shstk.h"
#include "runtime/lib/log/module.h"
#include "runtime/lib/log/table.h"
#include "runtime/lib/sys/peek.h"
#include "runtime/lib/sys/process.h"
#include "runtime/lib/trace/trace.h"

#define DEFAULT_FRAMES 64
#define MAX_FRAMES 1024
#define MAX_TEXT_BYTES ((size_t)128 << 10)
#define KNOWN_FLAGS (SHSTK_LOG_BARE | SHSTK_LOG_FIRST_PC)

struct trace {
  struct shstk_log_options options;
  void *const *frames;
  size_t count;
  bool first_is_pc;
  bool live; /* as for shstk_table_add */
  bool cut;
  bool no_stack;
};

static bool take_options(const struct shstk_log_options *given, struct shstk_log_options *options) {
  *options = (struct shstk_log_options){0};
  if (given && !sized_read(options, sizeof *options, given))
    return false;
  if (!options->max_frames)
    options->max_frames = DEFAULT_FRAMES;
  return !(options->flags & ~KNOWN_FLAGS) && options->max_frames <= MAX_FRAMES &&
         options->skip <= MAX_FRAMES && !(options->context && options->frames);
}

/* One more than is shown, to tell whether there are more. */
static size_t frames_to_capture(const struct shstk_log_options *options) {
  return options->frames ? 1 : options->skip + options->max_frames + 1;
}

/* A live return address has its call before it, in the same page unless it starts one. */
ALWAYS_INLINE bool is_readable(const void *address, bool live) {
  return live && (uintptr_t)address % PAGE_BYTES != 0;
}

/* As far as can be told with no system call. */
ALWAYS_INLINE bool may_be_signal_trampoline(const void *address, bool live) {
  if (ARCH_KERNEL_HAS_TRAMPOLINE && shstk_process.kernel_trampoline)
    return (uintptr_t)address == shstk_process.kernel_trampoline;
  return __builtin_expect((uintptr_t)address % ARCH_TRAMPOLINE_ALIGNMENT == 0, 0) &&
         (!is_readable(address, live) || arch_is_signal_trampoline(address));
}

static bool is_signal_trampoline(const void *address, bool live) {
  unsigned char copy[ARCH_TRAMPOLINE_BYTES];
  if (!may_be_signal_trampoline(address, live))
    return false;
  return is_readable(address, live) ||
         (shstk_peek(copy, (uintptr_t)address, sizeof copy) && arch_is_signal_trampoline(copy));
}

static void gather(struct trace *trace, struct caller caller, void **room) {
  const struct shstk_log_options *options = &trace->options;
  struct frames list = {room, frames_to_capture(options), .shows_gaps = true};
  if (options->context) {
    trace->no_stack = !shstk_trace_interrupted(options->context, &list);
  } else if (!options->frames) {
    trace->live = true;
    trace->no_stack = !shstk_trace_from(caller, &list);
    if (trace->no_stack)
      frames_add(&list, caller.pc);
  }
  void *const *frames = options->frames ? options->frames : room;
  size_t count = options->frames ? options->frame_count : frames_stored(&list);
  size_t skip = options->skip < count ? options->skip : count;
  bool starts_at_pc = options->context || (options->frames && options->flags & SHSTK_LOG_FIRST_PC);
  trace->first_is_pc = skip ? is_signal_trampoline(frames[skip - 1], trace->live) : starts_at_pc;
  trace->frames = frames + skip;
  trace->cut = count - skip > options->max_frames;
  trace->count = trace->cut ? options->max_frames : count - skip;
}

#define FRAME_LINE_BYTES (sizeof "{{{bt:9999::ra}}}\n" + HEX_BYTES)
_Static_assert(MAX_FRAMES <= SHORT_DECIMAL_LIMIT, "an index must be a short decimal");

/* Writes eight bytes, which is one store, of which only those of `string` count. */
#define PUT_PADDED(at, string) ((char *)memcpy(at, (char[8]){string}, 8) + strlen(string))

ALWAYS_INLINE char *put_frame(char *at, size_t index, const void *address, bool is_pc) {
  at = put_short_decimal(PUT_PADDED(at, "{{{bt:"), index);
  at = put_hex(PUT_PADDED(at, ":0x"), (uintptr_t)address);
  return is_pc ? PUT_PADDED(at, ":pc}}}\n") : PUT_PADDED(at, ":ra}}}\n");
}

/* Makes lines in place, from frame `index` on, while they are sure to fit and to need no remark.
 * Returns the next index. */
ALWAYS_INLINE size_t add_plain_frames(struct text *text, const struct trace *trace, size_t index,
                                      size_t gaps, size_t prefix_length) {
  if (text->length >= text->size)
    return index;
  size_t fitting = (text->size - text->length) / (prefix_length + FRAME_LINE_BYTES);
  size_t end = fitting < trace->count - index ? index + fitting : trace->count;
  /* A store of a character could change any member, for all that the compiler knows. */
  void *const *frames = trace->frames;
  const char *prefix = text->prefix;
  bool live = trace->live;
  char *at = text->buffer + text->length;
  for (;
       index < end && frames[index] != FRAME_GAP && !may_be_signal_trampoline(frames[index], live);
       index++) {
    const void *address = frames[index];
    if (prefix_length)
      at = mempcpy(at, prefix, prefix_length);
    at = put_frame(at, index - gaps, address, false);
  }
  text->length = (size_t)(at - text->buffer);
  return index;
}

/* Returns whether it is a signal's restorer, which the place where the signal struck follows. */
static bool add_frame(struct text *text, const struct trace *trace, size_t index, size_t gaps,
                      bool is_pc) {
  const void *address = trace->frames[index];
  bool is_restorer = is_signal_trampoline(address, trace->live && !is_pc);
  char line[FRAME_LINE_BYTES];
  text_start(text, "");
  text_add_bytes(text, line,
                 (size_t)(put_frame(line, index - gaps, address, is_pc || is_restorer) - line));
  return is_restorer;
}

static void add_frames(struct text *text, const struct trace *trace) {
  bool is_pc = trace->first_is_pc;
  for (size_t index = 0, gaps = 0; index < trace->count; index++) {
    /* With no prefix, the loop is compiled without a call. */
    if (!is_pc)
      index = text->prefix_length ? add_plain_frames(text, trace, index, gaps, text->prefix_length)
                                  : add_plain_frames(text, trace, index, gaps, 0);
    if (index == trace->count)
      break;
    bool is_gap = trace->frames[index] == FRAME_GAP;
    if (is_gap)
      text_start(text, "... frames may be missing here\n");
    is_pc = !is_gap && add_frame(text, trace, index, gaps, is_pc);
    gaps += is_gap;
  }
}

static void add_trace(struct text *text, const struct trace *trace) {
  const struct shstk_log_options *options = &trace->options;
  text->prefix = options->prefix;
  text->prefix_length = options->prefix ? strlen(options->prefix) : 0;
  if (!(options->flags & SHSTK_LOG_BARE))
    shstk_table_add(text, trace->frames, trace->count, trace->live);
  if (options->heading) {
    text_start(text, options->heading);
    text_add(text, "\n");
  }
  add_frames(text, trace);
  if (trace->no_stack)
    text_start(text, "... callers unknown: this thread has no shadow stack\n");
  if (trace->cut) {
    text_start(text, "... cut: more than ");
    shstk_text_add_decimal(text, trace->count);
    text_add(text, " frames\n");
  }
}

/* The text is built on the stack, so that a short trace needs little of a handler's. */
static int write_trace(int descriptor, const struct trace *trace) {
  const size_t frame_bytes = sizeof "{{{bt:99:0x7fffffffffff:ra}}}\n", other_bytes = 1024;
  size_t prefix_bytes = trace->options.prefix ? strlen(trace->options.prefix) : 0;
  size_t size = trace->count * (prefix_bytes + frame_bytes) + other_bytes;
  while (size <= MAX_TEXT_BYTES) {
    char buffer[size];
    struct text text = {.buffer = buffer, .size = size};
    add_trace(&text, trace);
    if (text.length <= size)
      return shstk_text_write(&text, descriptor);
    size = text.length;
  }
  return -E2BIG;
}

__attribute__((noinline)) int(shstk_log_trace)(int descriptor,
                                               const struct shstk_log_options *options) {
  struct trace trace = {0};
  if (!take_options(options, &trace.options))
    return -EINVAL;
  void *room[frames_to_capture(&trace.options)];
  gather(&trace, CALLER(), room);
  return write_trace(descriptor, &trace);
}

__attribute__((noinline)) int(shstk_format_trace)(char *buffer, size_t size,
                                                  const struct shstk_log_options *options) {
  struct trace trace = {0};
  if (!take_options(options, &trace.options))
    return -EINVAL;
  void *room[frames_to_capture(&trace.options)];
  gather(&trace, CALLER(), room);
  struct text text = {.buffer = buffer, .size = size};
  add_trace(&text, &trace);
  return shstk_text_finish(&text);
}

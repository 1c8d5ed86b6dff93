#include "coredump/blame/writes/arguments.h"

#include "coredump/blame/writes/format.h"

#include <sys/param.h>

enum {
  STACK_ARGUMENTS = 4, // that a call is taken to have at most
  MAX_FIELDS = 16,

  // These number the writes of one call, after those through its arguments.
  WRITE_THROUGH_STRUCTURE = MAX_FIELDS + 4,
  WRITE_THROUGH_HEAP,
  WRITE_THROUGH_OLD_HEAP,
};

// The number counts from 1.
static struct datum argument(const struct arguments *arguments, unsigned number) {
  const struct arch *arch = arguments->arch;
  struct state *state = arguments->state;
  if (number <= arch->argument_count)
    return state->registers[arch->argument_registers[number - 1]];
  uint64_t offset = (uint64_t)(number - 1 - arch->argument_count) * WORD_BYTES;
  return state_peek(state, state->registers[REGISTER_SP].low + offset);
}

// The same for a callee whose parameters are not known. Arguments are set in order, and since the
// last call.
static unsigned count_arguments(const struct arguments *arguments) {
  const struct arch *arch = arguments->arch;
  unsigned count = arch->argument_count;
  while (count && !(arguments->state->fresh & REGISTER_BIT(arch->argument_registers[count - 1])))
    count--;
  return count == arch->argument_count ? count + STACK_ARGUMENTS : count;
}

uint64_t arguments_reach(const struct arguments *arguments) {
  uint64_t places = 0;
  for (unsigned number = count_arguments(arguments); number; number--)
    places |= state_reachable(arguments->state, argument(arguments, number));
  return places;
}

void arguments_spoil(const struct arguments *arguments) {
  for (unsigned number = count_arguments(arguments); number; number--)
    state_spoil(arguments->state, argument(arguments, number));
  arguments->state->registers[arguments->arch->result_register] = datum_unknown(0);
}

static struct write blank_write(const struct arguments *arguments, unsigned number,
                                enum content content) {
  return (struct write){.argument = number,
                        .callee = arguments->callee,
                        .content = content,
                        .destination = datum_unknown(0),
                        .size = datum_unknown(0),
                        .source = datum_unknown(0)};
}

static void add_indirect(const struct arguments *arguments, unsigned number, enum route route,
                         uint64_t places) {
  struct write write = blank_write(arguments, number, CONTENT_UNKNOWN);
  write.route = route;
  write.places = places;
  if (places)
    arguments->add_write(arguments->context, write);
}

static void add_direct(const struct arguments *arguments, struct write write) {
  write.places = datum_places(arguments->state->places, write.destination);
  if (write.places)
    arguments->add_write(arguments->context, write);
}

void arguments_give_to_unknown(const struct arguments *arguments) {
  uint64_t given = 0;
  for (unsigned number = count_arguments(arguments); number; number--) {
    struct write write = blank_write(arguments, number, CONTENT_UNKNOWN);
    write.destination = argument(arguments, number);
    given |= datum_places(arguments->state->places, write.destination);
    add_direct(arguments, write);
  }
  add_indirect(arguments, WRITE_THROUGH_STRUCTURE, ROUTE_POINTED_TO,
               (arguments_reach(arguments) | state_published(arguments->state)) & ~given);
  arguments_spoil(arguments);
}

void arguments_add_escaped(const struct arguments *arguments, uint64_t places, uint64_t recent) {
  add_indirect(arguments, WRITE_THROUGH_HEAP, ROUTE_ESCAPED, places & recent);
  add_indirect(arguments, WRITE_THROUGH_OLD_HEAP, ROUTE_LONG_ESCAPED, places & ~recent);
}

static void add_fields(const struct arguments *arguments, unsigned format_number) {
  struct literal format = literal_read(arguments->modules, argument(arguments, format_number));
  const char *rest = format.text;
  for (unsigned number = format_number + 1; number <= MAX_FIELDS; number++) {
    struct write write = blank_write(arguments, number, CONTENT_STRING);
    if (format.is_whole ? !format_next_field(&rest, &write.size.high)
                        : number > count_arguments(arguments))
      break;
    write.destination = argument(arguments, number);
    add_direct(arguments, write);
  }
}

static struct datum multiply(struct datum a, struct datum b) {
  struct datum factor = datum_is_constant(a) ? a : b;
  return datum_is_constant(factor) && factor.low <= INT32_MAX
             ? datum_sum(datum_constant(0), datum_is_constant(a) ? b : a, (int64_t)factor.low)
             : datum_unknown(0);
}

// Where the source is one of several constants, the first and the last stand for them all.
static uint64_t most_written(struct modules *modules, struct datum source, enum content content) {
  if (source.on_stack)
    return UNBOUNDED;
  struct literal first = literal_read(modules, datum_constant(source.low ?: source.high));
  struct literal last = literal_read(modules, datum_constant(source.high));
  return MAX(literal_most_written(first, content == CONTENT_FORMAT),
             literal_most_written(last, content == CONTENT_FORMAT));
}

// The checking version of a function has further arguments, and only its destination matters.
static void add_library_write(const struct arguments *arguments,
                              const struct library_function *function) {
  struct write write = blank_write(arguments, function->destination, function->content);
  write.destination = argument(arguments, function->destination);
  if (!write.destination.on_stack || write.callee.is_checked)
    return add_direct(arguments, write);
  if (function->appends)
    write.destination.high = UNBOUNDED;
  if (function->source)
    write.source = argument(arguments, function->source);
  else if (function->content == CONTENT_FILL)
    write.source = datum_constant(0);
  if (function->size)
    write.size = argument(arguments, function->size);
  if (function->count)
    write.size = multiply(write.size, argument(arguments, function->count));
  if (write.size.on_stack)
    write.size = datum_unknown(0);
  if (function->content == CONTENT_STRING || function->content == CONTENT_FORMAT) {
    uint64_t most = most_written(arguments->modules, write.source, function->content);
    if (most < write.size.high)
      write.size = (struct datum){.high = most};
  }
  write.width = 1;
  add_direct(arguments, write);
}

void arguments_give_to_library(const struct arguments *arguments) {
  const struct library_function *function = arguments->callee.library;
  struct datum result = function->result ? argument(arguments, 1) : datum_unknown(0);
  if (function->content == CONTENT_UNKNOWN)
    return arguments_give_to_unknown(arguments);
  if (function->content == CONTENT_FIELDS)
    add_fields(arguments, function->source);
  else if (function->destination)
    add_library_write(arguments, function);
  if (function->result == RESULT_WITHIN_FIRST)
    result = datum_sum(result, datum_unknown(0), 1);
  arguments_spoil(arguments);
  arguments->state->registers[arguments->arch->result_register] = result;
}

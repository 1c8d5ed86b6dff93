// Overflows in frames where more than one variable could be to blame. Each prints the one that is.
#include "scenario.h"

#include <alloca.h>
#include <stdio.h>

static const char *sentence(void) {
  static char text[512];
  for (size_t i = 0; i + 1 < sizeof text; i++)
    text[i] = "pack my box with five dozen jugs "[i % 33];
  return text;
}

// It leaves no text on the stack, as dprintf would.
static void blame(const char *name) {
  if (write(STDOUT_FILENO, name, strlen(name)) < 0)
    _exit(1);
}

enum aftermath {
  LOWER_WAS_FULL,
  LOWER_WAS_SHORT,
  UPPER_IS_REUSED,
  TEXT_IS_SPLIT,
};

REAL void two_paths(enum aftermath aftermath) {
  char from[64], to[64];
  static char *lower, *upper, *guilty;
  static size_t size, at;
  lower = (uintptr_t)from < (uintptr_t)to ? from : to;
  upper = lower == from ? to : from;
  guilty = aftermath == LOWER_WAS_FULL || aftermath == LOWER_WAS_SHORT ? upper : lower;
  blame(guilty == from ? "from" : "to");
  fill(lower, 0, sizeof from);
  copy(lower, sentence() + 5, aftermath == LOWER_WAS_SHORT ? 10 : sizeof from);
  size = through(guilty, NEXT_SLOT(from));
  copy(guilty, sentence(), size);
  if (aftermath == UPPER_IS_REUSED) {
    lower[sizeof from - 1] = '\0';
    copy(upper, "done", sizeof "done");
  }
  for (at = 0; aftermath == TEXT_IS_SPLIT && at < 100; at++)
    if (lower[at] == ' ')
      lower[at] = '\0';
  crash_here(); // @two_paths
  ESCAPE(from);
  ESCAPE(to);
}

SCENARIO(full_neighbour) {
  two_paths(LOWER_WAS_FULL); // @full_neighbour
  NO_TAIL_CALL();
}

SCENARIO(short_neighbour) {
  two_paths(LOWER_WAS_SHORT); // @short_neighbour
  NO_TAIL_CALL();
}

SCENARIO(reused_neighbour) {
  two_paths(UPPER_IS_REUSED); // @reused_neighbour
  NO_TAIL_CALL();
}

SCENARIO(split_text) {
  two_paths(TEXT_IS_SPLIT); // @split_text
  NO_TAIL_CALL();
}

struct token {
  const char *text;
  size_t length;
};

REAL void split(struct token *tokens, size_t size) {
  for (size_t i = 0; i * sizeof *tokens < size; i++)
    tokens[i] = (struct token){sentence() + i * i % 200, i * 7 % 11};
}

REAL void tokenize(void) {
  struct token tokens[12];
  blame("tokens");
  split(tokens, through(tokens, NEXT_SLOT(tokens)));
  crash_here(); // @tokenize
  ESCAPE(tokens);
}

SCENARIO(structure_overflow) {
  tokenize(); // @structure_overflow
  NO_TAIL_CALL();
}

REAL void fill_variable_array(size_t size) {
  char fixed[32];
  char sized[size];
  blame("sized");
  fill(fixed, 0, sizeof fixed);
  copy(sized, sentence(), through(sized, OWN_SLOT(fixed)));
  ESCAPE(fixed);
  crash_here(); // @fill_variable_array
  NO_TAIL_CALL();
}

SCENARIO(variable_array_overflow) {
  static volatile size_t size = 40;
  fill_variable_array(size); // @variable_array_overflow
  NO_TAIL_CALL();
}

REAL void fill_allocated(size_t size) {
  char bystander[32];
  char *area = alloca(size);
  fill(bystander, 0, sizeof bystander);
  copy(area, sentence(), through(area, OWN_SLOT(bystander)));
  crash_here(); // @fill_allocated
  ESCAPE(bystander);
}

SCENARIO(alloca_overflow) {
  static volatile size_t size = 40;
  fill_allocated(size); // @alloca_overflow
  NO_TAIL_CALL();
}

REAL void read_header(void) {
  struct {
    long kind, length;
  } header;
  char body[48];
  blame("header");
  fill(body, 0, sizeof body);
  copy(&header, sentence(), through(&header, NEXT_SLOT(header)));
  crash_here(); // @read_header
  ESCAPE(body);
  ESCAPE(&header);
}

SCENARIO(plain_structure_overflow) {
  read_header(); // @plain_structure_overflow
  NO_TAIL_CALL();
}

// Its buffer is never written, so it holds what the overflow left there.
REAL void acknowledge(void) {
  char reply[48];
  ESCAPE(reply);
}

// With optimization, the function that returns by the overwritten slot is not the guilty one.
REAL void receive_and_leave(void) {
  {
    char request[96];
    blame("request");
    copy(request, sentence(), through(request, NEXT_SLOT(request)));
  }
  acknowledge();
}

SCENARIO(overflow_before_tail_call) {
  receive_and_leave();
  NO_TAIL_CALL();
}

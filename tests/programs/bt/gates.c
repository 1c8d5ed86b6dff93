// gates CASE: crashes where a function has its entry, and where it has none. With -DRELAY it is a
// library that the program calls through.
#include "scenario.h"

void relay(void (*work)(void));

#ifdef RELAY

void relay(void (*work)(void)) {
  work();
  NO_TAIL_CALL();
}

#else

static int *volatile nowhere;
static volatile size_t surplus;
static void *other_caller;

// Where the slot lies below the buffer, as with GCC on AArch64, it takes a stray write.
REAL void overrun(char *from, volatile void *slot) {
  from = from < (char *)slot ? from : (char *)slot;
  memset(from, 'A', through(from, (const char *)slot));
}

REAL void at_return(void) {
  char name[24];
  overrun(name, RETURN_SLOT);
  ESCAPE(name);
}

// The path that makes no call has no entry, so the other pops before the two join. Past there the
// function can only crash, and the loop keeps the compiler from giving each path its own copy.
REAL void before_join(void) {
  if (!surplus) {
    char field[24];
    overrun(field, RETURN_SLOT);
    ESCAPE(field);
  }
  while (*nowhere || surplus)
    surplus = surplus / 3 + 1;
}

REAL void in_leaf(void) {
  *nowhere = 1;
}

REAL void swap_caller(void) {
  USE_RETURN_SLOT;
  if (!other_caller) {
    other_caller = __builtin_return_address(0);
    return;
  }
  *RETURN_SLOT = other_caller;
  *nowhere = 1;
  ESCAPE(other_caller);
}

REAL void decoy(void) {
  swap_caller();
  NO_TAIL_CALL();
}

static void (*chosen)(void);

// Its frame can be found only by the frame pointer that its callee saves.
REAL void dispatch(void) {
  char area[surplus + 1];
  ESCAPE(area);
  chosen();
  ESCAPE(area);
}

int main(int argc, char **argv) {
  static const struct scenario cases[] = {{"at_return", at_return},
                                          {"before_join", before_join},
                                          {"in_leaf", in_leaf},
                                          {"swap_caller", swap_caller}};
  for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++)
    if (strcmp(argv[1], cases[i].name) == 0)
      chosen = cases[i].run;
  decoy();
  relay(dispatch);
  return 1;
}

#endif

// recovery SCENARIO LOST ENDING: a buffer overflow through LOST return addresses, with no shadow
// stack. First it writes the true callers of parse_field, as libgcc unwinds them, to ./truth.
//
// ENDING is `text` or `zeros`, after which parse_field returns; `trap`, text and a crash before the
// return; or `byte`, the same with zeros that take only one byte of the last return address.
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#define REAL __attribute__((noipa))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define ESCAPE(buffer) __asm__ volatile("" : : "r"(buffer) : "memory")

void library_parse(void);

static int lost;
static const char *ending;
static volatile int yes = 1;
static FILE *truth;
static char *first_slot, *last_slot;

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *argument) {
  int *caller = argument;
  // What libgcc calls a frame's CFA is its stack pointer, which lies above its pc's slot.
  uintptr_t *slot = (uintptr_t *)_Unwind_GetCFA(context) - 1, pc = _Unwind_GetIP(context);
  if (*caller > 0 && pc) {
    while (*slot != pc)
      slot--;
    fprintf(truth, "%#lx %p\n", pc, (void *)slot);
  }
  if (*caller == 1)
    first_slot = (char *)slot;
  if (*caller == lost)
    last_slot = (char *)slot;
  ++*caller;
  return _URC_NO_REASON;
}

REAL static void overflow(char *buffer) {
  int caller = -1; // this function; parse_field is 0
  _Unwind_Backtrace(note_frame, &caller);
  fclose(truth);
  if (lost) {
    char *end = last_slot + (strcmp(ending, "byte") == 0 ? 1 : sizeof(void *));
    bool zeros = strcmp(ending, "zeros") == 0 || strcmp(ending, "byte") == 0;
    // On AArch64, a function's own slot lies below its locals.
    char *start = buffer < first_slot ? buffer : first_slot - sizeof(void *);
    memset(start, zeros ? 0 : 'A', (size_t)(end - start));
  }
  yes = strcmp(ending, "trap") == 0 || strcmp(ending, "byte") == 0;
}

REAL static void parse_field(void) {
  char field[24];
  overflow(field);
  if (yes)
    __builtin_trap();
}

// A function that makes one call, from a frame with so many bytes of locals.
#define CALLER(name, bytes, call)                                                                  \
  REAL static void name(void) {                                                                    \
    char locals[bytes];                                                                            \
    ESCAPE(locals);                                                                                \
    call;                                                                                          \
    NO_TAIL_CALL();                                                                                \
  }

CALLER(parse_line, 16, parse_field())
CALLER(parse_file, 48, parse_line())
CALLER(load, 80, parse_file())
CALLER(direct, 16, load())

static void *worker(void *unused) {
  direct();
  return unused;
}

static void thread(void) {
  pthread_t other;
  pthread_create(&other, NULL, worker, NULL);
  pthread_join(other, NULL);
}

static void *stale_address;

REAL static void descend(int depth) {
  stale_address = __builtin_return_address(0);
  if (depth)
    descend(depth - 1);
  NO_TAIL_CALL();
}

REAL static void with_dead_buffer(void) {
  void *volatile dead[64];
  int found = 0;
  ESCAPE(dead);
  for (int i = 0; i < 64; i++)
    found += dead[i] == stale_address;
  if (found < 4)
    exit(2);
  parse_field();
  NO_TAIL_CALL();
}

CALLER(stale, 16, descend(40); with_dead_buffer())

REAL static void forward(void) {
  parse_line();
}

CALLER(before_tail_call, 48, forward())
CALLER(tail_call, 16, before_tail_call())

REAL __attribute__((cold)) static void complain(void) {
  NO_TAIL_CALL();
}

REAL static void with_cold_part(void) {
  char locals[48];
  ESCAPE(locals);
  if (yes) {
    complain();
    parse_field();
  }
  NO_TAIL_CALL();
}

CALLER(cold, 16, with_cold_part())

// Its frame is too small for any longer path through a pointer to fit in its place.
REAL static void callback(void) {
  parse_field();
  NO_TAIL_CALL();
}

static void (*volatile hook)(void) = callback;
CALLER(call_hook, 16, hook())
CALLER(pointer, 16, call_hook())

// Two handlers are called in turn from one place. The first leaves a return address in the dead
// locals of the second, from where the stack unwinds as well as from a live one.
REAL static void note_address(void) {
  stale_address = __builtin_return_address(0);
}

struct request {
  void (*handle)(struct request *);
  struct request *next;
};

REAL static void first_handler(struct request *request) {
  char locals[96];
  ESCAPE(locals);
  note_address();
  ESCAPE(request);
}

REAL static void second_handler(struct request *request) {
  void *volatile dead[32];
  int found = 0;
  ESCAPE(dead);
  for (int i = 0; i < 32; i++)
    found += dead[i] == stale_address;
  if (!found)
    exit(2);
  parse_field();
  ESCAPE(request);
}

REAL static void dispatch(struct request *request) {
  for (; request; request = request->next)
    request->handle(request);
}

static struct request second = {second_handler, NULL}, first = {first_handler, &second};
CALLER(handlers, 16, dispatch(&first))

// Its earlier call leaves a return address in the room that it then takes for an array.
REAL static void with_array(void) {
  note_address();
  void *volatile dead[yes * 8];
  ESCAPE(dead);
  parse_line();
  NO_TAIL_CALL();
}

CALLER(array, 16, with_array())

REAL void parse_for_library(void) {
  parse_line();
}

CALLER(call_library, 16, library_parse())
CALLER(plt, 16, call_library())

// So far apart that all but the lowest byte of a return address tells them apart.
__attribute__((aligned(256))) static void left(void);
__attribute__((aligned(256))) static void right(void);
CALLER(left, 32, parse_field())
CALLER(right, 32, parse_field())

REAL static void either(void) {
  if (yes)
    left();
  else
    right();
}

CALLER(two_paths, 16, either())

REAL static void parse_twice(void) {
  parse_field();
  parse_field();
  NO_TAIL_CALL();
}

CALLER(two_calls, 16, parse_twice())

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(void);
  } scenarios[] = {
      {"direct", direct},       {"thread", thread},     {"stale", stale}, {"tail_call", tail_call},
      {"cold", cold},           {"pointer", pointer},   {"plt", plt},     {"two_paths", two_paths},
      {"two_calls", two_calls}, {"handlers", handlers}, {"array", array},
  };
  if (argc != 4 || !(truth = fopen("truth", "w")))
    return 2;
  lost = (int)strtol(argv[2], NULL, 10);
  ending = argv[3];
  for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
    if (strcmp(argv[1], scenarios[i].name) == 0)
      scenarios[i].run();
  return 2;
}

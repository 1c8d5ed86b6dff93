// bugs NAME LENGTH BYTE: one bug of several. The numbers vary its input, and never which bug it is.
#include <assert.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define REAL __attribute__((noinline))
#define ESCAPE(object) __asm__ volatile("" : : "r"(object) : "memory")

static size_t length;
static int byte;
static char *volatile nowhere;

REAL static void fill(volatile char *to, size_t size) {
  for (size_t i = 0; i < size; i++)
    to[i] = (char)byte;
}

REAL static void read_name(void) {
  char name[24];
  fill(name, length);
  ESCAPE(name);
}

REAL static void read_title(void) {
  char title[24];
  fill(title, length);
  ESCAPE(title);
}

// Its room takes the rest of an overflow, which would otherwise run off the stack.
REAL static void parse(void (*read_field)(void)) {
  char room[512];
  ESCAPE(room);
  read_field();
  ESCAPE(room);
}

static inline __attribute__((always_inline)) void store(void) {
  nowhere[length] = 1; // @store
}

REAL static void look_up(size_t depth) {
  depth ? look_up(depth - 1) : store();
  ESCAPE(depth);
}

REAL static void copy_in_libc(void) {
  memcpy(nowhere, &length, length % 8 + 1);
  ESCAPE(length);
}

REAL static void validate(void) {
  assert(!length);
}

REAL static void release_twice(void) {
  char *volatile block = malloc(length);
  free(block);
  free(block); // NOLINT(clang-analyzer-unix.Malloc)
  ESCAPE(length);
}

REAL static void term(void);

REAL static void expression(void) {
  if (length)
    term();
  ESCAPE(length);
}

REAL static void term(void) {
  char room[length % 200 + 1];
  fill(room, sizeof room);
  expression();
  ESCAPE(room);
}

REAL static void give_up(int number) {
  (void)number;
  abort();
}

int main(int argc, char **argv) {
  if (argc != 4)
    return 2;
  length = strtoul(argv[2], NULL, 0);
  byte = (int)strtol(argv[3], NULL, 0);
  if (strcmp(argv[1], "name") == 0)
    parse(read_name);
  else if (strcmp(argv[1], "title") == 0)
    parse(read_title);
  else if (strcmp(argv[1], "null") == 0 ||
           (strcmp(argv[1], "caught") == 0 && signal(SIGSEGV, give_up) != SIG_ERR))
    look_up(length % 5);
  else if (strcmp(argv[1], "libc") == 0)
    copy_in_libc();
  else if (strcmp(argv[1], "assert") == 0)
    validate();
  else if (strcmp(argv[1], "free") == 0)
    release_twice();
  else if (strcmp(argv[1], "recurse") == 0)
    expression();
  return 0;
}

// Overflows that _FORTIFY_SOURCE stops. The first argument names a function, and the second says
// how many bytes it is given. A function whose name starts with "outside" overruns no stack buffer.
#include <alloca.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define USE(pointer) __asm__ volatile("" ::"r"(pointer) : "memory")

struct record {
  long number;
  char name[24];
  long after;
};

char input[512], global[24];
struct record global_record;
volatile size_t length, three = 3, room = 24;

APART void by_strcpy(void) {
  char buffer[24];
  strcpy(buffer, input);
  USE(buffer);
}

static inline __attribute__((always_inline)) void inlined_copy(void) {
  char buffer[24];
  memcpy(buffer, input, length);
  USE(buffer);
}

APART void by_inlined_call(void) {
  inlined_copy();
}

APART void by_sprintf(void) {
  char buffer[24];
  sprintf(buffer, "%zu:%s", three, input);
  USE(buffer);
}

APART void by_read(void) {
  char buffer[24];
  if (read(open("/dev/zero", O_RDONLY), buffer, length) > 0)
    USE(buffer);
}

APART void at_an_index(void) {
  char buffer[24];
  memcpy(buffer + three, input, length);
  USE(buffer);
}

APART void when_realigned(void) {
  _Alignas(64) char buffer[24];
  memcpy(buffer, input, length);
  USE(buffer);
}

APART void of_alloca(void) {
  char *buffer = alloca(24);
  memcpy(buffer, input, length);
  USE(buffer);
}

APART void set_name(struct record *record, const char *name) {
  strcpy(record->name, name);
  USE(input);
}

APART void of_the_caller(void) {
  struct record record;
  set_name(&record, input);
  USE(&record);
}

// The size is the one that a compiler would pass if it knew it, as from an access attribute.
APART void fill(const char *from, char *buffer, size_t size) {
#if _FORTIFY_SOURCE
  __builtin___memcpy_chk(buffer, from, length, size);
#else
  USE(size);
  memcpy(buffer, from, length);
#endif
}

APART void pass_on(char *buffer) {
  fill(input, buffer, room);
  USE(input);
}

APART void through_a_tail_call(void) {
  char buffer[24];
  pass_on(buffer);
  USE(buffer);
}

APART void outside_in_a_global(void) {
  char copy[sizeof input];
  memcpy(copy, input, sizeof input);
  USE(copy);
  strcpy(global, copy);
  USE(global);
}

APART void outside_in_the_heap(void) {
  char *block = malloc(24);
  memcpy(block, input, length);
  USE(block);
}

APART void outside_by_a_tail_call(void) {
  char copy[sizeof input];
  USE(copy);
  fill(copy, global, room);
  USE(copy);
}

APART void outside_in_a_member(void) {
  set_name(&global_record, input);
  USE(input);
}

// The frame above the overflow takes all that the input can write.
APART void dispatch(const char *name) {
  char padding[1024];
#define TRY(function) strcmp(name, #function) ? (void)0 : function()
  TRY(by_strcpy), TRY(by_inlined_call), TRY(by_sprintf), TRY(by_read), TRY(at_an_index);
  TRY(when_realigned), TRY(of_alloca), TRY(of_the_caller), TRY(through_a_tail_call);
  TRY(outside_in_a_global), TRY(outside_in_the_heap), TRY(outside_by_a_tail_call);
  TRY(outside_in_a_member);
  USE(padding);
}

int main(int count, char **arguments) {
  if (count != 3)
    return 2;
  length = strtoul(arguments[2], NULL, 10);
  memset(input, 'A', length);
  dispatch(arguments[1]);
  return 0;
}

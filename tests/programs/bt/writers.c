// Stack buffer overflows, each beside innocent writes. The argument selects one. The line that
// overflows ends in the case's name, and the buffer is always called `guilty`.
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static char letters[400];
const char *volatile text = letters;
volatile size_t length = sizeof letters - 1, few = 8;
volatile int never;

APART void by_strcpy(void) {
  char guilty[32], other[64];
  snprintf(other, sizeof other, "%s", text);
  strcpy(guilty, text); // @by_strcpy
  USE(guilty);
  USE(other);
}

APART void by_strcat(void) {
  char guilty[48];
  strcpy(guilty, never ? "/var/" : "/tmp/");
  USE(guilty);
  strcat(guilty, text); // @by_strcat
  USE(guilty);
}

APART void by_one_format(void) {
  char guilty[40];
  if (never) {
    sprintf(guilty, "error %d: %s", never, text);
    USE(guilty);
  }
  sprintf(guilty, "%d", never);
  USE(guilty);
  sprintf(guilty, "user=%s;", text); // @by_one_format
  USE(guilty);
}

APART void by_scanf(void) {
  char key[16], guilty[32];
  int number;
  sscanf(text, "%15s%n%[^=]", key, &number, guilty); // @by_scanf
  USE(key);
  USE(guilty);
}

APART void by_fgets(void) {
  char header[16], guilty[64];
  FILE *file = fmemopen(letters, sizeof letters, "r");
  USE(fgets(header, sizeof header, file));
  USE(fgets(guilty, 300 + never, file)); // @by_fgets
}

APART void by_read(void) {
  unsigned char guilty[64];
  int ends[2];
  if (pipe(ends) != 0 || write(ends[1], text, length) < 0)
    return;
  USE(read(ends[0], guilty, length)); // @by_read
  USE(guilty);
}

APART void by_unchecked_copy(void) {
  char checked[64], guilty[64];
  size_t first = few, second = length;
  if (first > sizeof checked)
    return;
  memcpy(checked, text, first);
  USE(checked);
  memcpy(guilty, text, second); // @by_unchecked_copy
  USE(guilty);
}

APART void by_one_fill(void) {
  char blanks[64], guilty[64];
  memset(blanks, ' ', few);
  USE(blanks);
  memset(guilty, '*', length); // @by_one_fill
  USE(guilty);
}

// The indexes of these loops are static, since the overflow would change a local.
APART void by_loop(void) {
  static size_t count;
  char guilty[32];
  for (count = 0; letters[count]; count++)
    guilty[count] = (char)(letters[count] ^ 0x20); // @by_loop
  USE(guilty);
}

APART void by_numbers(void) {
  static size_t count;
  int squares[24], guilty[16];
  for (int i = 0; i < 24; i++) {
    squares[i] = i * i;
    USE(squares);
  }
  static int *to;
  to = guilty;
  USE(to);       // or the compiler ends the loop with the array
  USE(getpid()); // with no shadow stack, only a call shows which function has returned
  for (count = 0; count < length / 4; count++)
    to[count] = (int)count * 7 + 100; // @by_numbers
  USE(guilty);
}

APART char *put_word(char *to, const char *from) {
  while (*from)
    *to++ = *from++; // @by_callees
  return to;
}

APART char *put_quote(char *to) {
  *to = '"';
  return to + 1;
}

APART void put_quoted(char *to, const char *from) {
  to = put_word(put_quote(to), from);
  *put_quote(to) = '\0';
}

APART void by_callees(void) {
  char guilty[32];
  put_quoted(guilty, text);
  USE(guilty);
}

struct sink {
  size_t used;
  char *bytes;
};

APART void put_bytes(struct sink *sink, const char *from, size_t count) {
  size_t used = sink->used;
  sink->used += count;
  memcpy(sink->bytes + used, from, count); // @by_structure
}

APART void by_structure(void) {
  char guilty[32];
  struct sink sink = {0, guilty};
  put_bytes(&sink, text, length);
  USE(guilty);
}

char *cursor;

APART void put_at_cursor(void) {
  strcpy(cursor, text); // @by_global
}

APART void by_global(void) {
  char guilty[32];
  cursor = guilty;
  put_at_cursor();
  USE(cursor);
}

APART void drain(struct sink *sink) {
  memcpy(sink->bytes, text, length);
}

APART void by_heap(void) {
  char guilty[32];
  struct sink *sink = malloc(sizeof *sink);
  sink->bytes = guilty;
  drain(sink); // @by_heap
  USE(letters);
}

APART void produce(char *to) {
  strcpy(to, text);
}

void (*volatile producer)(char *) = produce;

APART void by_pointer(void) {
  char guilty[32];
  producer(guilty); // @by_pointer
  USE(guilty);
}

APART void by_switch(void) {
  char guilty[32];
  switch (few) {
  case 5:
    strncpy(guilty, text, 20);
    break;
  case 6:
    sprintf(guilty, "%zu", length);
    break;
  case 7:
    memset(guilty, 0, length);
    break;
  case 8:
    memmove(guilty + 2, text, length); // @by_switch
    break;
  case 9:
    puts("nine");
    break;
  case 10:
    strcpy(guilty, "ten");
    break;
  default:
    return;
  }
  USE(guilty);
}

APART void by_variable_array(void) {
  char guilty[few * 2];
  strcpy(guilty, text); // @by_variable_array
  USE(guilty);
}

APART void by_alloca(void) {
  char bystander[32];
  char *area = alloca(few * 2);
  snprintf(bystander, sizeof bystander, "%zu", few);
  USE(bystander);
  strcpy(area, text); // @by_alloca
  USE(area);
}

APART void by_countdown(void) {
  static int left;
  char guilty[32];
  static char *to;
  to = guilty;
  USE(getpid());
  for (left = (int)length; left--;)
    to[left] = letters[left]; // @by_countdown
  USE(guilty);
}

APART void by_negative_length(void) {
  char guilty[64];
  int size = -(int)few;
  strcpy(guilty, "none");
  USE(guilty);
  if (size < (int)sizeof guilty)
    snprintf(guilty, (unsigned short)size, "%s", text); // @by_negative_length
  USE(guilty);
}

APART void put_rest(char *to, const char *from) {
  if (*from)
    put_rest(to + 1, from + 1);
  *to = *from; // @by_recursion
}

APART void by_recursion(void) {
  char guilty[32];
  put_rest(guilty, text);
  USE(guilty);
}

#define CASE(name)                                                                                 \
  if (strcmp(wanted, #name) == 0) {                                                                \
    name();                                                                                        \
    USE(letters);                                                                                  \
    return;                                                                                        \
  }

// With GCC for Arm, an overflow spares its own function's return address, and destroys this one's.
APART void dispatch(const char *wanted) {
  CASE(by_strcpy);
  CASE(by_strcat);
  CASE(by_one_format);
  CASE(by_scanf);
  CASE(by_fgets);
  CASE(by_read);
  CASE(by_unchecked_copy);
  CASE(by_one_fill);
  CASE(by_loop);
  CASE(by_numbers);
  CASE(by_callees);
  CASE(by_structure);
  CASE(by_global);
  CASE(by_heap);
  CASE(by_pointer);
  CASE(by_switch);
  CASE(by_variable_array);
  CASE(by_alloca);
  CASE(by_countdown);
  CASE(by_negative_length);
  CASE(by_recursion);
}

int main(int count, char **arguments) {
  char room[1024] = "";
  for (size_t i = 0; i < length; i++)
    letters[i] = (char)('a' + i * i % 23);
  USE(room);
  dispatch(arguments[count - 1]);
  USE(room);
  return 0;
}

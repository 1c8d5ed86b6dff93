// No overflow: a buffer is exactly full, and the registers that are saved above it hold the text
// that follows. The program then takes one of those for a pointer.
#include <string.h>
#include <unistd.h>

#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

static const union {
  char text[96];
  long words[12];
} input = {"the quick brown fox jumps over the lazy dog, and packs a box with five dozen jugs"};
const long *volatile words = input.words;

__attribute__((noinline)) static void take_name(void) {
  char name[32];
  strncpy(name, (const char *)words, sizeof name);
  USE(name);
  USE(getpid());
  __asm__ volatile("" : : : "rbx", "r12", "r13", "r14", "r15", "memory");
}

int main(void) {
  const long *from = words;
  long a = from[4], b = from[5], c = from[6], d = from[7], e = from[8];
  take_name();
  USE(b);
  USE(c);
  USE(d);
  USE(e);
  *(volatile char *)a = 0;
}

// Prints a word of its input, $WORD and its architecture, and then dies of a signal.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

int main(void) {
  char word[16];
  struct utsname system;
  if (scanf("%15s", word) != 1 || uname(&system) != 0)
    return 1;
  printf("%s %s %s\n", word, getenv("WORD"), system.machine);
  fflush(stdout);
  return raise(SIGTERM);
}

// Records the stack while it is still intact, by libgcc's unwinder. The first line has the address
// of the buffer and of main. Each further line has a return address and that of its slot.
#include "planted.h"

#include <stdio.h>
#include <stdlib.h>
#include <unwind.h>

int main(int argc, char **argv);

int planted_bug = -1;

__attribute__((constructor)) static void select_bug(void) {
  const char *number = getenv("PLANTED_BUG");
  if (number)
    planted_bug = (int)strtol(number, NULL, 10);
}

static _Unwind_Reason_Code write_frame(struct _Unwind_Context *context, void *out) {
  if (_Unwind_GetIP(context))
    fprintf(out, "%lx %lx\n", _Unwind_GetIP(context), _Unwind_GetCFA(context) - sizeof(void *));
  return _URC_NO_REASON;
}

int planted_record(const void *buffer) {
  static int recorded;
  if (recorded++)
    return 1;
  FILE *out = fopen(getenv("PLANTED_TRUTH"), "w");
  if (!out)
    exit(1);
  fprintf(out, "%p %p\n", buffer, (void *)main);
  _Unwind_Backtrace(write_frame, out);
  fclose(out);
  return 1;
}

// A plugin that smashes the stack of whatever loads it. First it writes the true return addresses,
// from libgcc's unwinder, to the file "truth".
#include <execinfo.h>
#include <stdio.h>
#include <string.h>

static void record_callers(void) {
  void *frames[256];
  int count = backtrace(frames, 256);
  FILE *truth = fopen("truth", "w");
  for (int i = 2; i < count; i++)
    fprintf(truth, "%p\n", frames[i]);
  fclose(truth);
}

static void copy_name(size_t size) {
  char name[16];
  memset(name, 'A', size);
}

__attribute__((constructor)) static void start_plugin(void) {
  record_callers();
  copy_name(1024);
}

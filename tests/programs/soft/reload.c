/* reload LIBRARY...: loads each in turn, and has it call back. Exits with 0 if each capture equals
 * backtrace(3)'s, and the libraries have all had one address. With FRAME_BYTES, it is such a
 * library. */
#include <dlfcn.h>
#include <execinfo.h>
#include <shstk.h>
#include <string.h>

#ifdef FRAME_BYTES
int call_back(int (*function)(void)) {
  volatile char frame[FRAME_BYTES];
  frame[0] = (char)function();
  return frame[0];
}
#else
static int differs(void) {
  void *ours[16], *true_frames[16];
  size_t count = shstk_capture(ours, 16);
  return count != (size_t)backtrace(true_frames, 16) ||
         memcmp(ours + 1, true_frames + 1, (count - 1) * sizeof *ours) != 0;
}

int main(int argc, char **argv) {
  void *first = NULL;
  differs(); /* This loads libgcc. */
  for (int i = 1; i < argc; i++) {
    void *library = dlopen(argv[i], RTLD_NOW);
    int (*call_back)(int (*)(void)) = dlsym(library, "call_back");
    first = first ?: (void *)call_back;
    if (first != call_back || call_back(differs) || call_back(differs))
      return i;
    dlclose(library);
  }
  return 0;
}
#endif

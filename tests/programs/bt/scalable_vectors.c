// Crashes under two functions that keep SVE vectors in their frames, so that their CFI counts in
// vector lengths. The argument is the length to run with, in bytes.
#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>
#include <stdlib.h>
#include <sys/prctl.h>

#define APART __attribute__((noipa))

int cells[64];

APART int store(int *pointer) {
  *pointer = 1;
  return 2;
}

APART int inner(int *pointer) {
  svint32_t kept = svld1(svptrue_b32(), cells);
  int result = store(pointer);
  svst1(svptrue_b32(), cells, kept);
  return result;
}

// A function that takes a vector must also save the vector registers for its caller.
APART int outer(svint32_t kept, int *pointer) {
  int result = inner(pointer);
  svst1(svptrue_b32(), cells, kept);
  return result;
}

APART int start(void) {
  return outer(svdup_s32(1), NULL) + 1;
}

int main(int count, char **arguments) {
  if (count != 2 || prctl(PR_SVE_SET_VL, atoi(arguments[1])) < 0)
    return 1;
  return start() + 1;
}
#endif

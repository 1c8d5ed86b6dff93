// Crashes with a return address overwritten, in a function that tail calls led to. ENTRY is
// `straight`, from which one path leads there, or `either`, from which two do.
#define APART __attribute__((noinline))

volatile int choice, sum;
int *volatile nowhere;

APART void spoil(void *volatile *slot) {
  *slot = (void *)0x4141414141414141;
  *nowhere = 0;
}

APART int victim(int number) {
  spoil((void **)__builtin_frame_address(0) + 1);
  return number + sum;
}

APART int last(int number) {
  return victim(number + 3);
}

APART int left(int number) {
  return last(number * 5);
}

APART int right(int number) {
  return last(number * 7);
}

APART int either(int number) {
  if (choice)
    return left(number);
  sum++;
  return right(number + 2);
}

APART int straight(int number) {
  return left(number + 1);
}

int main(void) {
  sum += ENTRY(choice);
  return sum;
}

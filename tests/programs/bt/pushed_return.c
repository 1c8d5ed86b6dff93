// Crashes in a function that was entered by a jump, with a label for its return address.
int *volatile nowhere;

__attribute__((noinline, used)) void crash(void) {
  *nowhere = 1;
}

__attribute__((noinline)) int pretend_to_call(void) {
#ifdef __x86_64__
  __asm__ volatile("lea 1f(%%rip), %%rax; push %%rax; jmp crash; 1: nop" ::: "rax", "memory");
#else
  __asm__ volatile("adr x30, 1f; b crash; 1: nop" ::: "x30", "memory");
#endif
  return 1;
}

int main(void) {
  return pretend_to_call() + 1;
}

// A library for busy.c, with one function called NAME.
void NAME(void (*spin)(long)) {
  spin(200000);
  __asm__ volatile("");
}

// Built several times over with another NAME, so that each build has the same size and layout.
#ifndef NAME
#define NAME plugin
#endif

__attribute__((noinline)) static void NAME(void (*callback)(void)) {
  callback();
  __asm__ volatile("");
}

void enter(void (*callback)(void)) {
  NAME(callback);
  __asm__ volatile("");
}

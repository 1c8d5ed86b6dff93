// Preloaded into GDB, and linked with -z initfirst. AddressSanitizer would otherwise start at the
// first malloc, which one of GDB's libraries makes with the locale's lock held, and GDB would hang.
void __asan_init(void);

__attribute__((constructor)) static void start(void) {
  __asan_init();
}

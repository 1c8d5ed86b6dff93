// What reading.c shares with its library.
#define KEEP(object) __asm__ volatile("" : : "r"(object) : "memory")
#define FUNCTION __attribute__((noipa))

void library_entry(void (*callback)(void));
void library_smash(void (*crash)(void));

// Overwrites the frame up to and including the function's own return address. Its variables are
// static, so that they are out of the way.
#define SMASH(buffer)                                                                              \
  do {                                                                                             \
    static void **slot;                                                                            \
    static volatile char *at;                                                                      \
    slot = (void **)__builtin_dwarf_cfa() - 1;                                                     \
    while (*slot != __builtin_return_address(0))                                                   \
      slot--;                                                                                      \
    for (at = (char *)slot > (buffer) ? (buffer) : (char *)(slot - 1); at < (char *)(slot + 1);    \
         at++)                                                                                     \
      *at = 'A';                                                                                   \
  } while (0)

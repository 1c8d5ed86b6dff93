// What reading.c shares with its library.
#define KEEP(object) __asm__ volatile("" : : "r"(object) : "memory")
#define FUNCTION __attribute__((noipa))

void library_entry(void (*callback)(void));
void library_smash(void (*crash)(void));

// Overwrites the frame up to and including the function's own return address. Its variables are
// static, so that they are out of the way.
#ifdef __aarch64__
#define RETURN_SLOT ((char *)__builtin_frame_address(0) + 8)
#else
#define RETURN_SLOT ((char *)__builtin_dwarf_cfa() - 8)
#endif
#define SMASH(buffer)                                                                              \
  do {                                                                                             \
    static volatile char *slot, *at;                                                               \
    slot = RETURN_SLOT;                                                                            \
    for (at = slot > (buffer) ? (buffer) : slot - 8; at < slot + 8; at++)                          \
      *at = 'A';                                                                                   \
  } while (0)

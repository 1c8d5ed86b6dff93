// Lets a program say where its own calls are, so that no other tool has to be believed.
#ifndef PROBE_H
#define PROBE_H

#ifdef __cplusplus
extern "C" {
#endif

// Prints the label, then its own return address: as the file numbers it, and as the process does.
void probe(const char *label);

// Prints the process's maps.
void print_maps(void);

extern volatile int sink;

#ifdef __cplusplus
}
#endif

// The store keeps the call from becoming a jump.
#define PROBE(label) (probe(label), sink = __LINE__)
#define INLINED static inline __attribute__((always_inline))
#define FRAME __attribute__((noinline))

#endif

// Moves its code as huge-page helpers do, then waits for its input to end, and crashes.
// The argument says where to: "anonymous" memory, a "file", or memory that is then "rewritten".
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/machine.h"

#define KEPT __attribute__((noinline))

static int *volatile nowhere;
static volatile int sink;

KEPT static void inner(void) {
  char byte;
  if (write(1, "ready\n", 6) == 6 && read(0, &byte, 1) <= 0)
    *nowhere = 1;
}

// The padding is never run.
KEPT static void outer(void) {
  __asm__ volatile(BY_MACHINE("jmp", "b") " 1f; padding: .fill 32, 1, 0xcc; 1:");
  inner();
  sink++;
}

static int move_code(struct dl_phdr_info *program, size_t unused, void *place) {
  extern char padding[] __attribute__((visibility("hidden")));
  (void)unused;
  const ElfW(Phdr) *code = program->dlpi_phdr;
  while (code->p_type != PT_LOAD || !(code->p_flags & PF_X))
    code++;
  char *start = (char *)((program->dlpi_addr + code->p_vaddr) & -4096UL);
  size_t size = (code->p_vaddr % 4096 + code->p_memsz + 4095) & -4096UL;
  int file = strcmp(place, "file") == 0 ? memfd_create("huge", 0) : -1;
  if (file >= 0 && ftruncate(file, (off_t)size) != 0)
    _exit(2);
  char *copy =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | (file < 0 ? MAP_ANON : 0), file, 0);
  memcpy(copy, start, size);
  if (strcmp(place, "rewritten") == 0)
    memset(copy + (padding - start), 0x90, 32);
  if (mprotect(copy, size, PROT_READ | PROT_EXEC) != 0 ||
      mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED)
    _exit(2);
  return 1;
}

int main(int argc, char **argv) {
  if (argc > 1)
    dl_iterate_phdr(move_code, argv[1]);
  outer();
  return sink;
}

// chain [OPTION...] LINK...: builds a chain of calls, outermost first, and crashes at its end.
//
// A link is `compiled`, `signal` or one of the kinds of generated code below. Link N of the latter
// runs at CODE + N * ROOM, so an address tells which link a frame is. The options are:
//
//   -s   first leave a stale chain of compiled calls, from the call that starts the real one
//   -w   print "ready" and wait for the end of the input, instead of crashing
//   -o   overflow a buffer in the last function
//   -j   register the ELF file that follows with GDB's JIT interface
//   -c   make that list go round in a circle
//   -m   keep the code in a memfd, as JITs do that map it twice
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef HARDWARE
#include "bt/scenario.h"
#endif

#define CODE ((char *)0x10000000)
#define ROOM 256

// Each function calls the next link's with the next link.
struct link {
  int (*function)(const struct link *);
};

// A kind that ends in `_blind` has a trap in place of its epilogue, so that its code tells nothing.
#define KIND(name, prologue, call, epilogue)                                                       \
  ".balign 256; .asciz \"" #name "\"; .balign 32;" prologue ";" call ";" epilogue ";"              \
  ".balign 256; .asciz \"" #name "_blind\"; .balign 32;" prologue ";" call ";" TRAP ";"

// clang-format off
#ifdef __x86_64__
#define TRAP "ud2"
#define CALL "add $8, %rdi; call *(%rdi)"
#define KINDS \
  KIND(record, "push %rbp; mov %rsp, %rbp; sub $64, %rsp", CALL, "leave; ret") \
  KIND(bare, "sub $520, %rsp", CALL, "add $520, %rsp; ret") \
  KIND(reuse, "push %rbp; sub $512, %rsp; mov $0x4141414141414141, %rbp", CALL, \
       "add $512, %rsp; pop %rbp; ret") \
  KIND(inside, "push %rbp; sub $512, %rsp; lea 480(%rsp), %rbp", CALL, \
       "add $512, %rsp; pop %rbp; ret") \
  KIND(loop, "push %rbp; mov %rsp, %rbp; lea 1f(%rip), %rax; push %rax; push %rax; " \
       "mov %rsp, %rbp; mov %rbp, (%rsp)", CALL "; 1:", "add $16, %rsp; pop %rbp; ret") \
  KIND(jump, "push %rbp; mov %rsp, %rbp; lea 1f(%rip), %rax; push %rax", \
       "add $8, %rdi; jmp *(%rdi); .fill 8, 1, 0x90; 1:", "leave; ret") \
  KIND(leaf, "xor %eax, %eax", "mov (%rax), %eax", "ret")
#else
#define TRAP "udf 0"
#define CALL "ldr x1, [x0, 8]!; blr x1"
#define KINDS \
  KIND(record, "stp x29, x30, [sp, -80]!; mov x29, sp", CALL, "ldp x29, x30, [sp], 80; ret") \
  KIND(bare, "str x30, [sp, -16]!; sub sp, sp, 512", CALL, \
       "add sp, sp, 512; ldr x30, [sp], 16; ret") \
  KIND(reuse, "stp x29, x30, [sp, -16]!; sub sp, sp, 512; mov x29, 0x4141", CALL, \
       "add sp, sp, 512; ldp x29, x30, [sp], 16; ret") \
  KIND(inside, "stp x29, x30, [sp, -16]!; sub sp, sp, 512; add x29, sp, 480", CALL, \
       "add sp, sp, 512; ldp x29, x30, [sp], 16; ret") \
  KIND(loop, "stp x29, x30, [sp, -16]!; sub sp, sp, 16; mov x29, sp; adr x1, 1f; " \
       "stp x29, x1, [sp]", CALL "; 1:", "add sp, sp, 16; ldp x29, x30, [sp], 16; ret") \
  KIND(jump, "stp x29, x30, [sp, -16]!; mov x29, sp; adr x30, 1f", \
       "ldr x16, [x0, 8]!; br x16; nop; 1:", "ldp x29, x30, [sp], 16; ret") \
  KIND(leaf, "mov x1, 0", "ldr w0, [x1]", "ret")
#endif
// clang-format on

__asm__(".section .rodata; .balign 256; kinds:" KINDS ".balign 256; .byte 0; .text");
extern const char kinds[] __attribute__((visibility("hidden")));

struct code_entry {
  struct code_entry *next, *previous;
  void *image;
  size_t size;
};

struct {
  unsigned version, action;
  struct code_entry *relevant, *first;
} __jit_debug_descriptor = {1};

static int waits, overflows;
static const struct link *interrupted;
static int *volatile nowhere;

__attribute__((noipa)) static int last(const struct link *link) {
  char buffer[16];
  if (overflows)
    memset(buffer, 'A', (size_t)overflows);
  __asm__ volatile("" : : "r"(buffer), "r"(link) : "memory");
  if (!waits)
    return *nowhere = 1;
  return write(1, "ready\n", 6) + read(0, buffer, 1) == 6 ? 0 : 1;
}

__attribute__((noipa)) static int compiled(const struct link *link) {
  return link[1].function(link + 1) * 2;
}

__attribute__((noipa)) static void handler(int number) {
  _exit(interrupted[1].function(interrupted + 1) + number);
}

__attribute__((noipa)) static int raises(const struct link *link) {
  interrupted = link;
  signal(SIGUSR1, handler);
  return raise(SIGUSR1) * 2;
}

__attribute__((noipa)) static int returns(const struct link *link) {
  return link == NULL;
}

__attribute__((noipa)) static int stale(const struct link *link) {
  volatile char room[80];
  room[0] = 0;
  return link[1].function(link + 1) * 2 + room[0];
}

__attribute__((noipa)) static int enter(const struct link *link) {
  return link->function(link) * 2;
}

static void register_file(const char *path) {
  struct code_entry *entry = calloc(1, sizeof *entry);
  entry->image = malloc(1 << 16);
  entry->size = fread(entry->image, 1, 1 << 16, fopen(path, "rb"));
  if ((entry->next = __jit_debug_descriptor.first))
    entry->next->previous = entry;
  __jit_debug_descriptor.first = entry;
}

static char *map_code(int in_memfd) {
  int file = in_memfd ? memfd_create("code", 0) : -1;
  if (in_memfd && ftruncate(file, 16 * ROOM) != 0)
    exit(2);
  return mmap(CODE, 16 * ROOM, PROT_READ | PROT_WRITE | PROT_EXEC,
              MAP_FIXED | (in_memfd ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS), file, 0);
}

static struct link generate(const char *name, char *code) {
  if (strcmp(name, "compiled") == 0 || strcmp(name, "signal") == 0)
    return (struct link){*name == 'c' ? compiled : raises};
  const char *kind = kinds;
  for (; strcmp(kind, name) != 0; kind += ROOM)
    if (!*kind)
      exit(2);
  memcpy(code, kind + 32, ROOM - 32);
  __builtin___clear_cache(code, code + ROOM);
  return (struct link){(int (*)(const struct link *))code};
}

int main(int count, char **arguments) {
  static struct link chains[2][17] = {{{stale}, {stale}, {returns}}};
  static volatile int turn = 1;
  int in_memfd = 0;
#ifdef HARDWARE
  enable_or_exit();
#endif
  for (int option; (option = getopt(count, arguments, "swomcj:")) != -1;) {
    turn &= option != 's';
    waits |= option == 'w';
    overflows |= option == 'o' ? 48 : 0;
    in_memfd |= option == 'm';
    if (option == 'j')
      register_file(optarg);
    if (option == 'c')
      __jit_debug_descriptor.first->next = __jit_debug_descriptor.first;
  }
  char *code = map_code(in_memfd);
  for (int i = optind; i < count; i++)
    chains[1][i - optind] = generate(arguments[i], code + (i - optind) * ROOM);
  chains[1][count - optind] = (struct link){last};
  int status = 0;
  for (; turn < 2; turn++)
    status |= enter(chains[turn]);
  return status;
}

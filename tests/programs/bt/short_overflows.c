// short_overflows SCENARIO [NUMBER]: overflows that spare the return address, correct code that
// looks like them, and overflows whose bytes come from outside the stack.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define FUNCTION __attribute__((noinline))
#else
#define FUNCTION __attribute__((noipa))
#endif
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

#ifdef __x86_64__
#define SAVE_REGISTERS() __asm__ volatile("" : : : "rbx", "r12", "r13", "r14", "r15")
#define KEPT_REGISTER "rbx"
#else
#define SAVE_REGISTERS() __asm__ volatile("" : : : "x19", "x20", "x21", "x22", "x23")
#define KEPT_REGISTER "x19"
#endif

static const char *scenario;
static size_t number;
char request[256];

static int is(const char *name) {
  return strcmp(scenario, name) == 0;
}

FUNCTION static void write_text(char *text, size_t length) {
  for (size_t i = 0; i < length; i++)
    text[i] = (char)('a' + (i * i / 7 + i) % 26);
}

FUNCTION static void crash(void) {
  __builtin_trap();
}

static void (*volatile stop)(void) = crash;

static void wait_for_ever(void) {
  for (;;)
    pause();
}

// It writes `number` bytes over its canary, which it finds by its value.
FUNCTION static void spoil_canary(uintptr_t canary) {
  char name[40];
  char *volatile place = name;
  USE(name);
  size_t distance = sizeof name;
  while (memcmp(place + distance, &canary, sizeof canary) != 0)
    distance++;
  if (is("canary_by_zeros"))
    memset(place, 0, distance + number);
  else if (number)
    write_text(place, distance + number);
  stop();
  USE(name);
}

static uintptr_t *find_canary(void) {
#ifdef __x86_64__
  return (uintptr_t *)pthread_self() + 5;
#else
  extern uintptr_t __stack_chk_guard;
  return &__stack_chk_guard;
#endif
}

static void *spoil_in_thread(void *unused) {
  spoil_canary(*find_canary());
  return unused;
}

static volatile int is_waiting;

static void tell_and_wait(void) {
  is_waiting = 1;
  wait_for_ever();
}

// As a server does in a child, whose older frames never return.
static void choose_new_canary(void) {
  uintptr_t *canary = find_canary();
  if (mprotect((void *)((uintptr_t)canary & -4096UL), 4096, PROT_READ | PROT_WRITE) == 0)
    *canary ^= 0x5a5a5a5a5a5a5a00;
  __builtin_trap();
}

// The text ends just below the frame pointer or return address that is saved above the buffer.
FUNCTION static void read_name(void *return_address, size_t *distance) {
  char name[48];
  char *volatile place = name;
  SAVE_REGISTERS();
  write_text(place, sizeof name);
  void *own = __builtin_return_address(0);
  *distance = sizeof name;
  while (memcmp(place + *distance, &own, sizeof own) != 0 &&
         memcmp(place + *distance, &return_address, sizeof own) != 0)
    *distance += sizeof own;
  if (is("full_buffer"))
    memset(place, (int)number, sizeof name);
  else if (is("restored_numbers"))
    for (size_t i = 0; i < *distance / sizeof(int); i++)
      ((volatile int *)place)[i] = 1000 + (int)i;
  else
    write_text(place, *distance);
  if (is("live_registers") || is("full_buffer"))
    stop();
  USE(name);
}

size_t reach;

FUNCTION static void use_record(void) {
  SAVE_REGISTERS();
  register const char *record __asm__(KEPT_REGISTER) = request;
  if (is("full_buffer"))
    record = (const char *)(number * 0x0101010101010101);
  __asm__ volatile("" : "+r"(record));
  read_name(__builtin_return_address(0), &reach);
  __asm__ volatile("" : "+r"(record));
  reach = (size_t)*record;
}

FUNCTION static void copy_request(const char *from, size_t length) {
  char line[64];
  char *volatile place = line;
  memcpy(place, from, length);
  USE(line);
}

// Its own buffer takes the overflow's end, so that the outer frames stay whole.
FUNCTION static void serve(const char *from, size_t length) {
  char room[512];
  USE(room);
  copy_request(from, length);
  USE(room);
}

static void serve_from_stack(void) {
  char own[200];
  write_text(own, sizeof own);
  memcpy(request, own, number);
  serve(own, sizeof own);
  USE(own);
}

static struct {
  char packet[1024];
  char stack[64 << 10];
} task;

FUNCTION static void overrun_packet(void) {
  char line[64] = "GET /";
  USE(line);
  char *top = __builtin_frame_address(0);
  for (volatile char *at = task.packet; at < top + 64; at++)
    *at = 'P';
  __builtin_trap();
}

// A dead frame holds much of the text that then overflows a buffer.
FUNCTION static void fill_large_buffer(void) {
  char large[8192];
  write_text(large, sizeof large);
  USE(large);
}

FUNCTION static void run_fiber(void) {
  char room[512];
  USE(room);
  if (is("from_global_below"))
    overrun_packet();
  fill_large_buffer();
  char *volatile place = room;
  write_text(place, sizeof room + 128);
  stop();
}

static void start_fiber(void) {
  char room[256];
  USE(room);
  run_fiber();
  USE(room);
}

int main(int count, char **words) {
  scenario = words[1];
  number = count > 2 ? strtoul(words[2], NULL, 0) : 0;
  char *block = calloc(1, 200);
  pthread_t thread;
  static ucontext_t fiber, home;
  if (is("canary") || is("canary_by_zeros")) {
    spoil_canary(*find_canary());
  } else if (is("canary_in_thread")) {
    stop = tell_and_wait;
    pthread_create(&thread, NULL, spoil_in_thread, NULL);
    while (!is_waiting)
      continue;
    crash();
  } else if (is("new_canary")) {
    stop = choose_new_canary;
    spoil_canary(*find_canary());
  } else if (is("from_heap") || is("from_global")) {
    write_text(is("from_heap") ? block : request, 200);
    serve(is("from_heap") ? block : request, 200);
  } else if (is("from_constant")) {
    serve("The quick brown fox jumps over the lazy dog, and then over the buffer's end, the saved "
          "registers and the return address, until it comes to rest in the frame of a caller.",
          168);
  } else if (is("from_zeros")) {
    serve(block, 200);
  } else if (is("from_stack")) {
    serve_from_stack();
  } else if (is("from_global_below") || is("fiber_with_dead_text")) {
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = task.stack, .ss_size = sizeof task.stack};
    makecontext(&fiber, start_fiber, 0);
    swapcontext(&home, &fiber);
  } else {
    use_record();
  }
  USE(block);
  return 0;
}

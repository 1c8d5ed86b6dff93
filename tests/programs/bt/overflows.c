// Buffers that overflow.
#include "scenario.h"

#include <alloca.h>
#include <stdio.h>

static char *outer_slot;

REAL void read_name(void) {
  static char input[256];
  char name[24]; // @name
  for (size_t i = 0; i + 1 < through(name, NEXT_SLOT(name)); i++)
    input[i] = "the quick brown fox "[i % 20];
  copy(name, input, strlen(input) + 1);
}

SCENARIO(text_overflow) {
  volatile int order_number = 4711;
  read_name(); // @text_overflow
  (void)order_number;
}

REAL void clear_table(void) {
  long table[5];
  fill(table, 0, through(table, outer_slot));
  NO_TAIL_CALL();
}

REAL void reset_tables(void) {
  clear_table(); // @reset_tables
  NO_TAIL_CALL();
}

SCENARIO(zero_overflow) {
  long marker = 1;
  outer_slot = OWN_SLOT(marker);
  reset_tables(); // @zero_overflow
  NO_TAIL_CALL();
}

REAL void count_up(int *numbers, size_t count) {
  for (size_t i = 0; i < count; i++)
    numbers[i] = (int)i * 3;
}

REAL void number_rows(void) {
  int rows[10];
  count_up(rows, through(rows, NEXT_SLOT(rows)) / sizeof *rows);
  crash_here(); // @number_rows
  ESCAPE(rows);
}

SCENARIO(counter_overflow) {
  number_rows(); // @counter_overflow
  NO_TAIL_CALL();
}

REAL void read_packet(void) {
  static unsigned char wire[512];
  struct packet {
    int length;
    unsigned char payload[36];
  } packet;
  srand(1);
  for (size_t i = 0; i < sizeof wire; i++)
    wire[i] = (unsigned char)(rand() >> 8);
  copy(packet.payload, wire, through(packet.payload, outer_slot));
  crash_here(); // @read_packet
  ESCAPE(&packet);
}

SCENARIO(binary_overflow) {
  long marker = 1;
  outer_slot = OWN_SLOT(marker);
  read_packet(); // @binary_overflow
  NO_TAIL_CALL();
}

// Overflows the lower or the upper of two buffers, and says which that is.
REAL void two_buffers(int lower, int background) {
  char first[32], second[32];
  fill(first, background, sizeof first);
  fill(second, background, sizeof second);
  static int chose_first;
  chose_first = ((uintptr_t)first < (uintptr_t)second) == lower;
  char *chosen = chose_first ? first : second;
  dprintf(STDOUT_FILENO, chose_first ? "first" : "second");
  fill(chosen, 'z', through(chosen, NEXT_SLOT(first)));
  crash_here(); // @two_buffers
  NO_TAIL_CALL();
}

SCENARIO(lower_overflow) {
  two_buffers(1, 0); // @lower_overflow
  NO_TAIL_CALL();
}

SCENARIO(upper_overflow) {
  two_buffers(0, 0); // @upper_overflow
  NO_TAIL_CALL();
}

SCENARIO(beside_a_full_buffer) {
  two_buffers(0, 'b'); // @beside_a_full_buffer
  NO_TAIL_CALL();
}

REAL void read_cipher(void) {
  static unsigned char wire[128];
  unsigned char block[24];
  for (size_t i = 0; i < sizeof wire; i++)
    wire[i] = (unsigned char)(rand() >> 8 | 1);
  copy(block, wire, through(block, NEXT_SLOT(block)));
  crash_here(); // @read_cipher
  ESCAPE(block);
}

SCENARIO(noise_overflow) {
  read_cipher(); // @noise_overflow
  NO_TAIL_CALL();
}

static inline __attribute__((always_inline)) void inlined_owner(void) {
  char scratch[40];
  fill(scratch, '#', through(scratch, outer_slot));
  crash_here(); // @inlined_owner
  ESCAPE(scratch);
}

REAL void holds_inlined(void) {
  inlined_owner(); // @holds_inlined
}

SCENARIO(inlined_overflow) {
  long marker = 1;
  outer_slot = OWN_SLOT(marker);
  holds_inlined(); // @inlined_overflow
  NO_TAIL_CALL();
}

REAL void take_exploit(void) {
  char field[32];
  static void (*gadget)(void) = crash_here;
  static char payload[256];
  size_t size = through(field, NEXT_SLOT(field));
  memset(payload, 'A', size);
  memcpy(payload + size - sizeof gadget, &gadget, sizeof gadget);
  copy(field, payload, size);
  NO_TAIL_CALL();
}

SCENARIO(exploit) {
  take_exploit(); // @exploit
  NO_TAIL_CALL();
}

REAL void overflow_outwards(void) {
  char line[32];
  fill(line, 'L', through(line, outer_slot));
  crash_here(); // @overflow_outwards
  ESCAPE(line);
}

REAL void variable_frame(size_t size) {
  char *area = alloca(size);
  outer_slot = slot_above(area, size, __builtin_return_address(0));
  overflow_outwards(); // @variable_frame
  ESCAPE(area);
}

SCENARIO(overflow_through_alloca) {
  static volatile size_t size = 100;
  variable_frame(size); // @overflow_through_alloca
  NO_TAIL_CALL();
}

REAL void realigned_owner(size_t size) {
  _Alignas(64) char vector[64];
  char *area = alloca(size);
  fill(vector, 'V', through(vector, NEXT_SLOT(vector)));
  crash_here(); // @realigned_owner
  ESCAPE(area);
}

SCENARIO(realigned_overflow) {
  static volatile size_t size = 100;
  realigned_owner(size); // @realigned_overflow
  NO_TAIL_CALL();
}

REAL void descend(int depth) {
  long marker = depth;
  if (depth == 3)
    outer_slot = OWN_SLOT(marker);
  if (depth)
    descend(depth - 1); // @descend
  else
    overflow_outwards(); // @descend_last
  ESCAPE(&marker);
}

SCENARIO(overflow_in_recursion) {
  descend(9); // @overflow_in_recursion
  NO_TAIL_CALL();
}

static volatile pid_t sleeper;
static char *volatile inbox, *volatile inbox_slot;

REAL void await_message(void) {
  char message[48];
  inbox = message;
  inbox_slot = OWN_SLOT(message) > message ? OWN_SLOT(message) : outer_slot;
  sleeper = gettid();
  pause(); // @await_message
  ESCAPE(message);
}

REAL void *receiver(void *unused) {
  long marker = 1;
  outer_slot = OWN_SLOT(marker);
  await_message(); // @receiver
  NO_TAIL_CALL();
  return unused;
}

SCENARIO(other_thread) {
  pthread_t thread;
  pthread_create(&thread, NULL, receiver, NULL);
  wait_until_asleep(&sleeper);
  fill(inbox, 'M', through(inbox, inbox_slot));
  crash_here(); // @other_thread
  NO_TAIL_CALL();
}

REAL void smashing_handler(int number) {
  char note[16];
  fill(note, 'H' + number - number, through(note, OWN_SLOT(note) + BY_MACHINE(300, 600)));
  crash_here(); // @smashing_handler
  ESCAPE(note);
}

REAL void trap(void) {
  __builtin_trap(); // @trap
}

SCENARIO(overflow_in_handler) {
  handle(TRAP_SIGNAL, smashing_handler, 0);
  trap(); // @overflow_in_handler
  NO_TAIL_CALL();
}

REAL void last_words(int number) {
  (void)number;
  signal(SIGSEGV, SIG_DFL);
  crash_here(); // @last_words
  NO_TAIL_CALL();
}

SCENARIO(handler_after_overflow) {
  handle(SIGSEGV, last_words, SA_NODEFER);
  handle(SIGABRT, last_words, SA_NODEFER);
  handle(SIGILL, last_words, SA_NODEFER); // for a wrong signature
  read_name();                            // @handler_after_overflow
  NO_TAIL_CALL();
}

REAL void realigned_returner(size_t size) {
  _Alignas(64) char lanes[64];
  char *area = alloca(size);
  ESCAPE(area);
  fill(lanes, 'V', through(lanes, NEXT_SLOT(lanes)));
  ESCAPE(lanes);
}

SCENARIO(realigned_return) {
  static volatile size_t size = 100;
  realigned_returner(size); // @realigned_return
  NO_TAIL_CALL();
}

REAL void realigned_bystander(size_t size) {
  _Alignas(64) char lanes[64];
  char *area = alloca(size);
  ESCAPE(area);
  overflow_outwards(); // @realigned_bystander
  ESCAPE(lanes);
}

REAL void above_realigned(void) {
  static volatile size_t size = 100;
  long marker = 1;
  outer_slot = OWN_SLOT(marker);
  realigned_bystander(size); // @above_realigned
  NO_TAIL_CALL();
}

SCENARIO(overflow_through_realigned) {
  above_realigned(); // @overflow_through_realigned
  NO_TAIL_CALL();
}

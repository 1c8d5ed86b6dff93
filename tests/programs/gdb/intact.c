// Crashes with a sound stack, which has each kind of frame that GDB shows: inlined, tail call,
// realigned and signal, beside a second thread.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noinline))

int *volatile nowhere;
volatile int sum;
static pthread_barrier_t started;

static void *wait_forever(void *unused) {
  pthread_barrier_wait(&started);
  pause();
  return unused;
}

APART int crash(int number) {
  *nowhere = number;
  return sum;
}

static void handler(int number) {
  sum += crash(number);
}

static inline __attribute__((always_inline)) int inlined(int number) {
  return raise(SIGUSR1) + number;
}

APART int realigned(int number) {
  _Alignas(64) volatile char fixed[64] = {1};
  volatile char variable[number + 1];
  variable[0] = 2;
  return inlined(number) + fixed[0] + variable[0];
}

APART int jumps(int number) {
  return realigned(number + 1);
}

int main(void) {
  pthread_t thread;
  pthread_barrier_init(&started, NULL, 2);
  pthread_create(&thread, NULL, wait_forever, NULL);
  pthread_barrier_wait(&started);
  signal(SIGUSR1, handler);
  return jumps(sum) + sum;
}

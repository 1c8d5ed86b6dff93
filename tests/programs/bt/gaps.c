// Crashes whose walk breaks off: gaps SCENARIO. Each runs under main, serve and handle.
#include "bt/gaps.h"

#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const char *scenario;
static char **arguments;

FUNCTION static int is(const char *name) {
  return strcmp(scenario, name) == 0;
}

FUNCTION static void overflow(size_t length) {
  char line[24];
  char *volatile start = line;
  memset(start, 'C', length);
  USE(line);
  if (!is("canary"))
    __builtin_trap();
}

FUNCTION static void read_setcontext_longjmp_option(void) {
  char option[24];
  char *volatile start = option;
  memset(start, 'D', 64);
  USE(option);
  __builtin_trap();
}

FUNCTION static void log__stack_chk_fail_count(void) {
  __builtin_trap();
}

static void **volatile stray_target;
static volatile uintptr_t stray_value;

FUNCTION static void write_astray(void) {
  *stray_target = (void *)stray_value;
  __builtin_trap();
}

FUNCTION static void keep_pointer(void) {
  stray_target = __builtin_frame_address(0);
  write_astray();
  USE(0);
}

FUNCTION static void allocate(size_t size) {
  USE(alloca(size));
  keep_pointer();
  USE(0);
}

// Its frame pointer is right, and its return address is hit.
FUNCTION static void allocate_again(int depth) {
  USE(alloca((size_t)depth + 8));
  stray_target = OWN_SLOT;
  if (depth)
    allocate_again(depth - 1);
  else
    write_astray();
  USE(0);
}

FUNCTION static void keep_slot(void) {
  stray_target = OWN_SLOT;
  write_astray();
  USE(0);
}

static int ends[2];

FUNCTION static void *wait_in_library(void *function) {
  ((int (*)(int))function)(ends[0]);
  USE(0);
  return NULL;
}

// The thread is in a call that the library has made when the library goes.
FUNCTION static void unload(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  pthread_t thread;
  char word;
  if (!library || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) ||
      pthread_create(&thread, NULL, wait_in_library, dlsym(library, "library_wait")) ||
      read(ends[1], &word, 1) != 1)
    exit(1);
  usleep(200000);
  dlclose(library);
  if (write(ends[1], "", 1) == 1)
    pthread_join(thread, NULL);
}

static char *volatile frame_top;
static volatile int is_overflowed;

FUNCTION static void wait_for_request(void) {
  char line[64] = "GET /";
  USE(line);
  while (!is_overflowed)
    continue;
  USE(line);
  __builtin_trap();
}

FUNCTION static void *serve_requests(void *length) {
  frame_top = __builtin_dwarf_cfa();
  if (length)
    overflow((size_t)length);
  wait_for_request();
  USE(0);
  return NULL;
}

// The thread's stack follows a small block of the heap.
FUNCTION static void run_on_heap(int filler, size_t own_overflow) {
  enum {
    STACK_BYTES = 256 << 10
  };
  char *volatile body = malloc(256 + STACK_BYTES);
  pthread_attr_t attributes;
  pthread_t thread;
  memset(body, 1, 256);
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, body + 256, STACK_BYTES);
  pthread_create(&thread, &attributes, serve_requests, (void *)own_overflow);
  while (!frame_top || own_overflow)
    continue;
  usleep(200000);
  memset(body, filler, (size_t)(frame_top - body));
  is_overflowed = 1;
  pthread_join(thread, NULL);
}

FUNCTION static void handle(void) {
  size_t number = arguments[2] ? strtoull(arguments[2], NULL, 0) : 0;
  stray_value = number;
  if (is("library"))
    library_parse(number);
  else if (is("canary") || is("overflow"))
    overflow(number);
  else if (is("arguments"))
    overflow((size_t)(arguments[1] - (char *)__builtin_frame_address(0)));
  else if (is("own_slot"))
    library_clear_own_slot();
  else if (is("telling_name"))
    read_setcontext_longjmp_option();
  else if (is("protector_name"))
    log__stack_chk_fail_count();
  else if (is("stray_slot"))
    library_call(keep_slot);
  else if (is("stray_pointer"))
    allocate(strlen(scenario));
  else if (is("stray_in_recursion"))
    allocate_again(2);
  else if (is("unload"))
    unload(arguments[2]);
  else if (is("heap"))
    run_on_heap((int)number, 0);
  else if (is("on_heap"))
    run_on_heap(0, number);
  USE(0);
}

FUNCTION static void serve(void) {
  handle();
  USE(0);
}

int main(int count, char **words) {
  arguments = words;
  scenario = words[1];
  serve();
  return count;
}

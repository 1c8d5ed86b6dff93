// endings SCENE: ends in one of many ways, for shstk-bt --run. "-" takes the scene from the input.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define REAL __attribute__((noinline))
#define ESCAPE(object) __asm__ volatile("" : : "r"(object) : "memory")

static const char *scene;
static sigjmp_buf landing;
static char text[400];
static volatile size_t length = 8;
static int *volatile nowhere;
static pthread_barrier_t meeting;

static int is(const char *name) {
  return strcmp(scene, name) == 0;
}

REAL static void *fault(void *unused) {
  *nowhere = 1;
  return unused;
}

REAL static void *scribble(void *buffer) {
  for (size_t i = 0, count = length; i < count; i++)
    ((volatile char *)buffer)[i] = 'W'; // @store
  return NULL;
}

REAL static void lower(volatile char *buffer) {
  for (size_t i = 0, count = length; i < count; i++)
    buffer[i] |= ' ';
}

REAL static void copy(char *buffer) {
  memcpy(buffer, text, length); // @tail
}

REAL static void fill(char *buffer) {
  pthread_t other;
  ssize_t count = 0;
  if (is("copy"))
    memcpy(buffer, text, length); // @copy
  else if (is("tail"))
    copy(buffer);
  else if (is("read"))
    count = read(STDIN_FILENO, buffer, length); // @read
  else if (is("readv"))
    count = readv(STDIN_FILENO, &(struct iovec){buffer, length}, 1); // @readv
  else if (is("lent") && pthread_create(&other, NULL, scribble, buffer) == 0)
    pthread_join(other, NULL);
#ifdef __x86_64__
  else if (is("repeat") && (count = (ssize_t)length))
    __asm__ volatile("rep stosb" : "+D"(buffer), "+c"(count) : "a"('R') : "memory"); // @repeat
#endif
  else
    scribble(buffer);
  if (is("twice"))
    lower(buffer);
  ESCAPE(count);
}

REAL static void hold(void) {
  char buffer[16];
  fill(buffer);
  ESCAPE(buffer);
}

// GCC for Arm keeps a slot below the locals, so there the overflow reaches this function's.
REAL static void handle(void) {
  hold();
  ESCAPE(0);
}

// Writes, lawfully, where the slots of ended calls were.
REAL static void use_stack(void) {
  volatile long room[64];
  for (size_t i = 0; i < 64; i++)
    room[i] = room[0] + 'W';
}

REAL static void *smash(void *unused) {
  char room[1024];
  ESCAPE(room);
  for (int i = 0; i < 3; i++) {
    handle();
    use_stack();
  }
  for (int i = 0; is("busy") && i < 150; i++)
    use_stack();
  length = 200;
  handle();
  ESCAPE(room);
  return unused;
}

static void *idle(void *unused) {
  pthread_barrier_wait(&meeting);
  for (;;)
    pause();
  return unused;
}

static void start_idlers(unsigned count) {
  pthread_t thread;
  pthread_barrier_init(&meeting, NULL, count + 1);
  for (unsigned i = 0; i < count; i++)
    pthread_create(&thread, NULL, idle, NULL);
  pthread_barrier_wait(&meeting);
}

static void in_thread(void *(*run)(void *), int leaves) {
  pthread_t thread;
  pthread_create(&thread, NULL, run, NULL);
  if (leaves)
    pthread_exit(NULL);
  pthread_join(thread, NULL);
}

static void *execute(void *unused) {
  execl("/proc/self/exe", "endings", "fault", NULL);
  return unused;
}

static void on_signal(int number) {
  if (is("survive"))
    siglongjmp(landing, 1);
  signal(number, SIG_DFL);
  if (is("reraise"))
    raise(number);
}

static void hang(void) {
  printf("ready %d\n", getpid());
  fflush(stdout);
  for (;;)
    pause();
}

int main(int argc, char **argv) {
  static char word[32];
  scene = argc > 1 ? argv[1] : "";
  FILE *input = is("-") ? stdin : is("-f") ? fopen(argv[2], "r") : NULL;
  if (input && fscanf(input, "%31s", word) == 1)
    scene = word;
  memset(text, 'C', sizeof text);
  puts("the program's output");
  fflush(stdout);

  if (is("survive") || is("reraise") || is("return"))
    signal(SIGSEGV, on_signal);
  if (is("survive") && sigsetjmp(landing, 1)) {
    signal(SIGABRT, SIG_IGN);
    return raise(SIGABRT) + 7;
  }
  if (is("fault") || is("survive") || is("reraise") || is("return"))
    fault(NULL);
  if (is("abort"))
    abort();
  if (is("terminate"))
    raise(SIGTERM);
  if (is("thread") || is("orphan") || is("exec") || is("readv"))
    start_idlers(3);
  if (is("thread") || is("orphan") || is("exec"))
    in_thread(is("exec") ? execute : fault, is("orphan"));
  if (is("child") && fork() == 0)
    fault(NULL);
  if (is("child"))
    return wait(NULL) < 0;
  if (is("hang"))
    hang();
  if (is("leak"))
    return !(nowhere = malloc(64)) || (nowhere = NULL);
  if (is("worker"))
    in_thread(smash, 0);
  if (!is("fine"))
    smash(NULL);
  return 0;
}

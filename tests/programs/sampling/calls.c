// calls SCENE: a process that no signal disturbs, so each of its system calls does all that it was
// asked to. It prints "ready", and works until its input ends. Then it prints how many calls it
// made, and how many of them failed or returned early.
//
// calls --without-perf COMMAND...: runs a command for which perf_event_open fails, as in a
// container.
#include <errno.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define REAL __attribute__((noipa))

static char block[1 << 20];
static int ends[2];
static long wait_nanoseconds = 100 * 1000;

// A child empties the other end of the descriptor, or fills it.
static void start_peer(bool sends) {
  if (fork() == 0) {
    close(ends[1]);
    while ((sends ? send(ends[0], block, 4096, MSG_NOSIGNAL) : read(ends[0], block, 65536)) > 0)
      continue;
    _exit(0);
  }
  close(ends[0]);
}

REAL void compute(long rounds) {
  for (volatile long i = 0; i < rounds; i++)
    continue;
}

// Each of these makes one call, and returns whether it was whole.

REAL bool write_pipe(void) {
  if (!ends[1] && pipe(ends) == 0)
    start_peer(false);
  return write(ends[1], block, sizeof block) == sizeof block;
}

REAL bool compute_and_write(void) {
  compute(300000);
  return write_pipe();
}

REAL bool receive_all(void) {
  if (!ends[1] && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0)
    start_peer(true);
  return recv(ends[1], block, sizeof block, MSG_WAITALL) == sizeof block;
}

REAL bool receive_batch(void) {
  if (!ends[1] && socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0)
    start_peer(true);
  struct iovec vector = {block, 4096};
  struct mmsghdr batch[64];
  for (int i = 0; i < 64; i++)
    batch[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &vector, .msg_iovlen = 1}};
  return recvmmsg(ends[1], batch, 64, 0, NULL) == 64;
}

// This one never sleeps, and looks for a signal after each page.
REAL bool get_random(void) {
  return getrandom(block, 1 << 18, 0) == 1 << 18;
}

// These wait for what never comes, until their time is up.

static struct timespec timeout(void) {
  return (struct timespec){wait_nanoseconds / 1000000000, wait_nanoseconds % 1000000000};
}

static bool is_timeout(long result, int expected) {
  return result < 0 && errno == expected;
}

REAL bool wait_in_epoll(void) {
  static int set;
  set = set ?: epoll_create1(0);
  sigset_t none;
  sigemptyset(&none);
  return epoll_pwait(set, &(struct epoll_event){0}, 1, (int)(wait_nanoseconds / 1000000 + 1),
                     &none) == 0;
}

REAL bool wait_in_ring(void) {
  static long ring;
  ring = ring ?: syscall(SYS_io_uring_setup, 4, &(struct io_uring_params){0});
  struct timespec time = timeout();
  struct io_uring_getevents_arg argument = {.ts = (unsigned long)&time};
  return ring < 0 || // A kernel may have it turned off.
         is_timeout(syscall(SYS_io_uring_enter, ring, 0, 1,
                            IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &argument,
                            sizeof argument),
                    ETIME);
}

REAL bool wait_for_message(void) {
  static int pair[2];
  struct timespec time = timeout();
  struct timeval limit = {time.tv_sec, time.tv_nsec / 1000};
  if (!pair[1] && socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0)
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  return is_timeout(recvmmsg(pair[0], &(struct mmsghdr){0}, 1, 0, NULL), EAGAIN);
}

REAL bool wait_for_signal(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR2);
  struct timespec time = timeout();
  return is_timeout(sigtimedwait(&set, NULL, &time), EAGAIN);
}

static bool (*const waits[])(void) = {wait_in_epoll, wait_in_ring, wait_for_message,
                                      wait_for_signal};

REAL bool wait_briefly(void) {
  static unsigned turn;
  compute(30000);
  return waits[turn++ % 4]();
}

static _Atomic long made, disturbed;

// Each wait gets a new thread, so that a sampler never knows the thread for one that waits.
static void *wait_once(void *unused) {
  disturbed += !wait_briefly();
  return unused;
}

static bool new_waiters(void) {
  pthread_t thread;
  return pthread_create(&thread, NULL, wait_once, NULL) == 0 && pthread_join(thread, NULL) == 0;
}

static void *repeat(void *function) {
  for (;; made++)
    disturbed += !((bool (*)(void))function)();
  return NULL;
}

static void note_signal(int number) {
  (void)number;
}

static int run_without_perf(char **command) {
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0)
    execvp(command[0], command);
  return 127;
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    bool (*function)(void);
  } scenes[] = {{"write_pipe", write_pipe},   {"compute_and_write", compute_and_write},
                {"receive_all", receive_all}, {"receive_batch", receive_batch},
                {"get_random", get_random},   {"wait_briefly", wait_briefly},
                {"new_waiters", new_waiters}};
  if (argc < 2)
    return 2;
  if (strcmp(argv[1], "--without-perf") == 0)
    return run_without_perf(argv + 2);
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  pthread_t thread;
  if (strcmp(argv[1], "wait_long") == 0) {
    signal(SIGUSR1, note_signal);
    wait_nanoseconds = 1000L * 1000000000;
    for (int i = 0; i < 4; i++)
      pthread_create(&thread, NULL, repeat, waits[i]);
  }
  for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
    if (strcmp(argv[1], scenes[i].name) != 0)
      continue;
    scenes[i].function();
    // With another word after the scene, a thread that blocks every signal does the work.
    if (argc > 2) {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, NULL);
      pthread_create(&thread, NULL, repeat, scenes[i].function);
      break;
    }
    dprintf(STDOUT_FILENO, "ready\n");
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0) {
      made++;
      disturbed += !scenes[i].function();
    }
    return printf("%ld %ld\n", made, disturbed) < 0;
  }
  dprintf(STDOUT_FILENO, "ready\n");
  while (getchar() != EOF)
    continue;
  return printf("%ld %ld\n", made, disturbed) < 0;
}

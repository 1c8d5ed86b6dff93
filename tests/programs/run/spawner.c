/* spawner FILE: starts the file with SIGSEGV blocked, by pidfd_spawn if it is built with PIDFD.
 * Prints the error, or else waits. */
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#ifdef PIDFD
int pidfd_spawn(int *, const char *, const void *, const void *, char *const *, char *const *);
#define posix_spawn pidfd_spawn
#endif

int main(int argc, char **argv) {
  sigset_t segv;
  sigemptyset(&segv);
  sigaddset(&segv, SIGSEGV);
  sigprocmask(SIG_BLOCK, &segv, NULL);
  int child, error = argc > 1 ? posix_spawn(&child, argv[1], NULL, NULL, argv + 1, NULL) : 0;
  if (error)
    printf("error %d\n", error);
  wait(NULL);
}

/* A logger that attaches a trace to each warning.
 *
 *   shstk-cc gcc -g -O2 logger.c -o logger
 *   ./logger 2>&1 | shstk-symbolize --hide-modules
 */
#include <shstk.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* The message and its trace go out in one write. `skip` leaves this function out of the trace, so
 * it must not be inlined. */
__attribute__((noinline, format(printf, 1, 2))) static void warning(const char *format, ...) {
  char prefix[32], message[256];
  struct tm now;
  strftime(prefix, sizeof prefix, "%H:%M:%S WARN ", localtime_r(&(time_t){time(NULL)}, &now));

  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);

  struct shstk_log_options options = {
      .size = sizeof options, .prefix = prefix, .heading = message, .skip = 1, .max_frames = 16};
  shstk_log_trace(STDERR_FILENO, &options);
}

static int checked_port(int port) {
  if (port > 0 && port < 65536)
    return port;
  warning("port %d is out of range; using 8080", port);
  return 8080;
}

__attribute__((noinline)) static void start_server(int port) {
  printf("listening on %d\n", checked_port(port));
}

int main(void) {
  shstk_enable(); /* Where this fails, the software shadow stack serves, if it was built in. */
  start_server(443);
  start_server(70000);
  return 0;
}

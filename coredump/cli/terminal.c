#include "coredump/cli/terminal.h"

#include "common/array.h"
#include "common/complain.h"
#include "common/style.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
  PROGRESS_DELAY_MS = 1000,
  PROGRESS_INTERVAL_MS = 100,
  BAR_WIDTH = 30,
};

static bool stderr_was_closed;
static int64_t next_progress_ms;
static bool progress_is_drawn;

static int64_t now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void terminal_start(void) {
  // /dev/null fills each closed descriptor, so that no file takes its number. It is read-only, so
  // that writing there still fails.
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) == STDERR_FILENO)
      stderr_was_closed = true;
  complain_as("shstk-bt", progress_clear);
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  setvbuf(stderr, NULL, _IOLBF, 0);
  next_progress_ms = now_ms() + PROGRESS_DELAY_MS;
}

bool redirect_output(const char *path) {
  int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (fd < 0) {
    complain("%s: cannot create it: %s; -o needs a new file in a writable directory", path,
             strerror(errno));
    return false;
  }
  dup2(fd, STDOUT_FILENO);
  if (stderr_was_closed)
    dup2(fd, STDERR_FILENO);
  close(fd);
  return true;
}

bool diagnostics_join_output(void) {
  return stderr_was_closed;
}

void progress_draw(const char *work, uint64_t done, uint64_t total, const char *format, ...) {
  if (now_ms() < next_progress_ms || !total)
    return;
  next_progress_ms = now_ms() + PROGRESS_INTERVAL_MS;
  if (!isatty(STDERR_FILENO))
    return;
  double share = done < total ? (double)done / (double)total : 1;
  char bar[BAR_WIDTH + 1] = "", remark[64];
  memset(bar, '#', (size_t)(share * BAR_WIDTH));
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(remark, sizeof remark, format, arguments);
  va_end(arguments);
  fprintf(stderr, "\r%s [%-*s] %3.0f%%%s", work, BAR_WIDTH, bar, share * 100, remark);
  fflush(stderr);
  progress_is_drawn = true;
}

void progress_show(void *unused, uint64_t done, uint64_t total) {
  (void)unused;
  progress_draw("Reading the core", done, total, " of %" PRIu64 " MiB", total >> 20);
}

void progress_clear(void) {
  if (progress_is_drawn) {
    fputs("\r\033[K", stderr);
    fflush(stderr);
  }
  progress_is_drawn = false;
}

void terminal_set_styles(struct shstk_report_options *options, const char *when) {
  static const char *const styles[] = {
      [SHSTK_STYLE_ADDRESS] = COLOR_ADDRESS, [SHSTK_STYLE_FUNCTION] = COLOR_FUNCTION,
      [SHSTK_STYLE_FILE] = COLOR_FILE,       [SHSTK_STYLE_VARIABLE] = COLOR_VARIABLE,
      [SHSTK_STYLE_ALERT] = COLOR_ALERT,     [SHSTK_STYLE_ASIDE] = COLOR_ASIDE,
  };
  bool color;
  if (color_parse_option(when, &color) && color) {
    options->styles = styles;
    options->style_count = ARRAY_LENGTH(styles);
  }
}

bool finish_output(void) {
  if (fflush(stdout) == 0 && !ferror(stdout))
    return true;
  complain("cannot write the output: %s; what was written is incomplete", strerror(errno));
  return false;
}

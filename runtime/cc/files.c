#include "runtime/cc/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/complain.h"
#include "common/program.h"

static _Noreturn void fail(const char *action, const char *what) {
  complain("cannot %s %s: %s", action, what, strerror(errno));
  exit(EXIT_LAUNCHER_FAILED);
}

static struct content read_rest(FILE *in, const char *name) {
  struct content content = {0};
  size_t room = 1 << 16;
  do {
    content.bytes = must_have(realloc(content.bytes, (room *= 2) + 1));
    content.size += fread(content.bytes + content.size, 1, room - content.size, in);
  } while (content.size == room);
  content.bytes[content.size] = '\0';
  if (ferror(in))
    fail("read", name);
  return content;
}

struct content files_read(const char *path) {
  if (strcmp(path, "-") == 0)
    return read_rest(stdin, "standard input");
  FILE *in = fopen(path, "re");
  if (!in)
    fail("read", path);
  struct content content = read_rest(in, path);
  fclose(in);
  return content;
}

FILE *files_create(const char *path) {
  FILE *out = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
  if (!out)
    fail("write", path);
  return out;
}

void files_finish(FILE *file, const char *path) {
  if (ferror(file) || fclose(file) != 0)
    fail("write", path);
}

FILE *files_nameless(void) {
  FILE *file = fdopen(memfd_create("shstk-cc", MFD_CLOEXEC), "w+");
  if (!file)
    fail("make", "a temporary file");
  return file;
}

struct content files_take_back(FILE *nameless) {
  if (fseek(nameless, 0, SEEK_SET) != 0)
    fail("read", "a temporary file");
  struct content content = read_rest(nameless, "a temporary file");
  fclose(nameless);
  return content;
}

static int descriptor_named(const char *argument) {
  const char *at = strstr(argument, "/dev/fd/") ?: strstr(argument, "/proc/self/fd/");
  if (at)
    return (int)strtol(strstr(at, "fd/") + strlen("fd/"), NULL, 10);
  return strstr(argument, "/dev/stdin") ? STDIN_FILENO : -1;
}

void files_make_rereadable(const char *argument) {
  int descriptor = descriptor_named(argument);
  struct stat status;
  if (descriptor < 0 || fstat(descriptor, &status) != 0 || !S_ISFIFO(status.st_mode) ||
      (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY)
    return;
  struct content content = read_rest(must_have(fdopen(descriptor, "r")), argument);
  FILE *copy = files_nameless();
  fwrite(content.bytes, 1, content.size, copy);
  if (fseek(copy, 0, SEEK_SET) != 0 || dup2(fileno(copy), descriptor) < 0)
    fail("copy", argument);
  free(content.bytes);
}

static char *folder;

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place) {
  (void)status, (void)type, (void)place;
  remove(path);
  return 0;
}

void files_remove_temporaries(void) {
  if (folder)
    nftw(folder, remove_one, 1, FTW_DEPTH | FTW_PHYS);
  folder = NULL;
}

const char *files_temporary(const char *name) {
  if (!folder) {
    const char *parent = getenv("TMPDIR");
    folder = formatted("%s/shstk-cc-XXXXXX", parent && *parent ? parent : P_tmpdir);
    if (!mkdtemp(folder))
      fail("make", folder);
    atexit(files_remove_temporaries);
  }
  return formatted("%s/%s", folder, name);
}

const char *files_temporary_copy(const char *name, const char *bytes, size_t size) {
  const char *path = files_temporary(name);
  FILE *out = files_create(path);
  fwrite(bytes, 1, size, out);
  files_finish(out, path);
  return path;
}

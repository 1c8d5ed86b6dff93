/* Looks an address up in /proc, a character at a time, so that no line is too long. */
#include <errno.h>
#include <fcntl.h>

#include "runtime/system.h"

enum field {
  FIELD_START,
  FIELD_END,
  FIELD_PERMISSIONS,
  FIELD_REST,
};

static uintptr_t append_hex(uintptr_t number, char digit) {
  return number << 4 | (uintptr_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
}

/* Takes one character of "start-end perms ...". Returns true as `line` becomes complete. */
static bool parse(char character, enum field *field, struct mapping *line) {
  if (character == '\n') {
    *field = FIELD_START;
    *line = (struct mapping){0};
  } else if (*field != FIELD_REST && character == (*field == FIELD_START ? '-' : ' ')) {
    return ++*field == FIELD_REST;
  } else if (*field == FIELD_START) {
    line->start = append_hex(line->start, character);
  } else if (*field == FIELD_END) {
    line->end = append_hex(line->end, character);
  } else if (*field == FIELD_PERMISSIONS && character == 'x') {
    line->executable = true;
  }
  return false;
}

static int search(long descriptor, uintptr_t address, struct mapping *line) {
  enum field field = FIELD_START;
  char buffer[512] = {0};
  *line = (struct mapping){0};
  for (;;) {
    long count = SYSCALL(SYS_read, descriptor, buffer, sizeof buffer);
    if (count == 0)
      return -EFAULT;
    if (count < 0 && count != -EINTR)
      return (int)count;
    for (long i = 0; i < count; i++)
      if (parse(buffer[i], &field, line) && address < line->end)
        return address >= line->start ? 0 : -EFAULT;
  }
}

int shstk_mapping_find(uintptr_t address, struct mapping *mapping) {
  /* /proc/self/maps is empty once the main thread has ended. */
  long descriptor = SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return (int)descriptor;
  int result = search(descriptor, address, mapping);
  SYSCALL(SYS_close, descriptor);
  return result;
}

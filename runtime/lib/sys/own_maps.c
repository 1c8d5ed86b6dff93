#include "runtime/lib/sys/own_maps.h"

#include <errno.h>
#include <fcntl.h>

#include "runtime/lib/sys/system.h"

static int visit_lines(long descriptor, char *buffer, size_t capacity, maps_visitor *visit,
                       void *argument) {
  char chunk[512] = {0};
  size_t length = 0;
  for (long count; (count = SYSCALL(SYS_read, descriptor, chunk, sizeof chunk));) {
    if (count < 0 && count != -EINTR)
      return (int)count;
    for (long i = 0; i < count; i++) {
      if (chunk[i] != '\n') {
        if (length < capacity)
          buffer[length++] = chunk[i];
        continue;
      }
      struct maps_line line;
      int result = shstk_maps_parse(buffer, length, &line) ? visit(&line, argument) : 0;
      if (result)
        return result;
      length = 0;
    }
  }
  return 0;
}

/* /proc/self/maps is empty once the main thread has ended. It is tried first all the same, because
 * under qemu-user /proc/thread-self/maps lists the emulator's own memory. */
static long open_maps(void) {
  long descriptor = SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (descriptor >= 0 && SYSCALL(SYS_pread64, descriptor, &(char){0}, 1, 0) == 1)
    return descriptor;
  if (descriptor >= 0)
    SYSCALL(SYS_close, descriptor);
  return SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
}

int shstk_own_maps_visit(char *buffer, size_t capacity, maps_visitor *visit, void *argument) {
  long descriptor = open_maps();
  if (descriptor < 0)
    return (int)descriptor;
  int result = visit_lines(descriptor, buffer, capacity, visit, argument);
  SYSCALL(SYS_close, descriptor);
  return result;
}

struct search {
  uintptr_t address;
  struct mapping *mapping;
};

static int stop_at_address(const struct maps_line *line, void *argument) {
  const struct search *search = argument;
  *search->mapping = (struct mapping){line->start, line->end, line->executable};
  return search->address < line->end;
}

int shstk_mapping_find(uintptr_t address, struct mapping *mapping) {
  char buffer[MAPS_FIELDS_BYTES];
  struct search search = {address, mapping};
  int result = shstk_own_maps_visit(buffer, sizeof buffer, stop_at_address, &search);
  if (result < 0)
    return result;
  return result && address >= mapping->start ? 0 : -EFAULT;
}

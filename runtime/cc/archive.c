#include "runtime/cc/archive.h"

#include <ar.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/program.h"

#define THIN_MAGIC "!<thin>\n"

struct member archive_map(const char *path) {
  struct member file = {path, "", 0};
  struct stat status;
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
    return file;
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (descriptor >= 0)
    close(descriptor);
  return bytes == MAP_FAILED ? file : (struct member){path, bytes, (size_t)status.st_size};
}

/* A name ends with a slash. `/NUMBER` stands for one at that offset in the table of long names. */
static const char *name_of(const struct ar_hdr *header, const struct member *long_names) {
  const char *start = header->ar_name, *end = memchr(start, '/', sizeof header->ar_name);
  if (end == start) {
    size_t offset = strtoul(start + 1, NULL, 10);
    if (offset >= long_names->size)
      return NULL;
    start = long_names->bytes + offset;
    end = memmem(start, long_names->size - offset, "/\n", 2);
  }
  return end ? formatted("%.*s", (int)(end - start), start) : NULL;
}

static struct member map_thin_member(const char *archive, const char *name) {
  struct member member = archive_map(
      *name == '/' ? name : formatted("%s/%s", dirname(formatted("%s", archive)), name));
  member.name = name;
  return member;
}

bool archive_list(const struct member *file, struct member **members, size_t *count) {
  bool is_thin = file->size >= SARMAG && memcmp(file->bytes, THIN_MAGIC, SARMAG) == 0;
  if (!is_thin && (file->size < SARMAG || memcmp(file->bytes, ARMAG, SARMAG) != 0))
    return false;
  struct member long_names = {0};
  for (size_t at = SARMAG; at + sizeof(struct ar_hdr) <= file->size; at += at % 2) {
    const struct ar_hdr *header = (const struct ar_hdr *)(file->bytes + at);
    if (memcmp(header->ar_fmag, ARFMAG, sizeof header->ar_fmag) != 0)
      return false;
    at += sizeof *header;
    struct member member = {NULL, file->bytes + at, strtoul(header->ar_size, NULL, 10)};
    bool is_table = header->ar_name[0] == '/' && !strchr("0123456789", header->ar_name[1]);
    bool is_inside = is_table || !is_thin;
    if ((is_inside && member.size > file->size - at) ||
        (!is_table && !(member.name = name_of(header, &long_names))))
      return false;
    at += is_inside ? member.size : 0;
    if (!is_table)
      *MUST_APPEND(*members, *count) = is_thin ? map_thin_member(file->name, member.name) : member;
    else if (header->ar_name[1] == '/')
      long_names = member;
  }
  return true;
}

// The files that --group is given, with folders opened up.
#ifndef COREDUMP_CLI_CORE_LIST_H
#define COREDUMP_CLI_CORE_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct core_list {
  struct listed_core {
    char *path;
    char *failure;       // why it is in no group; or NULL
    struct group *group; // or NULL
  } * items;
  size_t count;
};

// In the order of the operands, and within a folder by name. What cannot be a core is listed with
// its failure. False if memory runs out.
bool core_list_open(struct core_list *list, char *const *operands);
void core_list_close(struct core_list *list);

#endif

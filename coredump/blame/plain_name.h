// The name by which a program's source knows a function of the C library.
#ifndef COREDUMP_BLAME_PLAIN_NAME_H
#define COREDUMP_BLAME_PLAIN_NAME_H

struct plain_name {
  char text[128];
};

// "strcpy" for "__strcpy_chk@plt", and for "__strcpy_avx2".
struct plain_name plain_name(const char *symbol);

#endif

/* Where shstk-cc's files are. */
#ifndef RUNTIME_CC_HOME_H
#define RUNTIME_CC_HOME_H

struct home {
  const char *libraries;
  const char *tools; /* our assembler and linker, and a copy of the headers */
};

/* Exits if they are not there. */
struct home home_find(void);

#endif

/* Where shstk-cc's files are. */
#ifndef RUNTIME_CC_INSTALLATION_H
#define RUNTIME_CC_INSTALLATION_H

struct installation {
  const char *libraries;
  const char *tools; /* our assembler and linker, and a copy of the headers */
};

/* Exits if they are not there. */
struct installation installation_find(void);

#endif

/* Where shstk-cc's files are. */
#ifndef RUNTIME_CC_INSTALLATION_H
#define RUNTIME_CC_INSTALLATION_H

struct installation {
  const char *libraries;
  const char *tools; /* our assembler and linker, and a copy of the headers */
};

/* Looks beside this program, and then where `make install` puts the files. Exits if both fail. */
struct installation installation_find(void);

#endif

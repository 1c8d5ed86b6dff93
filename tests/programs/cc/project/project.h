/* A project with one of each kind of module. One chain of calls passes through them all: from the
 * program into a static library, a shared one in C++, and a plugin, which logs the trace. */
#ifndef PROJECT_H
#define PROJECT_H

#ifdef __cplusplus
extern "C" {
#endif

/* Each returns one more than its callee, so that none ends in a tail call. */
int in_archive(int (*callback)(void));
int in_library(int (*callback)(void));
int in_plugin(void);

/* Overwrites its own return address. */
void smash(void);

#ifdef __cplusplus
}
#endif

#endif

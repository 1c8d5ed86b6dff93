// How the user acts on a message's advice, which depends on the front end that shows it.
#ifndef COMMON_REMEDIES_H
#define COMMON_REMEDIES_H

struct remedies {
  // Each of these follows "supply the file through".
  const char *sysroot, *debug_dir;
  // Each of these is a whole clause.
  const char *one_thread;  // choose one thread with -t
  const char *all_threads; // leave -t out to see them all
};

extern const struct remedies command_line_remedies;

#endif

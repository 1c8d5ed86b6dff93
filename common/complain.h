// The programs' diagnostics. No library may call this: libraries neither print nor exit.
#ifndef COMMON_COMPLAIN_H
#define COMMON_COMPLAIN_H

// Call first. `prepare`, unless NULL, runs before each complaint: to flush the output so far, say,
// or to erase a progress bar.
void complain_as(const char *program, void (*prepare)(void));

// One line on standard error, after the program's name. It is escaped, for paths and names come
// from files that nobody vouches for.
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif

// Included first in each file of a program that has bugs planted in it. $PLANTED_BUG selects one.
#ifndef PLANTED_H
#define PLANTED_H

extern int planted_bug;

// The first time, writes the truth to the file $PLANTED_TRUTH. Always true.
int planted_record(const void *buffer);

// Whether this bug is selected. If so, the buffer is about to overflow. The recorder is given
// the buffer's address and leaves dead frames, so a search for the writer is scored without it.
#ifdef PLANTED_RECORDS
#define PLANTED(number, buffer) (planted_bug == (number) && planted_record(buffer))
#else
#define PLANTED(number, buffer) (planted_bug == (number))
#endif

#endif

// Every tuned number of recovery. recover.h has the model that uses them.
//
// None is a measured frequency. Each was set by hand, and adjusted on tests/bench/bench_recovery.py
// until that showed no false frame. To see whether one earns its place, take it out and score the
// same cores again. The last column is what that cost: the number of cases, of 1,200 on x86-64 or
// of 1,280 on AArch64, that then missed a surviving caller. A change that finds more callers is one
// that doubts less, and needs several thousand cases to show that it is safe.
#ifndef COREDUMP_SOURCE_RECOVERY_CHANCES_H
#define COREDUMP_SOURCE_RECOVERY_CHANCES_H

#include <stdint.h>

// clang-format off
// The chance that a call takes a certain path.
#define POINTER_HITS_FUNCTION   0.002  // a call through a pointer goes to one given function    14
#define UNKNOWN_SIZE_FITS       0.1    // frames of unknown size fill just the room there is   3, 4
#define PATH_IS_UNSEEN          1e-12  // the true path is one that the search cannot see        (1)
#define PATH_TO_LARGE_FRAME     0.01   // it comes from a frame that reaches past a stack's cut  (7)

// The chance that an ended call leaves a survivor, where...
#define STALE_BY_DEFAULT        0.3    // it would unwind anyway, as in a chain of stale frames  67
#define STALE_AFTER_POINTER     0.05   // its live caller calls through a pointer                (2)
#define STALE_AFTER_DETOUR      0.3    // its live caller names another, which may jump anywhere (3)
#define STALE_AFTER_DIRECT_CALL 0.0125 // its live caller's call names its function               9
#define STALE_UNDER_REGISTER    0.0005 // a live frame would have saved a register there    Arm: 22
#define STALE_IN_LIVE_FUNCTION  0.25   // its function is live, but in another call              (3)
#define NEXT_CALLS              4      // ...most likely one of this many next in its code       (3)
#define STALE_BESIDE_ENTRY      0.001  // it leads to an entry, and nothing is overwritten       (4)

// Factors for those, where...
#define IF_FRAME_IS_SMALL       0.1    // any later call would have saved registers over it      14
#define IF_POINTER_AGREES       0.02   // the pointer that was called still leads there          53
#define IF_POINTER_DIFFERS      10     // that pointer now leads to another function             (5)

#define DOUBT_ALLOWED           0.005  // a survivor is shown if it is at most this likely stale (6)
#define DOUBT_IN_MINIDUMP       0.0005 // the same with no heap or GOT to test pointers against  (3)
// clang-format on

// (1) It only keeps the weights from all being 0, when the first survivor would win by default.
// (2) The others of its group are measured against it.
// (3) Without it, a false frame appears.
// (4) It applies only with a software stack, which that benchmark has none of.
// (5) It only adds doubt, and bears on too few cases to show that it is safe to drop.
// (6) This is a choice, and not tuned: one chance in 200.
// (7) It applies only to a minidump. It is not tuned, and it only adds doubt.

enum {
  SMALL_FRAME_BYTES = 48, // six saved registers
};

// About what share of all frames have at least this many bytes. It makes a long way to a survivor
// less likely than a short one, and 76 cases miss a caller without it.
static inline double share_of_frames_from(uint64_t size) {
  double ratio = size > SMALL_FRAME_BYTES ? SMALL_FRAME_BYTES / (double)size : 1;
  return ratio * ratio;
}

#endif

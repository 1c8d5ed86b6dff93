/* Built as the cases are, unlike case.c. */
#include "case.h"

FRAME void descend(int depth, void (*bottom)(void)) {
  if (depth > 0)
    descend(depth - 1, bottom);
  else
    bottom();
  NO_TAIL_CALL;
}

/* Adding the gates to a function. Where they go depends on how calls work, so each architecture has
 * its own. */
#ifndef RUNTIME_CC_AS_REWRITE_H
#define RUNTIME_CC_AS_REWRITE_H

#include "runtime/cc/as/edits.h"

/* Gives a function gates, if it needs them and can take them. Otherwise it changes nothing. */
enum coverage rewrite_function(struct edits *edits, struct function *function);

#endif

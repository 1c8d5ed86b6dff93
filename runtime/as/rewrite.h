/* Adding the gates to a file of assembly. Where they go depends on how calls work, so each
 * architecture has its own. */
#ifndef SHSTK_AS_REWRITE_H
#define SHSTK_AS_REWRITE_H

#include "runtime/as/edits.h"

/* Gives a function gates, if it needs them and can take them. Functions come in the file's order.
 */
void rewrite_function(struct edits *edits, struct function *function);

#endif

/* The inputs of lld's two links. lld has no plugins, and optimizes whatever bitcode it meets. So
 * the second link must be given none, and yet take in each machine-code object that the first one
 * did: the reference that drew one from its archive may have been optimized away. */
#ifndef RUNTIME_CC_LLD_INPUTS_H
#define RUNTIME_CC_LLD_INPUTS_H

#include <stdbool.h>

#include "runtime/cc/command.h"

struct lld_inputs *lld_inputs_read(const struct command *link);

bool lld_inputs_have_bitcode(const struct lld_inputs *inputs);

/* The bitcode is in temporary files here, for lld writes its assembly beside each. */
struct command lld_inputs_first_link(struct lld_inputs *inputs);

/* `trace` is what the first link printed for --trace. */
struct command lld_inputs_second_link(struct lld_inputs *inputs, char *trace);

/* Puts the link's own inputs in place of the temporary ones, in what --dependency-file has written.
 */
void lld_inputs_fix_dependencies(const struct lld_inputs *inputs, const char *path);

#endif

/* Adding the gates to a file of assembly. */
#ifndef SHSTK_AS_REWRITE_H
#define SHSTK_AS_REWRITE_H

#include "runtime/as/listing.h"

/* Writes the listing, with gates in each function that needs them and can take them. */
void rewrite(struct listing *listing, FILE *out);

#endif

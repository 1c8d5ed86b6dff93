/* The runtime's environment variables, which abi/settings.h lists. */
#ifndef RUNTIME_LIB_SYS_ENVIRONMENT_H
#define RUNTIME_LIB_SYS_ENVIRONMENT_H

#include <stdbool.h>

/* False in a set-user-ID program. */
bool shstk_setting_is(const char *name, const char *value);

/* If the variable is set, puts `entry` in its place: "NAME=VALUE", in static memory. */
void shstk_setting_replace(const char *name, char *entry);

/* Takes the runtime and its settings out of the environment, so that children run without them. */
void shstk_environment_clean(void);

#endif

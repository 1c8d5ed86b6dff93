// Reading a copy of /proc/PID/maps, or of smaps.
#ifndef SYMBOLIZE_CLI_SAVED_MAPS_H
#define SYMBOLIZE_CLI_SAVED_MAPS_H

#include "symbolize/cli/address_space.h"

// Adds the mappings of code from files. With `check_files`, makes those modules unusable whose
// files on this machine have changed since. An error's message is a predicate for the file's name.
bool saved_maps_read(struct address_space *space, int descriptor, bool check_files,
                     struct error *error);

#endif

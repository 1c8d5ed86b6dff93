// Why a process cannot be traced, and what to do about it.
#ifndef COREDUMP_TARGET_ATTACH_ERROR_H
#define COREDUMP_TARGET_ATTACH_ERROR_H

#include "common/error.h"

#include <sys/types.h>

// For the errno of a ptrace request, or of opening a file under /proc/TID. Always false.
bool attach_explain_error(pid_t tid, int error_number, struct error *error);

#endif

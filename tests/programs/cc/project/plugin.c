#include <shstk.h>
#include <unistd.h>

#include "project.h"

int in_plugin(void) {
  return shstk_log_trace(STDOUT_FILENO, NULL) + 1;
}

#include "runtime/lib/sys/auxiliary.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/auxv.h>

static const unsigned char types[] = {AT_PHDR,   AT_PHNUM,  AT_ENTRY,
                                      AT_SECURE, AT_EXECFN, AT_SYSINFO_EHDR};
static uintptr_t values[AT_SYSINFO_EHDR + 1];
static bool is_copied;

void shstk_auxiliary_copy(void) {
  for (size_t i = 0; i < sizeof types; i++)
    values[types[i]] = getauxval(types[i]);
  __atomic_store_n(&is_copied, true, __ATOMIC_RELEASE);
}

uintptr_t shstk_auxiliary(unsigned type) {
  return __atomic_load_n(&is_copied, __ATOMIC_ACQUIRE) ? values[type] : getauxval(type);
}

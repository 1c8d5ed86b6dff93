/* The registers' names, and what calling conventions make of them. */
#include "runtime/arch/x86_64/as/registers.h"

#include <stdlib.h>

#include "runtime/as/machine.h"
#include "runtime/as/words.h"

#define FIRST_VECTOR 17

static const char names[GENERAL_COUNT][5][5] = {
    {"rax", "eax", "ax", "al", "ah"}, {"rdx", "edx", "dx", "dl", "dh"},
    {"rcx", "ecx", "cx", "cl", "ch"}, {"rbx", "ebx", "bx", "bl", "bh"},
    {"rsi", "esi", "si", "sil"},      {"rdi", "edi", "di", "dil"},
    {"rbp", "ebp", "bp", "bpl"},      {"rsp", "esp", "sp", "spl"},
    {"r8", "r8d", "r8w", "r8b"},      {"r9", "r9d", "r9w", "r9b"},
    {"r10", "r10d", "r10w", "r10b"},  {"r11", "r11d", "r11w", "r11b"},
    {"r12", "r12d", "r12w", "r12b"},  {"r13", "r13d", "r13w", "r13b"},
    {"r14", "r14d", "r14w", "r14b"},  {"r15", "r15d", "r15w", "r15b"},
};

struct named_register register_named(const char *name, size_t length) {
  static const int bytes[] = {8, 4, 2, 1, 1};
  if (length > 3 && name[1] == 'm' && name[2] == 'm')
    return (struct named_register){-1, name[0] == 'x' ? 16 : name[0] == 'y' ? 32 : 64};
  char padded[sizeof names[0][0]] = {0};
  memcpy(padded, name, length < sizeof padded ? length : 0);
  for (size_t width = 0; padded[0] && width < sizeof bytes / sizeof *bytes; width++)
    for (int number = 0; number < GENERAL_COUNT; number++)
      if (memcmp(padded, names[number][width], sizeof padded) == 0)
        return (struct named_register){number, bytes[width]};
  return (struct named_register){-1, 0};
}

const char *register_name(int number) {
  return names[number][0];
}

int machine_register_number(const char *text) {
  if (isdigit((unsigned char)*text))
    return (int)strtol(text, NULL, 0);
  text += *text == '%';
  if (strncmp(text, "xmm", 3) == 0)
    return FIRST_VECTOR + (int)strtol(text + 3, NULL, 10);
  return register_named(text, word_length(text)).number;
}

/* No convention that has one of these change keeps r10 or r11 for its callers. */
#define ARGUMENTS (REGISTER(RCX) | REGISTER(RSI) | REGISTER(RDI) | REGISTER(R8) | REGISTER(R9))
#define TEMPORARIES (REGISTER(R10) | REGISTER(R11))

const register_set machine_call_clobbers = REGISTER(RAX) | REGISTER(RDX) | ARGUMENTS | TEMPORARIES;
const register_set machine_results = REGISTER(RAX) | REGISTER(RDX);
const register_set machine_never_arguments = REGISTER(R11); /* r10 may hold a static chain */
const struct frame_rules machine_rules_at_entry = {.base = RSP, .offset = 8};

register_set machine_may_change(const struct convention *function) {
  register_set own = function->overwrites & machine_call_clobbers & ~function->saved;
  /* These are saved under preserve_most, no_caller_saved_registers and the like. */
  if (function->saved & machine_call_clobbers & ~(REGISTER(RSI) | REGISTER(RDI)))
    return own;
  /* Clang's callers go by the convention alone. GCC's go by what the function really changes. */
  if (!function->by_gcc)
    return own | (own & (ARGUMENTS | REGISTER(R10)) ? TEMPORARIES : 0);
  return own | (function->by_callees & (TEMPORARIES | REGISTER(R8) | REGISTER(R9) | REGISTER(RAX)));
}

register_set machine_free_at_entry(const struct convention *function) {
  /* GCC names a nested function NAME.NUMBER. It may pass its static chain on, unnamed. */
  const char *dot = strchr(function->name, '.');
  bool nested = dot && isdigit((unsigned char)dot[1]);
  /* Some of Clang's conventions pass an argument in rax. */
  return machine_may_change(function) &
         (REGISTER(R11) | (nested ? 0 : REGISTER(R10)) | (function->by_gcc ? REGISTER(RAX) : 0));
}

register_set machine_free_at_return(const struct convention *function) {
  register_set results =
      strstr(function->name, "__regcall")
          ? ~TEMPORARIES
          : machine_results | (function->by_gcc ? 0 : REGISTER(RCX) | REGISTER(R8));
  return machine_may_change(function) & ~results;
}

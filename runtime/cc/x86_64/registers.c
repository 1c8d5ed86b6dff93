#include "runtime/cc/x86_64/registers.h"

#include <stdlib.h>

#include "runtime/cc/as/machine.h"
#include "runtime/cc/as/words.h"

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

const struct frame_rules machine_rules_at_entry = {.base = RSP, .offset = 8};

// What the programs' text has in common: when it is coloured, how, and the notes after a call.
// It uses no heap, and is all in this header, so that shstk-run links nothing more for it.
#ifndef COMMON_STYLE_H
#define COMMON_STYLE_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Follows a call that was inlined into the next one listed. Parentheses are for a module's name.
#define INLINED_NOTE "[inlined]"
// These surround the name of another function that was folded into the same code.
#define FOLDED_NOTE_START "[or "
#define FOLDED_NOTE_END ", which has the same code]"

// GDB's default colours.
#define COLOR_ADDRESS "\033[34m"
#define COLOR_FUNCTION "\033[33m"
#define COLOR_FILE "\033[32m"
#define COLOR_VARIABLE "\033[36m"
#define COLOR_ALERT "\033[31m"
#define COLOR_ASIDE "\033[2m"
#define COLOR_NONE "\033[m"

// GDB's rule: a terminal whose TERM is set and is not "dumb", unless NO_COLOR says otherwise.
static inline bool color_suits(int descriptor) {
  const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
  return isatty(descriptor) && !(refusal && *refusal) && terminal && strcmp(terminal, "dumb") != 0;
}

// Applies --color WHEN to standard output. False unless WHEN is auto, always or never.
static inline bool color_parse_option(const char *when, bool *color) {
  bool automatic = strcmp(when, "auto") == 0;
  *color = automatic ? color_suits(STDOUT_FILENO) : strcmp(when, "always") == 0;
  return automatic || *color || strcmp(when, "never") == 0;
}

#endif

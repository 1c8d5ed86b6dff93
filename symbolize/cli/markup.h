// The elements of LLVM's symbolizer markup that describe modules and code addresses.
#ifndef SYMBOLIZE_CLI_MARKUP_H
#define SYMBOLIZE_CLI_MARKUP_H

#include "symbolize/cli/scan.h"
#include "symbolize/symbolize.h"

enum element_kind {
  ELEMENT_RESET,  // {{{reset}}}
  ELEMENT_MODULE, // {{{module:NUMBER:NAME:elf:BUILD_ID}}}
  ELEMENT_MMAP,   // {{{mmap:ADDRESS:SIZE:load:NUMBER:FLAGS:MODULE_ADDRESS}}}
  ELEMENT_FRAME,  // {{{bt:NUMBER:ADDRESS}}}, with :ra or :pc or neither
  ELEMENT_PC,     // {{{pc:ADDRESS}}}, likewise
};

struct element {
  enum element_kind kind;
  struct text source; // braces included
  uint64_t number;    // of the module, or of the frame
  uint64_t address;
  bool exact; // the address is a program counter, not a return address
  uint64_t size;
  uint64_t module_address;
  bool executable;
  struct text name;
  struct build_id build_id;
};

// Finds the first element in the text, passing over any that is malformed or of another kind.
bool markup_find(struct text text, struct element *element);

// Whether an element of a kind that we know starts in the text, well formed or not.
bool markup_is_started(struct text text);

// A module's name with its \xNN escapes undone, and first those of the strings that it lies in.
// From malloc; or NULL.
char *markup_decode_name(struct text quoted, unsigned depth);

#endif

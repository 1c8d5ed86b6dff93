// The name proper of a function, within all that a demangler prints.
#ifndef SYMBOLIZE_QUALIFIED_NAME_H
#define SYMBOLIZE_QUALIFIED_NAME_H

#include <stdbool.h>

// For "std::string app::Table<int>::find<char>(char*) const" the text is "app::Table::find". It has
// no return type, parameters, template arguments or ABI tags. Rust's "<Type as Trait>" stays whole.
struct qualified_name {
  char text[512];
  const char *start;   // of the name, within the function's
  bool has_parameters; // as only C++ gives them
};

struct qualified_name qualified_name_parse(const char *function);

#endif

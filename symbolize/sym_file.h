// The inside of a sym_file: a program or library, and what has been read about it so far.
#ifndef SYMBOLIZE_SYM_FILE_H
#define SYMBOLIZE_SYM_FILE_H

#include "symbolize/dwarf/debug_info.h"
#include "symbolize/dwarf/die_names.h"
#include "symbolize/elf/symbol_table.h"
#include "symbolize/symbolize.h"

// Each part is read on first use, through the function below that returns it.
struct sym_file {
  struct finder *finder;
  struct found_file program;
  bool lacks_code; // only a debug file was found

  bool debug_file_sought, debug_info_read, symbols_read;
  struct found_file debug_file;
  struct binary *mini_debug;
  struct debug_info *debug_info;
  struct symbol_table symbols;

  bool eh_frame_read, debug_frame_read;
  Dwarf_CFI *eh_frame;
  struct eh_frame_functions functions;
  struct debug_sections frame_sections;
  struct dwarf_view frame_view;

  struct die_names names;
  struct sym_location *locations; // the last lookup's result
  size_t location_count;
};

// Takes over the program, even on failure.
struct sym_file *sym_file_create(struct finder *finder, struct found_file program);
void sym_file_destroy(struct sym_file *file);

// NULL if there is none.
struct debug_info *sym_file_debug_info(struct sym_file *file);
struct symbol_table *sym_file_symbols(struct sym_file *file);

// The CFI in .eh_frame, or NULL. Reads no debug information.
Dwarf_CFI *sym_file_eh_frame(struct sym_file *file);

// The CFI in .debug_frame, or NULL.
Dwarf_CFI *sym_file_debug_frame(struct sym_file *file);

// The DIE of the function, not inlined, that holds this address, with its location lists readable.
bool sym_file_function_die(struct sym_file *file, uint64_t address, Dwarf_Die *function);

// The name of a function or an inlined call, as sym_file_lookup spells it; or NULL.
const char *sym_file_function_name(struct sym_file *file, Dwarf_Die *function);

// The source file in which a DIE, or one that it completes, was declared; or NULL.
const char *sym_file_declaring_file(struct sym_file *file, Dwarf_Die *die);

#endif

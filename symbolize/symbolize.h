// What ELF and DWARF files know. Every address here is as the ELF file numbers it, and every
// string and file lives until its symbolizer is closed.
//
// Symbolizers share nothing, so each thread may have its own. One symbolizer, with its files, is
// for one thread at a time.
#ifndef SYMBOLIZE_SYMBOLIZE_H
#define SYMBOLIZE_SYMBOLIZE_H

#include "common/span.h"
#include "symbolize/elf/linkage.h"
#include "symbolize/elf/symbol.h"
#include "symbolize/find/request.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct symbolizer;
struct sym_file;

// The options are copied, but not the warnings, which must outlive the symbolizer.
struct symbolizer *symbolizer_open(const struct sym_options *options, struct error *error);
void symbolizer_close(struct symbolizer *symbolizer);

// Sends later warnings to another list, or with NULL to none. The earlier list may then be freed.
void symbolizer_set_warnings(struct symbolizer *symbolizer, struct warnings *warnings);

// For the messages of all who use this symbolizer.
const struct remedies *symbolizer_remedies(const struct symbolizer *symbolizer);

// NULL where there is none.
const char *symbolizer_sysroot(const struct symbolizer *symbolizer);

// Opens a source file in the sysroot, or else on this machine. Returns the descriptor of a regular
// file, or -1; never blocks.
int symbolizer_open_source(struct symbolizer *symbolizer, const char *path);

// How many files it remembers, found or not. Its memory grows with these.
size_t symbolizer_file_count(const struct symbolizer *symbolizer);

// Finds a program or library, and leaves its debug information until that is needed. A file of
// another build is never used. Where there is none, adds a warning and returns NULL.
// Where there is only its debug file, adds a warning and returns a file that gives names and lines,
// but for which sym_file_address and sym_file_read fail.
// The same request gets the same answer until the file is overwritten, and the current list of
// warnings is told again all that was said of that file.
struct sym_file *sym_file_open(struct symbolizer *symbolizer, const struct sym_request *request);

// Opens the file that a user named: in the sysroot if it is there, or else on this machine.
struct sym_file *sym_file_open_path(struct symbolizer *symbolizer, const char *path,
                                    struct error *error);

// The address of the byte at this offset in the file, by its loadable segments.
bool sym_file_address(const struct sym_file *file, uint64_t file_offset, uint64_t *address);

// Whether only its debug file was found.
bool sym_file_lacks_code(const struct sym_file *file);

// The address of the code that lies this far from the file's first byte in memory. A debug file
// will do. `starts_with_code` says that this byte is mapped as code, which the file must confirm.
bool sym_file_code_address(const struct sym_file *file, uint64_t distance, bool starts_with_code,
                           uint64_t *address);

// Copies from a read-only loadable segment: code that a core leaves out. All or nothing.
bool sym_file_read(const struct sym_file *file, uint64_t address, void *buffer, size_t size);

// Copies from anywhere in the file, even if that is only a debug file. All or nothing.
bool sym_file_read_at_offset(const struct sym_file *file, uint64_t file_offset, void *buffer,
                             size_t size);

// The same bytes where they lie. It is overrun unless all are there, and the file has its code.
struct span sym_file_contents(const struct sym_file *file, uint64_t file_offset, size_t size);

// Whether the signal trampoline, to which handlers return, starts at this address.
bool sym_file_is_signal_trampoline(const struct sym_file *file, uint64_t address);

const struct build_id *sym_file_build_id(const struct sym_file *file);

// When the file was last written, in seconds since 1970; 0 for an image.
int64_t sym_file_time(const struct sym_file *file);

// By the file's own symbols. No debug file is sought.
bool sym_file_find_variable(const struct sym_file *file, const char *name, uint64_t *address);

// As binary_slot_name and binary_find_export. A debug file tells neither.
bool sym_file_slot_name(const struct sym_file *file, uint64_t slot, struct linked_name *name);
enum export_kind sym_file_find_export(const struct sym_file *file, const struct linked_name *name,
                                      uint64_t *address);

// The demangled name of the variable that covers the address, by any symbol table; or NULL.
const char *sym_file_variable_at(struct sym_file *file, uint64_t address);

struct sym_location {
  const char *function;    // demangled; or NULL
  const char *file;        // or NULL
  unsigned line;           // or 0
  const char *folded_with; // or NULL: another function with the same code, which may be the one
};

// The calls in progress at exactly this address: inlined ones, innermost first, then the function
// that holds them. Returns how many, 0 if nothing is known. The array lasts until the next call.
size_t sym_file_lookup(struct sym_file *file, uint64_t address,
                       const struct sym_location **locations);

// A frame of a trace, which may be known less exactly than by one address.
struct sym_question {
  uint64_t address;
  bool in_epilogue;          // so no inlined call is in progress, whatever the file says
  const uint64_t *other_pcs; // in the same function, where it is not known which of them is meant
  size_t other_pc_count;
  uint64_t pc; // that `address` stands for, numbered as those are
};

// The calls that are certain there, as sym_file_lookup lists them, from malloc. NULL if none is.
struct sym_location *sym_file_find_calls(struct sym_file *file, const struct sym_question *question,
                                         size_t *count);

struct sym_tail_calls {
  size_t count;
  uint64_t ends[64]; // the address after each jump
};

// Those of the function that covers the address. False unless its DWARF claims to list them all.
bool sym_file_tail_calls(struct sym_file *file, uint64_t address, struct sym_tail_calls *calls);

// The symbol whose address the loader puts in the word at this address; or NULL.
const char *sym_file_import_at(const struct sym_file *file, uint64_t address);

// The code symbol that covers this address. Never one that ends before it.
bool sym_file_symbol_at(struct sym_file *file, uint64_t address, struct sym_symbol *symbol);

#endif

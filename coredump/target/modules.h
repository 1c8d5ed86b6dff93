// The program and its libraries: which one an address lies in, and the file that describes it.
#ifndef COREDUMP_TARGET_MODULES_H
#define COREDUMP_TARGET_MODULES_H

#include "coredump/target/target.h"
#include "symbolize/symbolize.h"

#include <elf.h>

struct module {
  struct range range; // from its first mapping to its last
  const char *path;   // as the process saw it
  const char *local_path;
  bool is_vdso;

  // From its headers and notes: those in the target's memory, or else the file's.
  Elf64_Phdr *segments;
  size_t segment_count;
  uint64_t bias; // an address in memory, minus the file's number for it
  struct build_id build_id;
  uint64_t registry; // what the runtime's note points to, or 0
  struct {
    struct range entry, exit;
  } hooks[5]; // of the software shadow stack; a module of a release before 0.4 has several
  size_t hook_count;
  bool notes_need_file; // memory lacks some: a core has only the first page of a file
  bool notes_moved;     // by patchelf, so that the runtime's no longer lead straight to their goals

  // In a minidump; see listed_modules.h.
  const struct listed_module *listed; // or NULL
  bool headers_are_elsewhere, awaits_headers;
  bool has_made_up_headers; // one segment for all of it, as no file with its code was found
  bool file_is_refused;

  bool file_sought;
  struct sym_file *file;
};

struct modules {
  struct target *target;
  struct symbolizer *symbolizer;
  struct module *items;
  size_t count;
  void *bindings; // a tree of the slots that linkage.c has resolved
};

// Opens no file, unless the target's memory lacks that module's headers, or notes that are needed
// at once.
bool modules_open(struct modules *modules, struct target *target, struct symbolizer *symbolizer,
                  struct error *error);
void modules_close(struct modules *modules);

struct module *modules_find(const struct modules *modules, uint64_t address);
struct module *modules_executable(const struct modules *modules);

// Whether the program had shstk's runtime in it, preloaded or linked.
bool modules_have_runtime(const struct modules *modules);

// Whether any of them is instrumented for a software shadow stack.
bool modules_have_hooks(const struct modules *modules);

// Opens the file on first use. NULL where there is none of the right build.
struct sym_file *module_file(struct modules *modules, struct module *module);

// The same, but in a minidump it does not warn of a file that is missing.
struct sym_file *module_file_quietly(struct modules *modules, struct module *module);

// The address as the module's ELF file numbers it.
bool module_file_address(const struct modules *modules, const struct module *module,
                         uint64_t address, uint64_t *file_address);

enum hook {
  HOOK_NONE,
  HOOK_ENTRY,
  HOOK_EXIT,
};

// The module may be NULL.
enum hook module_hook_at(const struct module *module, uint64_t address);

bool modules_hold_code(const struct modules *modules, uint64_t address);

// From the module's file, or else from memory. All or nothing.
bool modules_read_code(struct modules *modules, uint64_t address, void *buffer, size_t size);

#endif

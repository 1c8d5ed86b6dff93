#include "runtime/lib/log/table.h"

#include <limits.h>

#include "runtime/abi/shstk.h"
#include "runtime/lib/log/module.h"
#include "runtime/lib/sys/auxiliary.h"
#include "runtime/lib/sys/message.h"

#define RESET "{{{reset}}}\n"

/* More modules than this in one trace are left to the scan of /proc. */
#define QUICK_MODULES 16

struct table {
  struct text *text;
  size_t module_count;
  void *const *addresses; /* null for all modules */
  size_t address_count;
  int descriptor;
  bool transient;
};

static int add_if_wanted(const struct module *module, void *argument) {
  struct table *table = argument;
  if (!table->addresses || shstk_module_holds_any(module, table->addresses, table->address_count))
    shstk_module_describe(module, table->module_count++, table->text);
  return 0;
}

static bool is_among(uintptr_t value, const uintptr_t *values, size_t count) {
  while (count > 0 && values[count - 1] != value)
    count--;
  return count > 0;
}

/* Returns false if the kernel's list would give a better table. */
static bool add_from_loader(struct table *table) {
  uintptr_t added[QUICK_MODULES];
  uintptr_t last_page = 0;
  bool exact = true;
  for (size_t i = 0; i < table->address_count; i++) {
    uintptr_t page = (uintptr_t)table->addresses[i] / PAGE_BYTES;
    if (page == last_page)
      continue;
    last_page = page;
    struct module module;
    if (!shstk_module_find(table->addresses[i], &module) ||
        is_among(module.elf.segments, added, table->module_count))
      continue;
    if (table->module_count == QUICK_MODULES)
      return false;
    exact &= module.path[0] == '/';
    added[table->module_count] = module.elf.segments;
    shstk_module_describe(&module, table->module_count++, table->text);
  }
  return exact && table->module_count > 0;
}

void shstk_table_add(struct text *text, void *const *addresses, size_t count, bool live) {
  text_start(text, RESET);
  const size_t start = text->length;
  const struct table empty = {.text = text, .addresses = addresses, .address_count = count};
  struct table table = empty;
  if (live && add_from_loader(&table))
    return;
  table = empty;
  text->length = start;
  if (shstk_modules_scan(add_if_wanted, &table) == 0)
    return;
  table = empty; /* There is no /proc, or no descriptor is left to open it with. */
  text->length = start;
  add_from_loader(&table);
}

int shstk_format_modules(char *buffer, size_t size) {
  struct text text = {.buffer = buffer, .size = size};
  text_start(&text, RESET);
  int error = shstk_modules_scan(add_if_wanted, &(struct table){.text = &text});
  int length = shstk_text_finish(&text);
  return error ? error : length;
}

/* Each write holds whole modules, and is small enough for a pipe to take at once. */
static int add_and_flush(struct table *table, const struct module *module) {
  struct text *text = table->text;
  size_t before = text->length;
  shstk_module_describe(module, table->module_count++, text);
  if (text->length <= text->size)
    return 0;
  text->length = before;
  int error = shstk_text_write(text, table->descriptor);
  text->length = 0;
  shstk_module_describe(module, table->module_count - 1, text);
  if (text->length > text->size) {
    struct module unnamed = *module;
    unnamed.path = "";
    text->length = 0;
    shstk_module_describe(&unnamed, table->module_count - 1, text);
  }
  if (text->length > text->size)
    text->length = 0;
  return error;
}

/* The kernel's link to the program opens it even after it has been deleted or replaced. */
static int write_module(const struct module *module, void *argument) {
  struct table *table = argument;
  if (!table->transient || module->elf.segments != shstk_auxiliary(AT_PHDR) ||
      !shstk_module_is_deleted(module))
    return add_and_flush(table, module);
  struct message link = {0};
  shstk_message_add(&link, "/proc/");
  shstk_message_format(&link, "%ld", SYSCALL(SYS_gettid));
  shstk_message_add(&link, "/exe");
  struct module program = *module;
  program.path = link.text;
  return add_and_flush(table, &program);
}

int shstk_table_write(int descriptor, bool transient) {
  char buffer[PIPE_BUF];
  struct text text = {.buffer = buffer, .size = sizeof buffer};
  text_start(&text, RESET);
  struct table table = {.text = &text, .descriptor = descriptor, .transient = transient};
  int error = shstk_modules_scan(write_module, &table);
  /* Even without /proc the reset goes out, so that no trace is read by an older table. */
  int write_error = shstk_text_write(&text, descriptor);
  return error ? error : write_error;
}

int shstk_log_modules(int descriptor) {
  return shstk_table_write(descriptor, false);
}

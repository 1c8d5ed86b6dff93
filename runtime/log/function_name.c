#include "runtime/log/function_name.h"

#include <fcntl.h>

#include "runtime/log/module.h"

#define NAME_BYTES 120

struct naming {
  struct message *message;
  uintptr_t pc;
};

static bool read_at(long file, void *to, size_t size, uint64_t offset) {
  memset(to, 0, size); /* Checkers cannot see a bare system call fill it. */
  return SYSCALL(SYS_pread64, file, to, size, offset) > 0;
}

static bool read_section(long file, const Elf64_Ehdr *elf, unsigned index, Elf64_Shdr *section) {
  return index < elf->e_shnum &&
         read_at(file, section, sizeof *section, elf->e_shoff + index * sizeof *section);
}

static bool may_name_code(const Elf64_Sym *symbol) {
  unsigned type = ELF64_ST_TYPE(symbol->st_info);
  return (type == STT_FUNC || type == STT_NOTYPE) && symbol->st_shndx != SHN_UNDEF &&
         symbol->st_shndx != SHN_ABS;
}

/* Returns the offset of the name in the table's strings, or 0. A label in assembly has no size, and
 * reaches to the next symbol, if the table is the full one. */
static uint32_t find_symbol(long file, const Elf64_Shdr *table, uintptr_t address) {
  Elf64_Sym symbols[64], nearest = {0};
  const size_t count = table->sh_size / sizeof nearest, room = sizeof symbols / sizeof nearest;
  for (size_t i = 0; i < count; i++) {
    const Elf64_Sym *symbol = &symbols[i % room];
    if (symbol == symbols &&
        !read_at(file, symbols, sizeof symbols, table->sh_offset + i * sizeof nearest))
      return 0;
    if (!may_name_code(symbol) || symbol->st_value > address)
      continue;
    if (address - symbol->st_value < symbol->st_size)
      return symbol->st_name;
    if (symbol->st_value > nearest.st_value ||
        (symbol->st_value == nearest.st_value && symbol->st_size))
      nearest = *symbol;
  }
  return table->sh_type == SHT_SYMTAB && !nearest.st_size ? nearest.st_name : 0;
}

static bool find_name(long file, uintptr_t address, char name[NAME_BYTES]) {
  Elf64_Ehdr elf;
  Elf64_Shdr table, strings;
  if (!read_at(file, &elf, sizeof elf, 0))
    return false;
  for (unsigned index = 0; read_section(file, &elf, index, &table); index++) {
    bool has_symbols = table.sh_type == SHT_SYMTAB || table.sh_type == SHT_DYNSYM;
    uint32_t offset = has_symbols ? find_symbol(file, &table, address) : 0;
    if (offset && read_section(file, &elf, table.sh_link, &strings))
      return read_at(file, name, NAME_BYTES - 1, strings.sh_offset + offset);
  }
  return false;
}

static void add_printable(struct message *message, const char *text) {
  for (size_t i = 0; text[i] && i < NAME_BYTES; i++)
    shstk_message_add(message, text[i] >= ' ' && text[i] <= '~' ? (char[]){text[i], '\0'} : "?");
}

static int add_if_inside(const struct module *module, void *argument) {
  const struct naming *naming = argument;
  if (!shstk_module_holds_any(module, &(void *){(void *)naming->pc}, 1))
    return 0;
  char name[NAME_BYTES] = "";
  long file = SYSCALL(SYS_openat, AT_FDCWD, module->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  bool named = file >= 0 && find_name(file, naming->pc - module->bias, name);
  if (file >= 0)
    SYSCALL(SYS_close, file);
  add_printable(naming->message, named ? name : "a function");
  shstk_message_add(naming->message, " (");
  add_printable(naming->message, basename(module->path));
  shstk_message_add(naming->message, "+");
  shstk_message_add_address(naming->message, naming->pc - module->bias);
  shstk_message_add(naming->message, ")");
  return 1;
}

void shstk_message_add_function(struct message *message, uintptr_t pc) {
  int result = shstk_modules_scan(add_if_inside, &(struct naming){message, pc});
  if (result > 0)
    return;
  shstk_message_add(message, result == 0 ? "generated code at " : "the code at ");
  shstk_message_add_address(message, pc);
}

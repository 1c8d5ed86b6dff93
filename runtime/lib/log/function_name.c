#include "runtime/lib/log/function_name.h"

#include <fcntl.h>

#include "runtime/lib/log/module.h"

#define NAME_BYTES 120

struct naming {
  struct message *message;
  uintptr_t pc;
};

static bool read_section(const struct elf *file, const Elf64_Ehdr *header, unsigned index,
                         Elf64_Shdr *section) {
  return index < header->e_shnum &&
         shstk_elf_read(file, header->e_shoff + index * sizeof *section, section, sizeof *section);
}

static size_t at_most(size_t limit, uint64_t size) {
  return size < limit ? size : limit;
}

static bool may_name_code(const Elf64_Sym *symbol) {
  unsigned type = ELF64_ST_TYPE(symbol->st_info);
  return (type == STT_FUNC || type == STT_NOTYPE) && symbol->st_shndx != SHN_UNDEF &&
         symbol->st_shndx != SHN_ABS;
}

/* Returns the offset of the name in the table's strings, or 0. A label in assembly has no size, and
 * reaches to the next symbol, if the table is the full one. */
static uint32_t find_symbol(const struct elf *file, const Elf64_Shdr *table, uintptr_t address) {
  Elf64_Sym symbols[64], nearest = {0};
  const size_t count = table->sh_size / sizeof nearest, room = sizeof symbols / sizeof nearest;
  for (size_t i = 0; i < count; i++) {
    const Elf64_Sym *symbol = &symbols[i % room];
    if (symbol == symbols && !shstk_elf_read(file, table->sh_offset + i * sizeof nearest, symbols,
                                             at_most(room, count - i) * sizeof nearest))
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

static bool find_name(int descriptor, uintptr_t address, char name[NAME_BYTES]) {
  struct elf file = {ELF_IN_FILE, .descriptor = descriptor};
  Elf64_Ehdr header;
  Elf64_Shdr table, strings;
  if (shstk_elf_open(&file, 0, &header) != ELF_HEADER_READ)
    return false;
  for (unsigned index = 0; read_section(&file, &header, index, &table); index++) {
    bool has_symbols = table.sh_type == SHT_SYMTAB || table.sh_type == SHT_DYNSYM;
    uint32_t offset = has_symbols ? find_symbol(&file, &table, address) : 0;
    if (offset && read_section(&file, &header, table.sh_link, &strings))
      return offset < strings.sh_size &&
             shstk_elf_read(&file, strings.sh_offset + offset, name,
                            at_most(NAME_BYTES - 1, strings.sh_size - offset));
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
  bool named = file >= 0 && find_name((int)file, naming->pc - module->elf.bias, name);
  if (file >= 0)
    SYSCALL(SYS_close, file);
  add_printable(naming->message, named ? name : "a function");
  shstk_message_add(naming->message, " (");
  add_printable(naming->message, basename(module->path));
  shstk_message_add(naming->message, "+");
  shstk_message_add_address(naming->message, naming->pc - module->elf.bias);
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

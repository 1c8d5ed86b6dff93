/* Writes a loaded module's build ID and segments as markup. */
#include "runtime/lib/log/module.h"

#define BUILD_ID_BYTES 64

bool shstk_module_holds_any(const struct module *module, void *const *addresses, size_t count) {
  Elf64_Phdr code;
  for (unsigned index = 0; shstk_elf_next_segment(&module->elf, &index, PT_LOAD, PF_X, &code);)
    for (size_t i = 0; i < count; i++) /* A last call returns to one past the end. */
      if ((uintptr_t)addresses[i] - (module->elf.bias + code.p_vaddr) <= code.p_memsz)
        return true;
  return false;
}

static size_t find_build_id(const struct module *module, unsigned char id[BUILD_ID_BYTES]) {
  struct elf_note note;
  bool found = shstk_elf_find_note(&module->elf, ELF_NOTE_GNU, NT_GNU_BUILD_ID, &note) &&
               note.size <= BUILD_ID_BYTES &&
               shstk_elf_read(&module->elf, note.position, id, note.size);
  return found ? note.size : 0;
}

static bool is_plain(unsigned char c) {
  return c >= ' ' && c <= '~' && c != ':' && c != '{' && c != '}' && c != '\\';
}

static void add_escaped(struct text *text, const char *name, const char *end) {
  while (name < end) {
    const char *plain = name;
    while (name < end && is_plain((unsigned char)*name))
      name++;
    text_add_bytes(text, plain, (size_t)(name - plain));
    if (name < end) {
      text_add(text, "\\x");
      shstk_text_add_byte(text, (unsigned char)*name++);
    }
  }
}

#define DELETED_MARK " (deleted)"

bool shstk_module_is_deleted(const struct module *module) {
  size_t length = strlen(module->path), mark = strlen(DELETED_MARK);
  return length > mark && strcmp(module->path + length - mark, DELETED_MARK) == 0;
}

/* With no build ID, the kernel's mark is all that keeps a reader from the file's successor. */
static const char *end_of_path(const struct module *module, bool has_build_id) {
  bool drop = has_build_id && shstk_module_is_deleted(module);
  return module->path + strlen(module->path) - (drop ? strlen(DELETED_MARK) : 0);
}

static void describe_code(const struct module *module, size_t number, const Elf64_Phdr *code,
                          struct text *text) {
  text_start(text, "{{{mmap:");
  shstk_text_add_hex(text, module->elf.bias + code->p_vaddr);
  text_add(text, ":");
  shstk_text_add_hex(text, code->p_memsz);
  text_add(text, ":load:");
  shstk_text_add_decimal(text, number);
  text_add(text, code->p_flags & PF_W ? ":rwx:" : ":rx:");
  shstk_text_add_hex(text, code->p_vaddr);
  text_add(text, "}}}\n");
}

void shstk_module_describe(const struct module *module, size_t number, struct text *text) {
  unsigned char id[BUILD_ID_BYTES] = {0};
  size_t id_size = find_build_id(module, id);
  text_start(text, "{{{module:");
  shstk_text_add_decimal(text, number);
  text_add(text, ":");
  add_escaped(text, module->path, end_of_path(module, id_size > 0));
  text_add(text, ":elf:");
  for (size_t i = 0; i < id_size; i++)
    shstk_text_add_byte(text, id[i]);
  text_add(text, "}}}\n");
  Elf64_Phdr code;
  for (unsigned index = 0; shstk_elf_next_segment(&module->elf, &index, PT_LOAD, PF_X, &code);)
    describe_code(module, number, &code, text);
}

/* Reads a loaded module's headers, and writes them as markup. */
#include "runtime/log/module.h"

#include <errno.h>
#include <sys/uio.h>

#include "runtime/sys/system.h"

#define BUILD_ID_BYTES 64

bool shstk_peek(void *to, uintptr_t from, size_t size) {
  memset(to, 0, size); /* Checkers cannot see a bare system call fill it. */
  struct iovec local = {to, size}, remote = {(void *)from, size};
  long count = SYSCALL(SYS_process_vm_readv, SYSCALL(SYS_gettid), &local, 1, &remote, 1, 0);
  if (count >= 0 || count == -EFAULT)
    return count == (long)size;
  /* A sandbox forbids that call. This way loses a race with dlclose, so it comes second. */
  uintptr_t word = ~(uintptr_t)(sizeof(uint64_t) - 1);
  if (!shstk_readable(from & word) || !shstk_readable((from + size - 1) & word))
    return false;
  memcpy(to, (const void *)from, size);
  return true;
}

static inline bool read_from(const struct module *module, void *to, uintptr_t from, size_t size) {
  if (!module->pinned)
    return shstk_peek(to, from, size);
  memcpy(to, (const void *)from, size);
  return true;
}

bool shstk_module_open(struct module *module, uintptr_t address) {
  Elf64_Ehdr header;
  if (!read_from(module, &header, address, sizeof header) ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof(Elf64_Phdr))
    return false;
  module->headers = address + header.e_phoff;
  module->header_count = header.e_phnum;
  /* Tools that edit a file may move the headers out of its first page, even out of its mapping. */
  module->pinned &= header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr) <= PAGE_BYTES;
  return true;
}

bool shstk_module_next_header(const struct module *module, unsigned *index, uint32_t type,
                              uint32_t flags, Elf64_Phdr *header) {
  while (*index < module->header_count) {
    if (!read_from(module, header, module->headers + (*index)++ * sizeof *header, sizeof *header))
      return false;
    if (header->p_type == type && (header->p_flags & flags) == flags)
      return true;
  }
  return false;
}

bool shstk_module_holds_any(const struct module *module, void *const *addresses, size_t count) {
  Elf64_Phdr code;
  for (unsigned index = 0; shstk_module_next_header(module, &index, PT_LOAD, PF_X, &code);)
    for (size_t i = 0; i < count; i++) /* A last call returns to one past the end. */
      if ((uintptr_t)addresses[i] - (module->bias + code.p_vaddr) <= code.p_memsz)
        return true;
  return false;
}

static size_t build_id_in(const struct module *module, const Elf64_Phdr *notes,
                          unsigned char id[BUILD_ID_BYTES]) {
  uintptr_t start = module->bias + notes->p_vaddr;
  size_t padding = notes->p_align == 8 ? 7 : 3;
  struct {
    Elf64_Nhdr header;
    char name[sizeof ELF_NOTE_GNU];
  } note;
  for (size_t at = 0; at + sizeof note <= notes->p_filesz;) {
    if (!read_from(module, &note, start + at, sizeof note))
      return 0;
    size_t size = note.header.n_descsz;
    size_t content = (at + sizeof note.header + note.header.n_namesz + padding) & ~padding;
    if (note.header.n_type == NT_GNU_BUILD_ID && note.header.n_namesz == sizeof note.name &&
        memcmp(note.name, ELF_NOTE_GNU, sizeof note.name) == 0 && size <= BUILD_ID_BYTES &&
        content + size <= notes->p_filesz)
      return read_from(module, id, start + content, size) ? size : 0;
    at = (content + size + padding) & ~padding;
  }
  return 0;
}

static size_t find_build_id(const struct module *module, unsigned char id[BUILD_ID_BYTES]) {
  size_t size = 0;
  Elf64_Phdr notes;
  for (unsigned index = 0; !size && shstk_module_next_header(module, &index, PT_NOTE, 0, &notes);)
    size = build_id_in(module, &notes, id);
  return size;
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
  shstk_text_add_hex(text, module->bias + code->p_vaddr);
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
  for (unsigned index = 0; shstk_module_next_header(module, &index, PT_LOAD, PF_X, &code);)
    describe_code(module, number, &code, text);
}

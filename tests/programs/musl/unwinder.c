/* What the cases need of glibc, to learn the true chain from libgcc's unwinder. */
#include <link.h>
#include <stdbool.h>
#include <unwind.h>

#include "execinfo.h"

struct found_object {
  unsigned long long flags;
  void *start, *end, *link_map, *cfi_index;
};

static int visit(struct dl_phdr_info *module, size_t size, void *argument) {
  (void)size;
  struct found_object *found = argument;
  bool holds = false;
  found->cfi_index = 0;
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum;
       at++) {
    Elf64_Addr start = module->dlpi_addr + at->p_vaddr;
    holds |= at->p_type == PT_LOAD && (Elf64_Addr)found->start - start < at->p_memsz;
    if (at->p_type == PT_GNU_EH_FRAME)
      found->cfi_index = (void *)start;
  }
  return holds;
}

/* musl-gcc links the system's libgcc, which finds CFI through this. */
int find_object(void *address, struct found_object *found) __asm__("_dl_find_object");
int find_object(void *address, struct found_object *found) {
  found->start = address;
  return dl_iterate_phdr(visit, found) ? 0 : -1;
}

struct list {
  void **frames;
  int count, max;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *argument) {
  struct list *list = argument;
  if (list->count >= 0)
    list->frames[list->count] = (void *)_Unwind_GetIP(frame);
  return ++list->count < list->max ? _URC_NO_REASON : _URC_NORMAL_STOP;
}

int backtrace(void **frames, int max) {
  struct list list = {frames, -1, max};
  _Unwind_Backtrace(add_frame, &list);
  return list.count;
}

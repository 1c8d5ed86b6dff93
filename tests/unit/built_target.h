// A stopped program that a test builds by hand, for any architecture: an ELF file with code and
// .eh_frame, an ordinary stack, a hardware shadow stack, and one thread.
#ifndef TESTS_UNIT_BUILT_TARGET_H
#define TESTS_UNIT_BUILT_TARGET_H

#include "coredump/library/driver.h"
#include "coredump/source/hardware.h"

#include <dwarf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include <cmocka.h>

enum {
  PROGRAM = 0x400000,
  STACK = 0x700000,
  SHADOW = 0x600000,
  STACK_BYTES = LARGEST_PAGE, // of either kind
  MAX_FUNCTIONS = 16,
  FUNCTION_BYTES = 64,
  BUILT_TID = 7,
};

struct bytes {
  size_t size;
  uint8_t data[FUNCTION_BYTES];
};

#define BYTES(...) ((struct bytes){sizeof((uint8_t[]){__VA_ARGS__}), {__VA_ARGS__}})

// A record of .eh_frame. The instructions are padded with DW_CFA_nop.
struct cie {
  uint32_t length, id;
  uint8_t version, augmentation[3], code_unit, data_unit, return_column, extra_size, encoding;
  uint8_t instructions[15];
};

struct fde {
  uint32_t length, back_to_cie;
  int32_t start;
  uint32_t size;
  uint8_t extra_size, instructions[31];
};

struct image {
  Elf64_Ehdr header;
  Elf64_Phdr segments[2];
  struct {
    uint8_t version, encodings[3];
    int32_t eh_frame;
    uint32_t count;
    struct {
      int32_t start, fde;
    } rows[MAX_FUNCTIONS];
  } index;
  struct cie cie;
  struct fde fdes[MAX_FUNCTIONS + 1]; // a blank one ends them
  uint8_t code[MAX_FUNCTIONS][FUNCTION_BYTES];
};

struct built {
  const struct arch *arch;
  struct image image;
  uint64_t stack[STACK_BYTES / WORD_BYTES], shadow[STACK_BYTES / WORD_BYTES];
  struct thread thread;
  struct crash_signal signal;
  bool stack_is_unreadable;

  int file;
  char path[32];
  struct warnings warnings;
  struct symbolizer *symbolizer;
  struct analysis *analysis;
};

#define STACK_POINTER(built) ((built)->thread.registers.value[REGISTER_SP])
#define FRAME_POINTER(built) ((built)->thread.registers.value[REGISTER_FP])
#define PROGRAM_COUNTER(built) ((built)->thread.registers.value[REGISTER_PC])

static inline void append(struct bytes *to, struct bytes more) {
  assert_in_range(to->size + more.size, 0, sizeof to->data);
  memcpy(to->data + to->size, more.data, more.size);
  to->size += more.size;
}

static inline int32_t distance(const void *from, const void *to) {
  return (int32_t)((const char *)to - (const char *)from);
}

static inline uint64_t function_address(unsigned number) {
  return PROGRAM + offsetof(struct image, code) + (uint64_t)number * FUNCTION_BYTES;
}

// `on_entry` has the unwind rules that every function starts with. Their offsets count words.
static inline struct built *built_open(const struct arch *arch, uint8_t return_column,
                                       struct bytes on_entry) {
  struct built *built = calloc(1, sizeof *built);
  assert_non_null(built);
  built->arch = arch;
  built->file = -1;
  built->thread =
      (struct thread){BUILT_TID, BUILT_TID, .registers.known = registers_all(&arch->abi),
                      .pointer_state = POINTER_KNOWN, .shadow_pointer = SHADOW + STACK_BYTES};
  STACK_POINTER(built) = STACK + STACK_BYTES - 8 * WORD_BYTES;

  struct image *image = &built->image;
  size_t index = offsetof(struct image, index);
  *image = (struct image){
      .header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                 ET_EXEC,
                 arch->machine,
                 EV_CURRENT,
                 .e_phoff = offsetof(struct image, segments),
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 2},
      .segments = {{PT_LOAD, PF_R | PF_X, 0, PROGRAM, 0, sizeof *image, sizeof *image, 1},
                   {PT_GNU_EH_FRAME, PF_R, index, PROGRAM + index, 0, sizeof image->index,
                    sizeof image->index, 1}},
      .index = {1,
                {DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                 DW_EH_PE_datarel | DW_EH_PE_sdata4},
                .eh_frame = distance(&image->index.eh_frame, &image->cie)},
      .cie = {sizeof(struct cie) - 4, 0, 1, "zR", 1, -WORD_BYTES & 0x7f, return_column, 1,
              .encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata4},
  };
  assert_in_range(on_entry.size, 0, sizeof image->cie.instructions);
  memcpy(image->cie.instructions, on_entry.data, on_entry.size);
  return built;
}

// A cmocka teardown.
static inline int built_close(void **state) {
  struct built *built = *state;
  analysis_close(built->analysis);
  symbolizer_close(built->symbolizer);
  warnings_free(&built->warnings);
  if (built->file >= 0)
    close(built->file);
  free(built);
  return 0;
}

// Functions are numbered in the order in which they are added.
static inline void built_add_function(struct built *built, struct bytes code, struct bytes rules) {
  struct image *image = &built->image;
  uint32_t number = image->index.count++;
  struct fde *fde = &image->fdes[number];
  assert_in_range(number, 0, MAX_FUNCTIONS - 1);
  assert_in_range(rules.size, 0, sizeof fde->instructions);
  memcpy(image->code[number], code.data, code.size);
  *fde = (struct fde){sizeof *fde - 4, (uint32_t)distance(&image->cie, &fde->back_to_cie),
                      distance(&fde->start, image->code[number]), .size = (uint32_t)code.size};
  memcpy(fde->instructions, rules.data, rules.size);
  image->index.rows[number].start = distance(&image->index, image->code[number]);
  image->index.rows[number].fde = distance(&image->index, fde);
}

static inline uint64_t *stack_word(struct built *built, uint64_t address) {
  assert_in_range(address, STACK, STACK + STACK_BYTES - WORD_BYTES);
  return &built->stack[(address - STACK) / WORD_BYTES];
}

static inline void push_shadow(struct built *built, uint64_t word) {
  built->thread.shadow_pointer -= WORD_BYTES;
  built->shadow[(built->thread.shadow_pointer - SHADOW) / WORD_BYTES] = word;
}

// Lowers the stack pointer to a signal frame that has the thread's registers, and nothing else.
static inline uint64_t *push_signal_frame(struct built *built) {
  const struct arch *arch = built->arch;
  struct registers interrupted = built->thread.registers;
  STACK_POINTER(built) =
      align_down(STACK_POINTER(built) - arch->red_zone - MAX_SIGNAL_FRAME_BYTES, 64);
  for (unsigned number = 0; number < arch->abi.count; number++)
    *stack_word(built, STACK_POINTER(built) + arch->signal_frame_offsets[number]) =
        interrupted.value[number];
  return stack_word(built, STACK_POINTER(built));
}

static inline size_t built_read(void *context, uint64_t address, void *buffer, size_t size) {
  const struct built *built = context;
  const struct {
    uint64_t start, size;
    const void *bytes;
  } parts[] = {
      {PROGRAM, sizeof built->image, &built->image},
      {SHADOW, STACK_BYTES, built->shadow},
      {STACK, built->stack_is_unreadable ? 0 : STACK_BYTES, built->stack},
  };
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
    uint64_t offset = address - parts[i].start;
    if (offset < parts[i].size) {
      size = MIN(size, parts[i].size - offset);
      memcpy(buffer, (const char *)parts[i].bytes + offset, size);
      return size;
    }
  }
  return 0;
}

// Stops the program as it is now, and copies its shadow stack.
static inline struct engine *built_stop(struct built *built) {
  struct error error;
  built->file = memfd_create("program", MFD_CLOEXEC);
  assert_int_equal(write(built->file, &built->image, sizeof built->image), sizeof built->image);
  snprintf(built->path, sizeof built->path, "/proc/self/fd/%d", built->file);
  built->symbolizer = symbolizer_open(&(struct sym_options){.warnings = &built->warnings}, &error);
  built->analysis =
      analysis_open((struct analysis_options){0}, built->symbolizer, &built->warnings, &error);
  assert_non_null(built->analysis);

  struct target *target = built->analysis->engine.target;
  struct range code = {PROGRAM, PROGRAM + sizeof built->image};
  target_set_arch(target, built->arch);
  target->memory = (struct target_memory){.read = built_read, .context = built};
  target->signal = built->signal;
  target->executable = built->path;
  target->landmarks = (struct landmarks){.entry = PROGRAM, .main_stack = STACK};
  *target_add_thread(target, BUILT_TID, &error) = built->thread;
  assert_true(target_add_mapping(target, code, 0, "/built/program", &error));
  assert_true(target_add_region(target, (struct region){code, .executable = true}, &error));
  assert_true(target_add_region(
      target, (struct region){{SHADOW, SHADOW + STACK_BYTES}, .writable = true}, &error));
  assert_true(target_add_region(
      target, (struct region){{STACK, STACK + STACK_BYTES}, .writable = true}, &error));
  target_sort(target);
  assert_true(analysis_collect(built->analysis, &error));
  return &built->analysis->engine;
}

// The thread's frames, as its shadow stack gives them: not yet placed or checked.
static inline struct trace *built_frames(struct built *built) {
  struct engine *engine = built_stop(built);
  struct trace *trace = built->analysis->traces;
  struct site *site = sites_get(&engine->sites, PROGRAM_COUNTER(built), true);
  frame_set_registers(engine, trace_add_frame(engine, trace, site, SHSTK_SOURCE_REGISTERS),
                      &built->thread.registers);
  hardware_add_frames(engine, trace);
  return trace;
}

// The thread's trace, after every stage.
static inline struct trace *built_analyse(struct built *built) {
  struct error error;
  built_stop(built);
  assert_true(analysis_finish(built->analysis, &error));
  return built->analysis->traces;
}

// The frames are in these functions, by number and innermost first.
#define assert_chain(frames, ...)                                                                  \
  do {                                                                                             \
    const unsigned wanted[] = {__VA_ARGS__};                                                       \
    assert_int_equal((frames).count, sizeof wanted / sizeof *wanted);                              \
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)                                    \
      assert_int_equal(function_number((frames).items[i].site->pc), wanted[i]);                    \
  } while (0)

static inline uint64_t function_number(uint64_t address) {
  return (address - function_address(0)) / FUNCTION_BYTES;
}

static inline const struct slot *return_slot(const struct trace *trace, size_t index) {
  return &trace->frames.items[index].slots[SHSTK_SLOT_RETURN_ADDRESS];
}

#define assert_slot(slot, wanted_state, wanted_address)                                            \
  do {                                                                                             \
    assert_int_equal((slot)->state, wanted_state);                                                 \
    assert_int_equal((slot)->address, wanted_address);                                             \
  } while (0)

#define SMASHED UINT64_C(0x4141414141414141)

#endif

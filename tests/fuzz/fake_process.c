#include "tests/fuzz/fake_process.h"

#include "common/array.h"
#include "coredump/library/reader.h"
#include "coredump/library/snapshot.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
  AREA_BYTES = AREA_WORDS * WORD_BYTES,
  AREA_SPACING = 1 << 20,
  PROGRAM_ADDRESS = 0x400000, // the program is not position-independent
  SMALL_EFFORT = 1 << 14,
};

static struct warnings warnings;
static struct symbolizer *symbolizer;
static const char *program_path;
static uint8_t program[1 << 20];
static size_t program_size;
static uint64_t *return_addresses;
static size_t return_address_count;

static void load_program(void) {
  struct error error;
  program_path = getenv("SHSTK_FUZZ_PROGRAM");
  FILE *file = program_path ? fopen(program_path, "r") : NULL;
  assert(file && "SHSTK_FUZZ_PROGRAM must name a program built with -no-pie");
  program_size = fread(program, 1, sizeof program, file);
  fclose(file);
  // The sysroot keeps the paths in a fuzzed core from naming this machine's files.
  symbolizer =
      symbolizer_open(&(struct sym_options){"/nonexistent", .warnings = &warnings}, &error);
  assert(symbolizer);

  const Elf64_Ehdr *header = (const void *)program;
  const Elf64_Phdr *code = (const void *)(program + header->e_phoff);
  while (!(code->p_flags & PF_X))
    code++;
  for (size_t at = code->p_offset; at < code->p_offset + code->p_filesz; at++)
    if (program[at] == 0xe8) // a call, most of the time
      *ARRAY_APPEND(return_addresses, return_address_count) = PROGRAM_ADDRESS + at + 5;
}

uint64_t area_address(enum area area, size_t word) {
  return 0x7f0000000000 + (uint64_t)area * AREA_SPACING + word * WORD_BYTES;
}

uint8_t take_byte(struct fuzz_input *input) {
  if (!input->size)
    return 0;
  input->size--;
  return *input->bytes++;
}

uint64_t take_word(struct fuzz_input *input) {
  uint8_t kind = take_byte(input);
  size_t index = take_byte(input) | (size_t)(kind >> 5) << 8;
  uint64_t word = 0;
  switch (kind % 16) {
  case 0:
    return index;
  case 1:
    return (index & 0xff) * 0x0101010101010101;
  case 2:
    memcpy(&word, index % 2 ? SHSTK_REGISTRY_MAGIC : SHSTK_SOFT_STACK_MAGIC, sizeof word);
    return word;
  case 3:
    for (size_t i = 0; i < sizeof word; i++)
      word = word << 8 | take_byte(input);
    return word;
  case 4:
    return area_address(AREA_SHADOW, AREA_WORDS - index) | UINT64_C(1) << 63;
  case 5:
    return area_address(AREA_REGISTRY, index);
  case 6:
    return area_address(AREA_SOFTWARE, index);
  case 7:
  case 8:
    return area_address(AREA_STACK, AREA_WORDS - index);
  case 9:
    return return_addresses[index % return_address_count] + take_byte(input) % 32;
  default:
    return return_addresses[index % return_address_count];
  }
}

uint64_t take_words(struct fuzz_input *input, struct fake_process *process, enum area area) {
  size_t first = AREA_WORDS - take_byte(input);
  for (size_t i = first; i < AREA_WORDS; i++)
    process->memory[area][i] = take_word(input);
  return area_address(area, first);
}

static struct shstk_header sound_header(const char *magic, enum area area, size_t size) {
  struct shstk_header header = {
      .version = SHSTK_REGISTRY_VERSION, .self = area_address(area, 0), .size = size};
  memcpy(header.magic, magic, sizeof header.magic);
  return header;
}

struct fake_process *fake_process_reset(void) {
  static struct fake_process process;
  if (!symbolizer)
    load_program();
  memset(&process, 0, sizeof process);
  process.thread = (struct thread){
      FAKE_TID, FAKE_TID, .registers.known = registers_all(&arch_for_machine(EM_X86_64)->abi)};

  struct module_start {
    Elf64_Ehdr file;
    Elf64_Phdr load, notes;
    Elf64_Nhdr note;
    char owner[8];
    struct shstk_registry_note descriptor;
  } start = {
      .file = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
               .e_phoff = sizeof start.file,
               .e_phentsize = sizeof start.load,
               .e_phnum = 2},
      .load = {PT_LOAD, .p_memsz = AREA_BYTES},
      .notes = {PT_NOTE, .p_vaddr = offsetof(struct module_start, note), .p_filesz = 24},
      .note = {sizeof SHSTK_NOTE_OWNER, sizeof start.descriptor, SHSTK_NOTE_REGISTRY},
      .owner = SHSTK_NOTE_OWNER,
      .descriptor = {AREA_SPACING - (int32_t)offsetof(struct module_start, descriptor)},
  };
  memcpy(process.memory[AREA_HEADERS], &start, sizeof start);

  struct shstk_registry *registry = (void *)process.memory[AREA_REGISTRY];
  registry->header = sound_header(SHSTK_REGISTRY_MAGIC, AREA_REGISTRY, sizeof *registry);
  registry->threads[0].tid = FAKE_TID;
  return &process;
}

void fake_process_add_software(struct fake_process *process, struct fuzz_input *input) {
  enum {
    FIRST = AREA_WORDS / 2
  };
  struct shstk_registry *registry = (void *)process->memory[AREA_REGISTRY];
  registry->threads[0].kind = SHSTK_KIND_SOFTWARE;
  registry->threads[0].software = area_address(AREA_SOFTWARE, 0);

  uint64_t *words = process->memory[AREA_SOFTWARE];
  for (size_t i = FIRST, end = FIRST + 2 * (size_t)(take_byte(input) % 64); i < end; i += 2) {
    words[i] = take_word(input);
    words[i + 1] = area_address(AREA_STACK, AREA_WORDS - take_byte(input));
  }
  *(struct shstk_soft_stack *)words = (struct shstk_soft_stack){
      .header = sound_header(SHSTK_SOFT_STACK_MAGIC, AREA_SOFTWARE, AREA_BYTES),
      .first = area_address(AREA_SOFTWARE, FIRST),
      .limit = area_address(AREA_SOFTWARE, AREA_WORDS),
  };
}

static size_t read_memory(void *context, uint64_t address, void *buffer, size_t size) {
  const struct fake_process *process = context;
  const uint8_t *bytes = program;
  uint64_t offset = address - PROGRAM_ADDRESS, limit = program_size;
  for (enum area area = 0; area < AREA_COUNT; area++) {
    if (address - area_address(area, 0) < AREA_BYTES) {
      bytes = (const uint8_t *)process->memory[area];
      offset = address - area_address(area, 0);
      limit = AREA_BYTES;
    }
  }
  size = offset < limit ? MIN(size, limit - offset) : 0;
  if (size)
    memcpy(buffer, bytes + offset, size);
  return size;
}

struct analysis *fuzz_analysis_open(void) {
  struct error error;
  if (!symbolizer)
    load_program();
  warnings_free(&warnings);
  struct analysis *analysis =
      analysis_open((struct analysis_options){.compare = true}, symbolizer, &warnings, &error);
  assert(analysis);
  target_set_arch(analysis->engine.target, arch_for_machine(EM_X86_64));
  analysis->engine.effort_left = SMALL_EFFORT;
  return analysis;
}

void fuzz_analysis_run_and_close(struct analysis *analysis, bool target_is_ready) {
  static FILE *sink;
  struct error error;
  sink = sink ?: fopen("/dev/null", "w");
  struct shstk_snapshot snapshot = {.reader = &(struct shstk_reader){0}, .analysis = analysis};
  if (target_is_ready && analysis_collect(analysis, &error) &&
      shstk_snapshot_finish(&snapshot, NULL)) {
    struct shstk_report_options options = {.size = sizeof options, .check = true};
    shstk_snapshot_write(&snapshot, sink, &options, NULL);
    options.json = true;
    shstk_snapshot_write(&snapshot, sink, &options, NULL);
    struct shstk_hint hint = {.size = sizeof hint};
    for (size_t cursor = 0; shstk_trace_next_hint(snapshot.traces, &cursor, &hint);)
      continue;
  }
  free(snapshot.signature);
  results_close(snapshot.traces, analysis->count);
  analysis_close(analysis);
}

void fake_process_analyse(struct fake_process *process) {
  struct error error;
  struct analysis *analysis = fuzz_analysis_open();
  struct target *target = analysis->engine.target;
  struct range code = {PROGRAM_ADDRESS, PROGRAM_ADDRESS + program_size};
  target->memory = (struct target_memory){.read = read_memory, .context = process};
  target->signal = process->signal;
  target->is_minidump =
      process->extra_block.size &&
      ARRAY_PUSH(target->extra_blocks, target->extra_block_count, process->extra_block);
  target->executable = program_path;
  target->landmarks = (struct landmarks){code.start, .main_stack = area_address(AREA_STACK, 0)};
  *target_add_thread(target, FAKE_TID, &error) = process->thread;
  target_add_mapping(target, code, 0, "/program", &error);
  for (enum area area = 0; area < AREA_COUNT; area++) {
    struct range range = {area_address(area, 0), area_address(area, AREA_WORDS)};
    target_add_region(target, (struct region){range, .writable = true}, &error);
    if (area == AREA_HEADERS)
      target_add_mapping(target, range, 0, "/libshstk.so", &error);
  }
  target_sort(target);
  fuzz_analysis_run_and_close(analysis, true);
}

// The input is an ordinary stack and a shadow stack of either kind, over a real program's code.
#include "tests/fuzz/fake_process.h"

#include "common/signal_names.h"

#include <signal.h>
#include <ucontext.h>

// The fuzzer would take long to hit on a context that passes for the kernel's.
static void add_signal_context(struct fake_process *process, struct fuzz_input *input) {
  size_t context_size = arch_for_machine(EM_X86_64)->signal_frame_size;
  size_t index = AREA_WORDS - context_size / WORD_BYTES - take_byte(input);
  ucontext_t context = {0};
  context.uc_mcontext.gregs[REG_CSGSFS] = 0x33;
  context.uc_mcontext.gregs[REG_RIP] = (greg_t)take_word(input);
  context.uc_mcontext.gregs[REG_RSP] = (greg_t)take_word(input);
  context.uc_mcontext.gregs[REG_RBP] = (greg_t)take_word(input);
  context.uc_mcontext.fpregs = (void *)((area_address(AREA_STACK, index) + 512) & -(uint64_t)64);
  memcpy(&process->memory[AREA_STACK][index], &context, context_size);
}

static void add_fault(struct fake_process *process, struct fuzz_input *input) {
  static const int signals[] = {SIGSEGV, SIGABRT, SIGFPE, SIGILL};
  static const int codes[] = {SEGV_MAPERR, SI_KERNEL, SI_TKILL};
  uint8_t choice = take_byte(input);
  const uint64_t *registers = process->thread.registers.value;
  uint64_t address = choice & 128 ? registers[REGISTER_PC] : registers[REGISTER_SP] - WORD_BYTES;
  process->signal =
      (struct crash_signal){signals[choice % 4], true, codes[choice / 4 % 3], address};
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct fuzz_input input = {bytes, size};
  struct fake_process *process = fake_process_reset();
  struct thread *thread = &process->thread;
  uint8_t choice = take_byte(&input);
  thread->registers.value[REGISTER_PC] = take_word(&input);
  thread->registers.value[REGISTER_FP] = take_word(&input);
  if (choice % 4 == 0) {
    fake_process_add_software(process, &input);
  } else {
    thread->pointer_state = choice % 4 == 1 ? POINTER_UNKNOWN : POINTER_KNOWN;
    thread->shadow_pointer = take_words(&input, process, AREA_SHADOW);
  }
  thread->registers.value[REGISTER_SP] =
      take_words(&input, process, AREA_STACK) + (uint64_t)take_byte(&input) % 16 * WORD_BYTES;
  if (choice & 4)
    add_signal_context(process, &input);
  if (choice & 8)
    process->signal = (struct crash_signal){SIGSEGV, true, SEGV_CPERR, 0};
  else if (choice & 16)
    add_fault(process, &input);
  fake_process_analyse(process);
  return 0;
}

// The input is a hardware shadow stack, and its pointer if it has one.
#include "tests/fuzz/fake_process.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct fuzz_input input = {bytes, size};
  struct fake_process *process = fake_process_reset();
  struct thread *thread = &process->thread;
  uint8_t choice = take_byte(&input);
  thread->pointer_state = choice % 4 ? POINTER_KNOWN : POINTER_UNKNOWN;
  thread->registers.value[REGISTER_PC] = take_word(&input);
  thread->shadow_pointer = take_words(&input, process, AREA_SHADOW);
  if (choice % 4 == 1)
    thread->shadow_pointer = take_word(&input);
  fake_process_analyse(process);
  return 0;
}

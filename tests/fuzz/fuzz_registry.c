// The input is a software stack, and stray writes to it and to the registry.
#include "tests/fuzz/fake_process.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct fuzz_input input = {bytes, size};
  struct fake_process *process = fake_process_reset();
  process->thread.registers.value[REGISTER_PC] = take_word(&input);
  fake_process_add_software(process, &input);
  while (input.size) {
    uint8_t place = take_byte(&input);
    uint64_t *words = process->memory[place % 2 ? AREA_REGISTRY : AREA_SOFTWARE];
    words[place / 2 % 64 + (place >= 128 ? AREA_WORDS / 2 : 0)] = take_word(&input);
  }
  fake_process_analyse(process);
  return 0;
}

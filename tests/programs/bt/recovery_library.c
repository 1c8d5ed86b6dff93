// A library between two frames of recovery.c. It is also built without unwind rules.
void parse_for_library(void);

void library_parse(void) {
  volatile char padding[40];
  padding[0] = 0;
  parse_for_library();
  padding[1] = padding[0];
}

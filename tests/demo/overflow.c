// Reads one line of a configuration file, and trusts it too much.
#include <stdio.h>
#include <string.h>

static void parse_name(const char *text) {
  char name[16];
  strcpy(name, text);
  printf("name: %.8s...\n", name);
}

static void parse_line(const char *line) {
  if (strncmp(line, "name=", 5) == 0)
    parse_name(line + 5);
}

static void load_config(const char *line) {
  parse_line(line);
}

int main(void) {
  static char line[128] = "name=";
  memset(line + 5, 'A', 104);
  load_config(line);
  return 0;
}

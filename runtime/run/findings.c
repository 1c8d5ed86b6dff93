#include "runtime/run/findings.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/run/output.h"

enum {
  GRADE_WIDTH = 6,
  TOPIC_WIDTH = 17,
};

static bool wants_colour(void) {
  const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
  return isatty(STDOUT_FILENO) && !(refusal && refusal[0]) && terminal &&
         strcmp(terminal, "dumb") != 0;
}

void finding(enum grade grade, const char *topic, const char *text, const char *remedy) {
  static const struct {
    const char *word, *colour;
  } grades[] = {{"ok", "32"}, {"note", "36"}, {"warn", "33"}, {"FAIL", "1;31"}};
  if (wants_colour())
    printf("\033[%sm%-*s\033[m", grades[grade].colour, GRADE_WIDTH, grades[grade].word);
  else
    printf("%-*s", GRADE_WIDTH, grades[grade].word);
  printf("%-*s", TOPIC_WIDTH, topic);
  write_escaped(stdout, text);
  putchar('\n');
  if (remedy)
    finding_detail(formatted("-> %s", remedy));
}

bool finding_unless(struct problem problem, const char *topic, const char *otherwise) {
  finding(problem.cause ? GRADE_FAIL : GRADE_OK, topic, problem.cause ?: otherwise, problem.remedy);
  return !problem.cause;
}

void finding_detail(const char *text) {
  printf("%*s", GRADE_WIDTH + TOPIC_WIDTH, "");
  write_escaped(stdout, text);
  putchar('\n');
}

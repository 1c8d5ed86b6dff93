#include "runtime/run/findings.h"

#include <string.h>
#include <unistd.h>

#include "common/program.h"
#include "common/style.h"
#include "common/text.h"

enum {
  GRADE_WIDTH = 6,
  TOPIC_WIDTH = 17,
  LIST_WIDTH = 76,
};

void finding(enum grade grade, const char *topic, const char *text, const char *remedy) {
  static const struct {
    const char *word, *colour;
  } grades[] = {{"ok", "32"}, {"note", "36"}, {"warn", "33"}, {"FAIL", "1;31"}};
  if (color_suits(STDOUT_FILENO))
    printf("\033[%sm%-*s\033[m", grades[grade].colour, GRADE_WIDTH, grades[grade].word);
  else
    printf("%-*s", GRADE_WIDTH, grades[grade].word);
  printf("%-*s", TOPIC_WIDTH, topic);
  text_write_escaped(stdout, text);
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
  text_write_escaped(stdout, text);
  putchar('\n');
}

void finding_objects(const struct object *objects, object_test *is_wanted, bool briefly) {
  const char *line = NULL;
  for (const struct object *object = objects; object; object = object->next) {
    if (!is_wanted(object))
      continue;
    const char *name = briefly ? basename(object->path) : object->path;
    bool fits = briefly && line && strlen(line) + strlen(name) < LIST_WIDTH;
    if (line && !fits)
      finding_detail(line);
    line = fits ? formatted("%s %s", line, name) : name;
  }
  if (line)
    finding_detail(line);
}

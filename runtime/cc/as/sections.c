#include "runtime/cc/as/sections.h"

#include <search.h>
#include <stdlib.h>

#include "common/program.h"
#include "runtime/cc/as/words.h"

#define ONLY_DESCRIBE                                                                              \
  ".debug* .zdebug* .gnu.debuglto* .gnu.lto* .gcc_except_table* .stack_sizes .note* "              \
  "__patchable_function_entries __mcount_loc __return_loc .llvm_bb_addr_map .kcfi_traps"

static int by_spelling(const void *one, const void *other) {
  return strcmp(((const struct section *)one)->spelling, ((const struct section *)other)->spelling);
}

static struct section *section_spelled(struct sections *sections, const char *spelling) {
  struct section **known =
      tfind(&(struct section){.spelling = spelling}, &sections->by_spelling, by_spelling);
  if (known)
    return *known;
  const char *start = spelling + (*spelling == '"');
  const char *name = must_have(strndup(start, strcspn(start, start > spelling ? "\"" : ", \t")));
  struct section *added = must_have(malloc(sizeof *added));
  *added = (struct section){spelling, name, .only_describes = is_one_of(name, ONLY_DESCRIBE)};
  return *(struct section **)must_have(tsearch(added, &sections->by_spelling, by_spelling));
}

struct sections sections_start(void) {
  struct sections sections = {0};
  sections.now.current = sections.now.previous = section_spelled(&sections, ".text");
  return sections;
}

bool sections_follow(struct sections *sections, const char *directive) {
  struct section_state *now = &sections->now;
  if (is_word(directive, ".pushsection"))
    *MUST_APPEND(sections->pushed, sections->pushed_count) = *now;
  if (is_word(directive, ".section .pushsection"))
    *now = (struct section_state){section_spelled(sections, past_word(directive)), now->current};
  else if (is_word(directive, ".text .data .bss"))
    *now = (struct section_state){section_spelled(sections, directive), now->current};
  else if (is_word(directive, ".previous"))
    *now = (struct section_state){now->previous, now->current};
  else if (is_word(directive, ".popsection") && sections->pushed_count)
    *now = sections->pushed[--sections->pushed_count];
  else
    return false;
  return true;
}

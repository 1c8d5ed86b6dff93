// The threads of a text report, with their headings. Two are listed together only if they have the
// same frames and all else that is said of them reads the same, so merging hides nothing.
#include "common/array.h"
#include "common/signal_names.h"
#include "common/text.h"
#include "coredump/report/text_parts.h"
#include "coredump/report/words.h"
#include "symbolize/system_code.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  KERNEL_NAME_LENGTH = 15,
  LINE_WIDTH = 90,
};

// A thread. The first of those that are alike heads a list of them.
struct member {
  const struct trace *trace;
  char *text; // only the first keeps its own
  struct member *next, *last;
  size_t count;
};

// A thread that was never named has the program's name, which says nothing.
static const char *given_name(const struct printer *printer, const struct trace *trace) {
  const struct module *program = modules_executable(&printer->engine->modules);
  const char *name = trace->thread->name.text;
  bool is_inherited =
      trace->thread->tid == printer->engine->target->process_id ||
      (program && strncmp(name, module_file_name(program->path).text, KERNEL_NAME_LENGTH) == 0);
  return is_inherited ? "" : name;
}

static void print_name(const struct printer *printer, const char *name) {
  if (*name)
    print_format(printer, SHSTK_STYLE_VARIABLE, " \"%s\"", name);
}

static void print_shadow_kind(const struct printer *printer, const struct trace *trace) {
  fprintf(printer->out, ", %s shadow stack:\n",
          trace->shadow.kind ? words_shadow_kinds[trace->shadow.kind] : "no");
}

static void print_heading(const struct printer *printer, const struct trace *trace) {
  const struct crash_signal *signal = &printer->engine->target->signal;
  fprintf(printer->out, "Thread %d", trace->thread->tid);
  print_name(printer, given_name(printer, trace));
  if (trace->crashed) {
    print(printer, " crashed with %ps", STYLED(ALERT, words_signal(signal->number).text));
    if (signal->has_code)
      fprintf(printer->out, " (%s)", words_signal_code(signal).text);
    if (signal->has_code && signal_has_fault_address(signal->number, signal->code))
      fprintf(printer->out, " at address 0x%" PRIx64, signal->address);
  }
  print_shadow_kind(printer, trace);
}

// Prints the threads' IDs. Neighbours that share a name have it printed once, after the last.
static void print_common_heading(const struct printer *printer, const struct member *first) {
  fprintf(printer->out, "%zu threads with the same stack", first->count);
  print_shadow_kind(printer, first->trace);
  int column = 0;
  for (const struct member *member = first; member; member = member->next) {
    const char *name = given_name(printer, member->trace);
    column += fprintf(printer->out, "%s%d", column ? " " : "    ", member->trace->thread->tid);
    bool ends_run = !member->next || strcmp(name, given_name(printer, member->next->trace)) != 0;
    if (ends_run) {
      print_name(printer, name);
      column += (int)strlen(name) + 4;
    }
    fputs(ends_run && member->next ? "," : "", printer->out);
    if (!member->next || column > LINE_WIDTH) {
      fputc('\n', printer->out);
      column = 0;
    }
  }
}

static int compare_members(const void *left, const void *right) {
  const struct member *a = left, *b = right;
  const struct frames *ours = &a->trace->frames, *theirs = &b->trace->frames;
  if (a->trace->shadow.kind != b->trace->shadow.kind)
    return a->trace->shadow.kind < b->trace->shadow.kind ? -1 : 1;
  if (ours->count != theirs->count)
    return ours->count < theirs->count ? -1 : 1;
  for (size_t i = 0; i < ours->count; i++)
    if (ours->items[i].site->pc != theirs->items[i].site->pc)
      return ours->items[i].site->pc < theirs->items[i].site->pc ? -1 : 1;
  return strcmp(a->text, b->text);
}

// NULL if memory runs out.
static char *format_thread(struct printer printer, const struct analysis *analysis,
                           const struct trace *trace) {
  char *text = NULL;
  size_t size;
  printer.out = open_memstream(&text, &size);
  if (printer.out)
    print_thread(&printer, analysis, trace);
  return text_close_stream(printer.out, &text);
}

static void free_text(void *member) {
  free(((struct member *)member)->text);
}

// Adds the thread to the list of an earlier one in the tree that is alike, if there is any.
static void join(struct member *member, void **tree) {
  struct member **found = tsearch(member, tree, compare_members);
  if (found && *found == member)
    return;
  free(member->text);
  member->text = NULL;
  if (!found)
    return;
  member->count = 0;
  (*found)->last = (*found)->last->next = member;
  (*found)->count++;
}

void print_threads(const struct printer *printer, const struct analysis *analysis) {
  size_t count = MIN(analysis->count, printer->options->thread_limit ?: SIZE_MAX);
  bool merges = count > 1 && !printer->options->each_thread;
  AUTO_FREE struct member *members = merges ? calloc(count, sizeof *members) : NULL;
  void *tree = NULL;
  for (size_t i = 0; members && i < count; i++) {
    const struct trace *trace = &analysis->traces[i];
    members[i] = (struct member){.trace = trace, .last = &members[i], .count = 1};
    if (!trace->crashed && (members[i].text = format_thread(*printer, analysis, trace)))
      join(&members[i], &tree);
  }
  for (size_t i = 0; i < count; i++) {
    if (members && !members[i].count)
      continue;
    fputs(i ? "\n" : "", printer->out);
    if (members && members[i].count > 1)
      print_common_heading(printer, &members[i]);
    else
      print_heading(printer, &analysis->traces[i]);
    if (members && members[i].text)
      fputs(members[i].text, printer->out);
    else
      print_thread(printer, analysis, &analysis->traces[i]);
  }
  tdestroy(tree, free_text);
}

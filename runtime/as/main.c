/* The assembler that shstk-cc gives to a compiler. It adds the code that keeps the software shadow
 * stack to what the compiler has written, and hands that to the real assembler. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/abi/settings.h"
#include "runtime/as/rewrite.h"
#include "symbolize/base/complain.h"
#include "symbolize/base/program.h"

/* The real assembler's options that take the next argument. */
#define TAKE_ARGUMENT "-o -I --defsym --MD -MD --debug-prefix-map"
/* With these it reads nothing. */
#define ONLY_ASK "--version --help --target-help --dump-config"

static _Noreturn void fail(const char *action, const char *what) {
  complain("cannot %s %s: %s", action, what, strerror(errno));
  exit(EXIT_LAUNCHER_FAILED);
}

static char *read_whole(const char *path, size_t *size) {
  FILE *in = path ? fopen(path, "re") : stdin;
  if (!in)
    fail("read", path);
  char *text = NULL;
  *size = 0;
  for (size_t room = 1 << 20; !feof(in); room *= 2) {
    text = must_have(realloc(text, room + 1));
    *size += fread(text + *size, 1, room - *size, in);
    text[*size] = '\0';
    if (ferror(in))
      fail("read", path ?: "the compiler's output");
  }
  if (path)
    fclose(in);
  return text;
}

static bool has(const char *text, size_t size, const char *part) {
  return memmem(text, size, part, strlen(part));
}

/* Hand-written assembly lacks the compiler's signature, and keeps to no rules that we know. */
static bool needs_gates(const char *text, size_t size) {
  return has(text, size, "\n\t.ident\t") && !has(text, size, machine_hook_call);
}

/* Clang's comments may hold any byte. */
static char *as_string(const char *text, size_t size) {
  char *copy = memcpy(must_have(malloc(size + 1)), text, size + 1);
  for (char *end = copy; (end += strlen(end)) < copy + size;)
    *end = ' ';
  return copy;
}

static void write_with_gates(struct listing *listing, FILE *out) {
  struct edits edits;
  edits_open(&edits, listing);
  ARRAY_FOR_EACH (function, listing->functions, listing->function_count) {
    edits.function = function;
    rewrite_function(&edits, function);
  }
  edits_close(&edits, out);
}

static void become_standard_input(char *text, size_t size) {
  int descriptor = memfd_create("shstk-cc", 0);
  FILE *out = descriptor < 0 ? tmpfile() : fdopen(descriptor, "w+");
  if (!out)
    fail("make", "a temporary file");
  struct listing listing = {0};
  if (needs_gates(text, size))
    listing = listing_read(as_string(text, size));
  if (listing.has_other_syntax && !machine_mend_hooks(text, size))
    complain("this file gets no shadow stack, for it changes the assembler's syntax or mode");
  if ((listing.by_gcc || listing.by_clang) && !listing.has_other_syntax)
    write_with_gates(&listing, out);
  else
    fwrite(text, 1, size, out);
  if (fflush(out) != 0 || ferror(out) || lseek(fileno(out), 0, SEEK_SET) < 0 ||
      dup2(fileno(out), STDIN_FILENO) < 0)
    fail("write", "a temporary file");
}

/* Returns whether there is one input and it is for this machine. `input` is null for stdin. */
static bool find_input(char **arguments, char ***input) {
  *input = NULL;
  for (char **argument = arguments + 1; *argument; argument++) {
    if (machine_is_other(*argument) || is_one_of(*argument, ONLY_ASK) || **argument == '@')
      return false;
    if (is_one_of(*argument, TAKE_ARGUMENT) && argument[1]) {
      argument++;
    } else if (**argument != '-') {
      if (*input)
        return false;
      *input = argument;
    }
  }
  return true;
}

static bool is_this_program(const char *path) {
  struct stat own, other;
  return stat(formatted("%s/as", own_folder()), &own) == 0 && stat(path, &other) == 0 &&
         own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

/* Runs the assembler on our standard input. Returns whether it did well, and its messages are
 * passed on only then. */
static bool try_assembler(char **arguments) {
  const char **words = NULL;
  size_t count = 0;
  for (char **argument = arguments; *argument; argument++)
    *MUST_APPEND(words, count) = *argument;
  *MUST_APPEND(words, count) = machine_lenient_argument;
  *MUST_APPEND(words, count) = NULL;
  FILE *messages = tmpfile();
  pid_t child = messages ? fork() : -1;
  if (child == 0) {
    dup2(fileno(messages), STDERR_FILENO);
    execvp(words[0], (char **)words);
    _exit(EXIT_LAUNCHER_FAILED);
  }
  free(words);
  int status;
  bool done = child > 0 && waitpid(child, &status, 0) == child && status == 0;
  if (done && fseek(messages, 0, SEEK_SET) == 0)
    for (int character; (character = getc(messages)) != EOF;)
      putc(character, stderr);
  if (messages)
    fclose(messages);
  return done;
}

/* Clang's own assembler is slower to start, but knows all that Clang writes or lets through. */
static _Noreturn void become_clang(const char *clang, char **arguments, bool reads_input) {
  const char **words = NULL;
  size_t count = 0;
  const char *start[] = {clang, "-c", "-fintegrated-as", "-Qunused-arguments", "-x", "assembler"};
  for (size_t i = 0; i < ARRAY_LENGTH(start); i++)
    *MUST_APPEND(words, count) = start[i];
  if (machine_clang_target)
    *MUST_APPEND(words, count) = machine_clang_target;
  for (char **argument = arguments + 1; *argument; argument++) {
    if (is_one_of(*argument, machine_not_for_clang))
      continue;
    if (**argument == '-' && !is_one_of(*argument, machine_clang_options))
      *MUST_APPEND(words, count) = "-Xassembler";
    *MUST_APPEND(words, count) = *argument;
  }
  if (reads_input && lseek(STDIN_FILENO, 0, SEEK_SET) == 0)
    *MUST_APPEND(words, count) = "-";
  *MUST_APPEND(words, count) = NULL;
  execvp(clang, (char **)words);
  fail("run", clang);
}

int main(int count, char **arguments) {
  (void)count;
  complain_as("shstk-cc", NULL);
  const char *assembler = getenv(SHSTK_ENV_ASSEMBLER) ?: "as";
  if (is_this_program(assembler)) {
    complain("%s names this program, and not the real assembler", SHSTK_ENV_ASSEMBLER);
    return EXIT_LAUNCHER_FAILED;
  }
  char **input;
  bool reads_input = false;
  if (find_input(arguments, &input)) {
    size_t size;
    char *text = read_whole(input ? *input : NULL, &size);
    /* The assembler names a file that it opens by itself in its messages and debug information. */
    reads_input = !input || needs_gates(text, size);
    if (reads_input) {
      become_standard_input(text, size);
      for (; input && *input; input++)
        input[0] = input[1];
    }
    free(text);
  }
  arguments[0] = (char *)assembler;
  const char *clang = getenv(SHSTK_ENV_SECOND_ASSEMBLER);
  if (clang && try_assembler(arguments))
    return EXIT_SUCCESS;
  if (clang)
    become_clang(clang, arguments, reads_input);
  execvp(assembler, arguments);
  fail("run", assembler);
}

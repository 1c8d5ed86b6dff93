// shstk-symbolize: turns logged addresses into functions and lines.
#include "common/array.h"
#include "common/complain.h"
#include "symbolize/cli/log_filter.h"
#include "symbolize/cli/options.h"
#include "symbolize/cli/saved_maps.h"
#include "symbolize/cli/saved_report.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum status {
  STATUS_DONE = 0,
  STATUS_BAD_ADDRESS = 1,
  STATUS_FAILED = 2,
};

struct session {
  struct options options;
  struct warnings warnings;
  struct sym_options sym_options;
  struct printer printer;
  struct line_reader input;
};

static enum status fail_to_read(const char *name, int number) {
  complain("cannot read %s: %s", name, strerror(number));
  return STATUS_FAILED;
}

// Addresses in one file.

static bool answer(struct session *session, struct sym_file *file, struct text question) {
  struct printer *printer = &session->printer;
  uint64_t address;
  if (!parse_address(question, &address))
    return false;
  struct place place = place_in_file(file, address);
  print_new_warnings(printer);
  if (session->options.json) {
    print_json(printer, address, &place);
  } else {
    print_address(printer, address, 1);
    print_place(printer, &place);
    fputc_unlocked('\n', printer->out);
  }
  return true;
}

// A line that is no address gets an answer too, or the other end of a coprocess would wait forever.
static void refuse(struct session *session, size_t number, struct text question) {
  const size_t shown = 40;
  complain("line %zu: '%.*s' is not a hexadecimal address", number,
           (int)(text_length(question) < shown ? text_length(question) : shown), question.start);
  fputs(session->options.json ? "{\"address\": null, \"frames\": []}\n" : "??\n", stdout);
}

static enum status answer_lines(struct session *session, struct sym_file *file) {
  enum status status = STATUS_DONE;
  size_t number = 0;
  for (struct line line; line_reader_next(&session->input, &line);) {
    if (session->input.in_pieces)
      continue;
    number++;
    bool blank = !text_length(text_trim(line.body));
    if (line.is_piece || (!blank && !answer(session, file, line.body))) {
      refuse(session, number, line.body);
      status = STATUS_BAD_ADDRESS;
    }
  }
  int error = session->input.error;
  return error ? fail_to_read("standard input", error) : status;
}

static enum status name_addresses(struct session *session) {
  const struct options *options = &session->options;
  struct error error;
  struct symbolizer *symbolizer = symbolizer_open(&session->sym_options, &error);
  struct sym_file *file =
      symbolizer ? sym_file_open_path(symbolizer, options->executable, &error) : NULL;
  enum status status = file ? STATUS_DONE : STATUS_FAILED;
  if (!file)
    complain("%s; -e takes a program, a library or its debug file", error.message);
  else if (!options->operand_count)
    status = answer_lines(session, file);
  for (size_t i = 0; file && i < options->operand_count; i++)
    answer(session, file, (struct text){options->operands[i], strchr(options->operands[i], '\0')});
  symbolizer_close(symbolizer);
  return status;
}

// A log, or saved reports.

static enum status load_maps(struct session *session, struct address_space *space) {
  const char *path = session->options.maps;
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return fail_to_read(path, errno);
  struct error error;
  bool loaded = saved_maps_read(space, descriptor, !session->options.sysroot, &error);
  close(descriptor);
  if (!loaded)
    complain("%s %s", path, error.message);
  return loaded ? STATUS_DONE : STATUS_FAILED;
}

// Appending a log to itself would go on until the disk is full.
static bool is_also_output(int descriptor) {
  struct stat in, out;
  return fstat(descriptor, &in) == 0 && fstat(STDOUT_FILENO, &out) == 0 && S_ISREG(in.st_mode) &&
         in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

static enum status fill_in_reports(struct session *session, struct resolver *resolver,
                                   const char *name) {
  size_t size;
  AUTO_FREE char *text = line_reader_rest(&session->input, &size);
  if (!text || session->input.error)
    return fail_to_read(name, session->input.error ?: ENOMEM);
  struct error error;
  struct ignore_list ignored = {session->options.ignored, session->options.ignored_count};
  bool done =
      saved_reports_fill_in(resolver, (struct text){text, text + size}, ignored, stdout, &error);
  print_new_warnings(&session->printer);
  if (!done)
    complain("%s: %s", name, error.message);
  return done ? STATUS_DONE : STATUS_FAILED;
}

static enum status copy_log(struct session *session, struct log_filter *filter) {
  const struct options *options = &session->options;
  bool named = options->operand_count && strcmp(options->operands[0], "-") != 0;
  const char *name = named ? options->operands[0] : "standard input";
  if (named && (session->input.descriptor = open(name, O_RDONLY | O_CLOEXEC)) < 0)
    return fail_to_read(name, errno);
  if (is_also_output(session->input.descriptor)) {
    complain("%s is also the output; write to another file", name);
    return STATUS_FAILED;
  }
  if (options->report || (!options->maps && line_reader_starts_with(&session->input, REPORT_START)))
    return fill_in_reports(session, &filter->resolver, name);
  log_filter_run(filter, &session->input);
  return session->input.error ? fail_to_read(name, session->input.error) : STATUS_DONE;
}

static enum status filter_log(struct session *session) {
  struct log_filter filter = {
      .printer = &session->printer,
      .resolver = {.options = session->sym_options},
      .exact = session->options.exact,
      .hide_modules = session->options.hide_modules,
  };
  enum status status = session->options.maps ? load_maps(session, &filter.saved_maps) : STATUS_DONE;
  if (status == STATUS_DONE)
    status = copy_log(session, &filter);
  log_filter_close(&filter);
  return status;
}

// The program.

static bool is_directory(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static enum status symbolize(struct session *session) {
  const struct options *options = &session->options;
  if (options->sysroot && !is_directory(options->sysroot)) {
    complain("--sysroot %s is not a directory", options->sysroot);
    return STATUS_FAILED;
  }
  for (size_t i = 0; i < options->debug_dir_count; i++)
    if (!is_directory(options->debug_dirs[i]))
      warnings_add(&session->warnings, "--debug-dir %s is not a directory; check the path",
                   options->debug_dirs[i]);
  print_new_warnings(&session->printer);
  session->sym_options = (struct sym_options){
      .sysroot = options->sysroot,
      .debug_dirs = options->debug_dirs,
      .debug_dir_count = options->debug_dir_count,
      .warnings = &session->warnings,
  };
  session->printer.color = options->color;
  return options->executable ? name_addresses(session) : filter_log(session);
}

static void flush_output(void) {
  fflush(stdout);
}

static void warn(const char *message) {
  complain("warning: %s", message);
}

int main(int argc, char **argv) {
  static char output_buffer[64 * 1024];
  static struct session session;
  complain_as("shstk-symbolize", flush_output);
  signal(SIGPIPE, SIG_IGN);
  setvbuf(stdout, output_buffer, _IOFBF, sizeof output_buffer);
  setvbuf(stderr, NULL, _IOLBF, 0);
  session.printer = (struct printer){.out = stdout, .warnings = &session.warnings, .warn = warn};
  session.input.descriptor = STDIN_FILENO;
  session.input.output = stdout;

  options_parse(&session.options, argc, argv);
  if (session.options.answer)
    fputs(session.options.answer, stdout);
  enum status status = session.options.answer ? STATUS_DONE : symbolize(&session);
  int error = fflush(stdout) != 0 ? errno : session.input.output_error;
  if (ferror(stdout)) {
    status = STATUS_FAILED;
    if (error != EPIPE) // a reader such as head has what it wanted
      complain("cannot write the output: %s", strerror(error ?: EIO));
  }
  return status;
}

#include "coredump/cli/options.h"

#include "common/array.h"
#include "common/complain.h"
#include "common/style.h"
#include "coredump/cli/terminal.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: shstk-bt [OPTION...] CORE\n"
    "   or: shstk-bt [OPTION...] [PROGRAM] -c CORE\n"
    "   or: shstk-bt [OPTION...] -p PID\n"
    "   or: shstk-bt [OPTION...] -p PID --sample SECONDS\n"
    "   or: shstk-bt [OPTION...] --group CORE|FOLDER...\n"
    "   or: shstk-bt [OPTION...] [--group --inputs DIR] --run PROGRAM [ARG...]\n"
    "Print each thread's true backtrace, from its shadow stack.\n"
    "With none, recover what a smashed stack and the program's code still tell.\n"
    "\n"
    "CORE is a core or minidump, plain or compressed, or an apport report; - is stdin.\n"
    "\n"
    "What to read:\n"
    "  -c, --core CORE        the core, named as for GDB; coredumpctl --debugger does so\n"
    "  -p, --pid PID          a running process, which goes on afterwards\n"
    "  -t, --thread TID       only this thread\n"
    "  -e, --executable FILE  the program, where it is not at the path that it ran from\n"
    "      --sysroot DIR      find the program and its libraries under DIR\n"
    "      --debug-dir DIR    look for debug files in DIR too; may be repeated\n"
    "\n"
    "What to show:\n"
    "  -n, --limit N          at most N frames of each thread\n"
    "      --each-thread      list threads with identical stacks one by one\n"
    "      --check            compare each slot of the ordinary stack with the shadow stack\n"
    "      --compare          set the frame-pointer and unwind-rule walks beside the trace\n"
    "      --explain          say why recovery took or rejected each word on the stack\n"
    "  -s, --source[=N]       each frame's source line, and N on each side (default 2)\n"
    "      --json             JSON instead of text\n"
    "      --format FORMAT    text, json, or sanitizer for tools that parse AddressSanitizer\n"
    "      --ignore PATTERN   pass over these functions or modules in signatures; may be repeated\n"
    "      --color WHEN       auto, always or never; auto honours NO_COLOR\n"
    "      --repair OUT       write a copy of CORE in which any debugger sees the true chain\n"
    "\n"
    "A program to run:\n"
    "      --run PROGRAM [ARG...]  run it to its crash, which needs no core; this comes last\n"
    "      --watch            run a smash again with a watchpoint, to give the exact write\n"
    "      --inputs DIR       with --group, run it on each file, as @@ or on standard input\n"
    "      --timeout SECONDS  kill a run after this long (default: 10 with --inputs; 0 never)\n"
    "\n"
    "Many cores:\n"
    "      --group            count them by signature, and show one trace of each group\n"
    "  -j, --jobs N           read N at a time (default: one for each CPU)\n"
    "\n"
    "Many instants of a process:\n"
    "      --sample SECONDS   sample its running threads, and show the hottest stacks;\n"
    "                         with --compare, how often each walk is wrong, and whose fault it is\n"
    "      --rate HZ          samples a second (default 99)\n"
    "      --folded[=STACKS]  for a flame graph: the true stacks, frame-pointers or unwind-rules\n"
    "      --fail-above PERCENT  with --compare, exit with 3 if a walk is wrong more often\n"
    "\n"
    "As a core_pattern handler:\n"
    "  -o, --output FILE      write the report to this new file\n"
    "      --user USER[:GROUP]  become this user before reading anything\n"
    "      --time SECONDS     the time of the crash, for the JSON\n"
    "\n"
    "  -h, --help             show this and exit\n"
    "  -V, --version          show the version and exit\n"
    "\n"
    "Exit status: 0 every trace is complete; 1 one is partial or had no shadow stack;\n"
    "2 no trace could be made, or with --run nothing crashed;\n"
    "3 with --check, a stack is damaged; 64 wrong usage.\n"
    "\n"
    "Examples:\n"
    "  shstk-bt core                        the call chain, and what was overwritten\n"
    "  coredumpctl dump | shstk-bt -        the same for the latest crash\n"
    "  shstk-bt --group /var/crash          which crashes are the same\n"
    "  shstk-bt --watch --run ./parse bad   the line that smashed the stack\n"
    "  shstk-bt --compare -p 4711           where frame pointers mislead in a process\n"
    "  shstk-bt --compare -p 4711 --sample 10   and how often, over ten seconds\n"
    "  shstk-bt --repair fixed core         then: gdb PROGRAM fixed\n";

enum {
  MAX_RATE = 100000,
  INPUT_MILLISECONDS = 10000, // ten times what AFL++ allows at most, for a slower build
};

// The keys of those options that have no letter, and that take_option has to parse.
enum {
  OPTION_DEBUG_DIR = UCHAR_MAX + 1,
  OPTION_COLOR,
  OPTION_FORMAT,
  OPTION_IGNORE,
  OPTION_TIME,
  OPTION_SAMPLE,
  OPTION_RATE,
  OPTION_FOLDED,
  OPTION_FAIL_ABOVE,
  OPTION_RUN,
  OPTION_TIMEOUT,
  OPTION_FIRST_OTHER,
};

// An option with a `flag` only sets that, and one with a `word` only keeps its argument there.
struct known_option {
  const char *name;
  int has_arg, key;
  bool *flag;
  const char **word;
};

#define FAIL_USAGE(format, ...)                                                                    \
  (complain(format "; see shstk-bt --help", ##__VA_ARGS__), exit(EXIT_USAGE))

static long parse_long(const char *option, const char *text, int least, long most) {
  char *end;
  errno = 0;
  long number = strtol(text, &end, 10);
  if (errno || end == text || *end || number < least || number > most)
    FAIL_USAGE("%s takes a whole number from %d up, not \"%s\"", option, least, text);
  return number;
}

static int parse_number(const char *option, const char *text, int least) {
  return (int)parse_long(option, text, least, INT_MAX);
}

static double parse_decimal(const char *option, const char *text, double least, double most) {
  char *end;
  double number = strtod(text, &end);
  if (end == text || *end || !(number >= least && number <= most))
    FAIL_USAGE("%s takes a number from %g to %.0f, not \"%s\"", option, least, most, text);
  return number;
}

static enum shstk_stacks parse_stacks(const char *text) {
  if (!text || strcmp(text, "true") == 0)
    return SHSTK_STACKS_TRUE;
  if (strcmp(text, "frame-pointers") == 0)
    return SHSTK_STACKS_FRAME_POINTERS;
  if (strcmp(text, "unwind-rules") != 0)
    FAIL_USAGE("--folded takes true, frame-pointers or unwind-rules, not \"%s\"", text);
  return SHSTK_STACKS_UNWIND_RULES;
}

static const char *check_color(const char *text) {
  bool color;
  if (!color_parse_option(text, &color))
    FAIL_USAGE("--color takes auto, always or never, not \"%s\"", text);
  return text;
}

static void take_format(struct shstk_report_options *report, const char *text) {
  report->json = strcmp(text, "json") == 0;
  report->sanitizer = strcmp(text, "sanitizer") == 0;
  if (!report->json && !report->sanitizer && strcmp(text, "text") != 0)
    FAIL_USAGE("--format takes text, json or sanitizer, not \"%s\"", text);
}

// Returns the list, which may have moved.
static const char **add_word(const char ***list, size_t *count, const char *word) {
  if (!ARRAY_PUSH(*list, *count, word)) {
    complain("out of memory");
    exit(EXIT_NO_TRACE);
  }
  return *list;
}

static _Noreturn void print_and_exit(const char *text) {
  fputs(text, stdout);
  exit(finish_output() ? EXIT_SUCCESS : EXIT_NO_TRACE);
}

static _Noreturn void refuse_option(const char *word) {
  if (optopt && optopt <= UCHAR_MAX && strncmp(word, "--", 2) != 0)
    FAIL_USAGE("there is no option -%c", optopt);
  FAIL_USAGE("there is no option %s", word);
}

static void take_option(struct options *options, int option, const char *word) {
  switch (option) {
  case 'p':
    options->pid = parse_number("-p", optarg, 1);
    break;
  case 't':
    options->snapshot.thread = parse_number("-t", optarg, 1);
    break;
  case 'n':
    options->report.limit = (size_t)parse_number("-n", optarg, 1);
    break;
  case 's':
    options->report.source = true;
    options->report.source_context = optarg ? (unsigned)parse_number("--source", optarg, 0) : 2;
    break;
  case OPTION_DEBUG_DIR:
    options->reader.debug_dirs =
        add_word(&options->debug_dirs, &options->reader.debug_dir_count, optarg);
    break;
  case OPTION_IGNORE:
    options->reader.ignore = add_word(&options->ignored, &options->reader.ignore_count, optarg);
    break;
  case OPTION_FORMAT:
    take_format(&options->report, optarg);
    break;
  case OPTION_COLOR:
    options->color = check_color(optarg);
    break;
  case OPTION_TIME:
    options->snapshot.time = parse_long("--time", optarg, 1, LONG_MAX);
    break;
  case 'j':
    options->jobs = (size_t)parse_number("-j", optarg, 1);
    break;
  case OPTION_SAMPLE:
    options->profile.microseconds = (uint64_t)(parse_decimal("--sample", optarg, 0.001, 1e9) * 1e6);
    break;
  case OPTION_RATE:
    options->profile.rate = (unsigned)parse_decimal("--rate", optarg, 1, MAX_RATE);
    break;
  case OPTION_FOLDED:
    options->folded = true;
    options->profile.stacks = parse_stacks(optarg);
    break;
  case OPTION_FAIL_ABOVE:
    options->has_threshold = true;
    options->threshold = parse_decimal("--fail-above", optarg, 0, 100);
    break;
  case OPTION_TIMEOUT:
    options->has_timeout = true;
    options->command.milliseconds =
        (uint64_t)(parse_decimal("--timeout", optarg, 0, 1e9) * 1000 + 0.999);
    break;
  case 'h':
    print_and_exit(help);
  case 'V':
    print_and_exit("shstk-bt " SHSTK_VERSION "\n");
  case ':':
    FAIL_USAGE("%s needs a value", word);
  default:
    refuse_option(word);
  }
}

// Returns whether --run has ended them.
static bool take_options(struct options *options, int argc, char **argv) {
  const struct known_option known[] = {
      {"core", required_argument, 'c', .word = &options->core},
      {"pid", required_argument, .key = 'p'},
      {"thread", required_argument, .key = 't'},
      {"executable", required_argument, 'e', .word = &options->snapshot.executable},
      {"sysroot", required_argument, .word = &options->reader.sysroot},
      {"debug-dir", required_argument, .key = OPTION_DEBUG_DIR},
      {"limit", required_argument, .key = 'n'},
      {"check", .flag = &options->report.check},
      {"compare", .flag = &options->snapshot.compare},
      {"explain", .flag = &options->snapshot.explain},
      {"source", optional_argument, .key = 's'},
      {"json", .flag = &options->report.json},
      {"format", required_argument, .key = OPTION_FORMAT},
      {"ignore", required_argument, .key = OPTION_IGNORE},
      {"color", required_argument, .key = OPTION_COLOR},
      {"repair", required_argument, .word = &options->repair},
      {"output", required_argument, 'o', .word = &options->output},
      {"user", required_argument, .word = &options->user},
      {"time", required_argument, .key = OPTION_TIME},
      {"each-thread", .flag = &options->report.each_thread},
      {"group", .flag = &options->group},
      {"jobs", required_argument, .key = 'j'},
      {"sample", required_argument, .key = OPTION_SAMPLE},
      {"rate", required_argument, .key = OPTION_RATE},
      {"folded", optional_argument, .key = OPTION_FOLDED},
      {"fail-above", required_argument, .key = OPTION_FAIL_ABOVE},
      {"run", .key = OPTION_RUN},
      {"watch", .flag = &options->command.watch},
      {"inputs", required_argument, .word = &options->inputs},
      {"timeout", required_argument, .key = OPTION_TIMEOUT},
      {"help", .key = 'h'},
      {"version", .key = 'V'},
  };
  const int count = ARRAY_LENGTH(known);
  struct option names[ARRAY_LENGTH(known) + 1] = {0};
  for (int i = 0; i < count; i++)
    names[i] = (struct option){known[i].name, known[i].has_arg, NULL,
                               known[i].key ?: OPTION_FIRST_OTHER + i};
  for (int key; (key = getopt_long(argc, argv, ":c:p:t:e:n:s::o:j:hV", names, NULL)) != -1;) {
    if (key == OPTION_RUN)
      return true;
    int i = 0;
    while (i < count && names[i].val != key)
      i++;
    if (i < count && known[i].flag)
      *known[i].flag = true;
    else if (i < count && known[i].word)
      *known[i].word = optarg;
    else
      take_option(options, key, argv[optind - 1]);
  }
  return false;
}

static void take_command(struct options *options, char **argv) {
  struct shstk_command *command = &options->command;
  char **words = argv + optind;
  // Told that the words end here, getopt goes back to any operand that it has passed over.
  int argc = optind;
  if (getopt_long(argc, argv, "", &(struct option){0}, NULL) == -1 && optind < argc)
    FAIL_USAGE("give either cores or --run, not both");
  words += *words && strcmp(*words, "--") == 0;
  if (!*words || **words == '-')
    FAIL_USAGE("--run takes a program and its arguments, so all other options come before it");
  if (options->core || options->pid || options->repair || options->snapshot.thread || options->user)
    FAIL_USAGE("--run goes with none of -c, -p, -t, --repair and --user");
  if (options->group != (options->inputs != NULL))
    FAIL_USAGE("to run a program on many files, give both --group and --inputs DIR");
  if (options->jobs && !options->group)
    FAIL_USAGE("-j needs --group");
  command->arguments = (const char *const *)words;
  while (words[command->argument_count])
    command->argument_count++;
  if (!options->inputs)
    return;
  options->operands = &options->inputs;
  options->operand_count = 1;
  command->milliseconds = options->has_timeout ? command->milliseconds : INPUT_MILLISECONDS;
}

static void take_many_cores(struct options *options, char **operands) {
  if (options->core || options->pid || options->repair || options->snapshot.thread)
    FAIL_USAGE("--group takes cores and folders as operands, and none of -c, -p, -t and --repair");
  if (!*operands)
    FAIL_USAGE("give --group some core files, or folders that hold them");
  options->operands = (const char *const *)operands;
  while (operands[options->operand_count])
    options->operand_count++;
}

static void take_one_target(struct options *options, char **operands) {
  if (operands[0] && operands[1])
    FAIL_USAGE("give one core file, or --group for several; the program is found by itself, or "
               "named with -e");
  if (*operands)
    *(options->core ? &options->snapshot.executable : &options->core) = *operands;
  if (options->jobs)
    FAIL_USAGE("-j needs --group");
  if (options->pid && options->core)
    FAIL_USAGE("give either a core or -p PID, not both");
  if (!options->pid && !options->core)
    FAIL_USAGE("give a core file, or a process with -p PID, or a program with --run");
  if (options->pid && options->repair)
    FAIL_USAGE("--repair needs a core, since a live process is never written to");
}

static void check_sampling(const struct options *options) {
  if (options->snapshot.explain && (options->profile.microseconds || options->operands))
    FAIL_USAGE("--explain is for one core or one instant, and not for --group or --sample");
  if (!options->profile.microseconds) {
    if (options->profile.rate || options->folded || options->has_threshold)
      FAIL_USAGE("--rate, --folded and --fail-above need --sample SECONDS");
    return;
  }
  if (!options->pid)
    FAIL_USAGE("--sample needs a running process: -p PID");
  if (options->report.check || options->report.source)
    FAIL_USAGE("--check and --source are for one instant, and not for --sample");
  if (options->report.sanitizer)
    FAIL_USAGE("--format=sanitizer is for one instant, and not for --sample");
  if (options->folded && options->report.json)
    FAIL_USAGE("give either --folded or --json, not both");
  if (options->has_threshold && !options->snapshot.compare)
    FAIL_USAGE("--fail-above needs --compare");
}

void options_parse(struct options *options, int argc, char **argv) {
  *options = (struct options){
      .color = "auto",
      .reader = {.size = sizeof options->reader,
                 .sysroot_remedy = "--sysroot",
                 .debug_dir_remedy = "--debug-dir",
                 .one_thread_remedy = "choose one thread with -t",
                 .all_threads_remedy = "leave -t out to see them all"},
      .snapshot = {.size = sizeof options->snapshot, .progress = progress_show},
      .command = {.size = sizeof options->command},
      .profile = {.size = sizeof options->profile},
      .report = {.size = sizeof options->report},
  };
  if (take_options(options, argc, argv))
    take_command(options, argv);
  else if (options->inputs || options->command.watch || options->has_timeout)
    FAIL_USAGE("--inputs, --watch and --timeout need --run PROGRAM");
  else if (options->group)
    take_many_cores(options, argv + optind);
  else
    take_one_target(options, argv + optind);
  if (options->report.json && options->report.sanitizer)
    FAIL_USAGE("give either --format=sanitizer or --json, not both");
  check_sampling(options);
}

#include "symbolize/cli/options.h"

#include "common/complain.h"
#include "common/program.h"
#include "common/style.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: shstk-symbolize [OPTION...] [LOG | REPORT]\n"
    "       shstk-symbolize -e FILE [--json] [ADDRESS...]\n"
    "Turn logged addresses into functions, files, lines and inlined calls.\n"
    "\n"
    "The first form copies LOG, or standard input, and names the traces in it.\n"
    "Given a REPORT saved from shstk-bt --json, it fills in the names that are missing.\n"
    "The second names exact hexadecimal addresses, as FILE numbers them. Without\n"
    "any, it reads one a line from standard input, and answers each with one line.\n"
    "\n"
    "  -e, --executable FILE  the program, library or debug file to look in\n"
    "      --json             with -e, answer in JSON\n"
    "      --report           the input is a report, though another tool has reordered it\n"
    "      --ignore PATTERN   pass over these functions or modules in a report's signature\n"
    "      --maps FILE        also name bare addresses, by this /proc/PID/maps\n"
    "      --exact            those are program counters, not return addresses\n"
    "      --hide-modules     leave the log's module tables out of the copy\n"
    "      --sysroot DIR      find programs and libraries under DIR\n"
    "      --debug-dir DIR    look for debug files in DIR first; may be repeated\n"
    "      --color WHEN       auto, always or never; auto honours NO_COLOR\n"
    "  -h, --help             show this help\n"
    "  -V, --version          show the version\n"
    "\n"
    "Debug files also come from the servers in DEBUGINFOD_URLS.\n"
    "\n"
    "Examples:\n"
    "  shstk-symbolize server.log\n"
    "  tail -n +1 -f server.log | shstk-symbolize --hide-modules\n"
    "  shstk-symbolize --maps maps.txt --sysroot rootfs addresses.txt\n"
    "  shstk-symbolize --debug-dir symbols report.json\n"
    "  shstk-symbolize -e ./server --json 0x1b88\n"
    "\n"
    "Exit status: 0, done, even if some names are missing; 1, a line given to -e was\n"
    "no address; 2, a file could not be read or written; 64, wrong usage.\n";

enum {
  OPTION_MAPS = 256,
  OPTION_SYSROOT,
  OPTION_DEBUG_DIR,
  OPTION_COLOR,
  OPTION_IGNORE,
};

#define FAIL_USAGE(format, ...)                                                                    \
  (complain(format "; see shstk-symbolize --help", ##__VA_ARGS__), exit(EXIT_USAGE))

bool parse_address(struct text text, uint64_t *address) {
  text = text_trim(text);
  return scan_number(&text, 16, address) && !text_length(text);
}

// `word` is the last argument that getopt has consumed, which an error message quotes.
static void apply_option(struct options *options, int option, const char *word) {
  if (option == 'e')
    options->executable = optarg;
  else if (option == OPTION_MAPS)
    options->maps = optarg;
  else if (option == OPTION_SYSROOT)
    options->sysroot = optarg;
  else if (option == OPTION_DEBUG_DIR)
    *MUST_APPEND(options->debug_dirs, options->debug_dir_count) = optarg;
  else if (option == OPTION_IGNORE)
    *MUST_APPEND(options->ignored, options->ignored_count) = optarg;
  else if (option == OPTION_COLOR && !color_parse_option(optarg, &options->color))
    FAIL_USAGE("--color takes auto, always or never, not '%s'", optarg);
  else if (option == 'h' || option == 'V')
    options->answer = option == 'h' ? help : "shstk-symbolize " SHSTK_VERSION "\n";
  else if (option == ':')
    FAIL_USAGE("%s needs a value", word);
  else if (option == '?' && optopt > 0 && optopt < OPTION_MAPS && !starts_with(word, "--"))
    FAIL_USAGE("unknown option -%c", optopt);
  else if (option == '?')
    FAIL_USAGE("unknown option %s", word);
}

static void check_for_log(const struct options *options) {
  if (options->json)
    FAIL_USAGE("--json needs -e FILE");
  if (options->report && (options->maps || options->hide_modules))
    FAIL_USAGE("--report takes neither --maps nor --hide-modules");
  if (options->exact && !options->maps)
    FAIL_USAGE("--exact needs --maps FILE");
  if (options->operand_count > 1)
    FAIL_USAGE("expected one log; join several with cat, or give -e FILE before addresses");
}

static void check_for_addresses(const struct options *options) {
  if (options->report)
    FAIL_USAGE("--report cannot be used with -e; give --debug-dir or --sysroot");
  if (options->ignored_count)
    FAIL_USAGE("--ignore is for a report, and cannot be used with -e");
  if (options->maps || options->hide_modules)
    FAIL_USAGE("--%s is for a log, and cannot be used with -e",
               options->maps ? "maps" : "hide-modules");
  for (char **operand = options->operands; *operand; operand++)
    if (!parse_address((struct text){*operand, strchr(*operand, '\0')}, &(uint64_t){0}))
      FAIL_USAGE("'%s' is not a hexadecimal address", *operand);
}

void options_parse(struct options *options, int argc, char **argv) {
  const struct option names[] = {
      {"executable", required_argument, NULL, 'e'},
      {"json", no_argument, &options->json, 1},
      {"report", no_argument, &options->report, 1},
      {"ignore", required_argument, NULL, OPTION_IGNORE},
      {"maps", required_argument, NULL, OPTION_MAPS},
      {"exact", no_argument, &options->exact, 1},
      {"hide-modules", no_argument, &options->hide_modules, 1},
      {"sysroot", required_argument, NULL, OPTION_SYSROOT},
      {"debug-dir", required_argument, NULL, OPTION_DEBUG_DIR},
      {"color", required_argument, NULL, OPTION_COLOR},
      {"help", no_argument, NULL, 'h'},
      {"version", no_argument, NULL, 'V'},
      {0},
  };
  options->color = color_suits(STDOUT_FILENO);
  for (int option; (option = getopt_long(argc, argv, ":e:hV", names, NULL)) != -1;) {
    apply_option(options, option, argv[optind - 1]);
    if (options->answer)
      return;
  }
  options->operands = argv + optind;
  options->operand_count = (size_t)(argc - optind);
  (options->executable ? check_for_addresses : check_for_log)(options);
}

#include "symbolize/cli/options.h"

#include "common/array.h"
#include "common/style.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char options_help[] =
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
  OPTION_JSON = 256,
  OPTION_REPORT,
  OPTION_MAPS,
  OPTION_EXACT,
  OPTION_HIDE_MODULES,
  OPTION_SYSROOT,
  OPTION_DEBUG_DIR,
  OPTION_COLOR,
};

static const struct option long_options[] = {
    {"executable", required_argument, NULL, 'e'},
    {"json", no_argument, NULL, OPTION_JSON},
    {"report", no_argument, NULL, OPTION_REPORT},
    {"maps", required_argument, NULL, OPTION_MAPS},
    {"exact", no_argument, NULL, OPTION_EXACT},
    {"hide-modules", no_argument, NULL, OPTION_HIDE_MODULES},
    {"sysroot", required_argument, NULL, OPTION_SYSROOT},
    {"debug-dir", required_argument, NULL, OPTION_DEBUG_DIR},
    {"color", required_argument, NULL, OPTION_COLOR},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

#define usage_error(error, ...) error_set(error, ERROR_UNSUPPORTED, __VA_ARGS__)

bool parse_address(struct text text, uint64_t *address) {
  text = text_trim(text);
  return scan_hex(&text, address) && !text_length(text);
}

static bool add_debug_dir(struct options *options, const char *path, struct error *error) {
  const char **added = ARRAY_APPEND(options->debug_dirs, options->debug_dir_count);
  if (added)
    *added = path;
  return added || error_no_memory(error);
}

// `word` is the last argument that getopt has consumed, which an error message quotes.
static bool apply_option(struct options *options, int option, const char *word,
                         struct error *error) {
  switch (option) {
  case 'e':
    options->executable = optarg;
    return true;
  case OPTION_JSON:
    options->json = true;
    return true;
  case OPTION_REPORT:
    options->report = true;
    return true;
  case OPTION_MAPS:
    options->maps = optarg;
    return true;
  case OPTION_EXACT:
    options->exact = true;
    return true;
  case OPTION_HIDE_MODULES:
    options->hide_modules = true;
    return true;
  case OPTION_SYSROOT:
    options->sysroot = optarg;
    return true;
  case OPTION_DEBUG_DIR:
    return add_debug_dir(options, optarg, error);
  case OPTION_COLOR:
    return color_parse_option(optarg, &options->color) ||
           usage_error(error, "--color takes auto, always or never, not '%s'", optarg);
  case 'h':
  case 'V':
    options->action = option == 'h' ? ACTION_HELP : ACTION_VERSION;
    return true;
  case ':':
    return usage_error(error, "%s needs a value", word);
  default:
    if (optopt > 0 && optopt < OPTION_JSON && strncmp(word, "--", 2) != 0)
      return usage_error(error, "unknown option -%c", optopt);
    return usage_error(error, "unknown option %s", word);
  }
}

static bool check_for_log(const struct options *options, struct error *error) {
  if (options->json)
    return usage_error(error, "--json needs -e FILE");
  if (options->report && (options->maps || options->hide_modules))
    return usage_error(error, "--report takes neither --maps nor --hide-modules");
  if (options->exact && !options->maps)
    return usage_error(error, "--exact needs --maps FILE");
  return options->operand_count <= 1 ||
         usage_error(error, "expected one log; join several with cat, or give -e FILE before "
                            "addresses");
}

static bool check_for_addresses(const struct options *options, struct error *error) {
  if (options->report)
    return usage_error(error, "--report cannot be used with -e; give --debug-dir or --sysroot");
  if (options->maps || options->hide_modules)
    return usage_error(error, "--%s is for a log, and cannot be used with -e",
                       options->maps ? "maps" : "hide-modules");
  for (size_t i = 0; i < options->operand_count; i++) {
    const char *operand = options->operands[i];
    uint64_t address;
    if (!parse_address((struct text){operand, strchr(operand, '\0')}, &address))
      return usage_error(error, "'%s' is not a hexadecimal address", operand);
  }
  return true;
}

bool options_parse(struct options *options, int argc, char **argv, struct error *error) {
  *options = (struct options){.color = color_suits(STDOUT_FILENO)};
  for (int option; (option = getopt_long(argc, argv, ":e:hV", long_options, NULL)) != -1;) {
    if (!apply_option(options, option, argv[optind - 1], error))
      return false;
    if (options->action != ACTION_RUN)
      return true;
  }
  options->operands = argv + optind;
  options->operand_count = (size_t)(argc - optind);
  return options->executable ? check_for_addresses(options, error) : check_for_log(options, error);
}

void options_free(struct options *options) {
  free(options->debug_dirs);
}

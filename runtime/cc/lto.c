#include "runtime/cc/lto.h"

#include <dirent.h>
#include <stdlib.h>

#include "common/complain.h"
#include "common/program.h"
#include "runtime/cc/assemblers.h"
#include "runtime/cc/installation.h"
#include "runtime/cc/lld_inputs.h"
#include "runtime/cc/machine.h"
#include "runtime/cc/plugin/settings.h"

/* The optimizer adds the number of each task but the first. */
#define ASSEMBLY_NAME "optimized.s"

/* With these lld would find bitcode where we do not, or would treat it by the archive that it is
 * in.
 */
#define HIDE_LLDS_INPUTS "@* --fat-lto-objects --exclude-libs* -exclude-libs* --remap-inputs*"
/* With these the link makes no machine code. */
#define MAKE_NO_CODE                                                                               \
  "--thinlto-index-only* --lto-emit-* -plugin-opt=thinlto-index-only* -plugin-opt=emit-* "         \
  "--plugin-opt=thinlto-index-only* --plugin-opt=emit-*"

bool lto_is_built_in(const struct command *link) {
  AUTO_FREE char *path = realpath(link->words[0], NULL);
  return strstr(basename(path ?: link->words[0]), "lld");
}

static bool loads_llvms_plugin(const struct command *link) {
  return strstr(command_value(link, "-plugin") ?: "", "LLVMgold");
}

bool lto_is_asked_for(const struct command *link) {
  return command_find(link, "-plugin-opt=mcpu=* -plugin-opt=O* -plugin-opt=thinlto") ||
         loads_llvms_plugin(link);
}

bool lto_is_possible(const struct command *link) {
  return lto_is_built_in(link) || loads_llvms_plugin(link);
}

static int is_assembly(const struct dirent *entry) {
  return starts_with(entry->d_name, ASSEMBLY_NAME);
}

/* Gives each file of assembly to the pass. Returns false if one cannot be assembled. */
static bool assemble(const struct command *link, struct command *objects, FILE *errors) {
  const char *split = command_find(link, "-plugin-opt=dwo_dir=* --plugin-opt=dwo_dir=*");
  struct dirent **found;
  int count = scandir(files_temporary(""), &found, is_assembly, versionsort);
  for (int i = 0; i < count; i++) {
    const char *name = found[i]->d_name, *path = files_temporary(name);
    struct content assembly = files_read(path);
    struct command arguments = {0};
    if (!assembly.size)
      continue;
    command_add(objects, formatted("%s.o", path));
    command_add(&arguments, "-o");
    command_add(&arguments, objects->words[objects->count - 1]);
    if (split) {
      command_add(&arguments, "-split-dwarf-output");
      command_add(&arguments, formatted("%s/%ld.dwo", strstr(split, "dir=") + strlen("dir="),
                                        strtol(name + strlen(ASSEMBLY_NAME), NULL, 10)));
    }
    if (assemblers_run(assembly, &arguments, errors) != 0)
      return false;
    free(assembly.bytes);
  }
  return count >= 0;
}

static bool run_first_link(struct command *first, FILE *output, FILE *errors) {
  command_add(first, "-plugin-opt=emit-asm");
  command_add(first, formatted("-plugin-opt=obj-path=%s", files_temporary(ASSEMBLY_NAME)));
  command_add(first, "-o");
  command_add(first, files_temporary("first"));
  return command_run(first, output, errors) == 0;
}

/* The second link loads our plugin, which lets LLVM's claim the bitcode and then adds the objects.
 */
static bool link_by_plugin(const struct command *link, FILE *errors) {
  struct command first = {0}, objects = {0}, second = {0};
  command_extend(&first, link);
  if (!run_first_link(&first, files_nameless(), errors) || !assemble(link, &objects, errors))
    return false;
  const char *plugin = command_value(link, "-plugin");
  const char *ours = formatted("%s/link/plugin.so", installation_find().tools);
  setenv(PLUGIN_ENV_REAL, plugin, 1);
  command_export(&objects, PLUGIN_ENV_OBJECTS);
  ARRAY_FOR_EACH (word, link->words, link->count) {
    command_add(&second, *word == plugin && objects.count ? ours : *word);
  }
  return command_run(&second, NULL, errors) == 0;
}

/* The optimizer's remarks lie among the names that --trace prints, and what -y does. */
static void pass_on_remarks(char *printed) {
  for (char *line; (line = strsep(&printed, "\n"));)
    if (strstr(line, ": ") && !strstr(line, "definition of ") && !strstr(line, ": reference to "))
      puts(line);
}

/* The second link is given no bitcode. lld puts the optimizer's objects after all others. */
static bool link_by_lld(const struct command *link, struct lld_inputs *inputs, FILE *errors) {
  struct command first = lld_inputs_first_link(inputs), objects = {0};
  command_add(&first, "--trace");
  command_add(&first, "--thinlto-cache-dir="); /* It writes no file for what it has cached. */
  FILE *trace = files_nameless();
  if (!run_first_link(&first, trace, errors) || !assemble(link, &objects, errors))
    return false;
  char *printed = files_take_back(trace).bytes;
  pass_on_remarks(formatted("%s", printed));
  struct command second = lld_inputs_second_link(inputs, printed);
  command_extend(&second, &objects);
  if (command_run(&second, NULL, errors) != 0)
    return false;
  const char *joined = command_find(link, "--dependency-file=*");
  const char *dependencies =
      joined ? strchr(joined, '=') + 1 : command_value(link, "--dependency-file");
  if (dependencies)
    lld_inputs_fix_dependencies(inputs, dependencies);
  return true;
}

/* A real mistake shows here, in the linker's own words. */
static int link_plainly(const struct command *link, const char *reason) {
  int status = command_run(link, NULL, NULL);
  if (status == 0)
    complain(LTO_IS_LOST "%s", reason);
  return status;
}

int lto_link(const struct command *link) {
  struct lld_inputs *inputs = lto_is_built_in(link) ? lld_inputs_read(link) : NULL;
  bool has_bitcode = !inputs || lld_inputs_have_bitcode(inputs);
  if (command_find(link, MAKE_NO_CODE) || (!has_bitcode && !lto_is_asked_for(link)))
    return command_run(link, NULL, NULL);
  const char *obstacle = machine_obstacle(link)
                             ?: inputs ? command_find(link, HIDE_LLDS_INPUTS)
                                       : NULL;
  if (obstacle)
    return link_plainly(link, formatted("the link has %s", obstacle));
  if (!has_bitcode)
    return command_run(link, NULL, NULL);

  FILE *errors = files_nameless();
  bool linked = inputs ? link_by_lld(link, inputs, errors) : link_by_plugin(link, errors);
  char *messages = files_take_back(errors).bytes;
  if (!linked)
    return link_plainly(link,
                        formatted("with gates, %.*s", (int)strcspn(messages, "\n"), messages));
  fputs(messages, stderr);
  return EXIT_SUCCESS;
}

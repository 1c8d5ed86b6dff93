#include "coredump/blame/writer_chain.h"

#include "common/array.h"
#include "symbolize/system_code.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The C library's names for a function are that of the source with a prefix, and perhaps a suffix
// for the checking version or the processor's variant.
void writer_set_callee(struct writer *writer, const char *symbol) {
  static const char *const prefixes[] = {"__GI_",    "__isoc23_", "__isoc99_", "__libc_",
                                         "_IO_new_", "_IO_",      "___",       "__"};
  static const char *const suffixes[] = {"_chk",  "_sse",     "_ssse", "_avx", "_evex",
                                         "_erms", "_generic", "_simd", "_sve", "_mops"};
  const char *name = symbol;
  for (size_t i = 0; i < ARRAY_LENGTH(prefixes) && !strstr(symbol, "::"); i++)
    if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
      name += strlen(prefixes[i]);
  snprintf(writer->callee, sizeof writer->callee, "%s", name);
  writer->callee[strcspn(writer->callee, "@")] = '\0';
  for (size_t i = 0; i < ARRAY_LENGTH(suffixes) && name != symbol; i++) {
    char *found = strstr(writer->callee, suffixes[i]);
    if (found)
      *found = '\0';
  }
}

void writer_add_site(struct engine *engine, struct writer *writer, struct site *site) {
  const struct sym_location *locations;
  size_t count = site_locations(site, &locations);
  const char *module = site->module ? site->module->path : NULL;
  ARRAY_FOR_EACH (location, locations, count) {
    if (writer->count ||
        !code_is_system((struct code_name){location->function, location->file, module}, false))
      engine->out_of_memory |=
          !ARRAY_PUSH(writer->calls, writer->count, ((struct call){site, location}));
    else if (location->function)
      writer_set_callee(writer, location->function);
  }
}

void trace_add_writer(struct engine *engine, struct trace *trace, struct writer writer) {
  if (writer.count && ARRAY_PUSH(trace->writers, trace->writer_count, writer))
    return;
  engine->out_of_memory |= writer.count != 0;
  free(writer.calls);
}

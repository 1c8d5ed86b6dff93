#include "coredump/blame/writer_chain.h"

#include "common/array.h"
#include "coredump/blame/plain_name.h"
#include "symbolize/system_code.h"

#include <stdio.h>
#include <stdlib.h>

void writer_set_callee(struct writer *writer, const char *symbol) {
  snprintf(writer->callee, sizeof writer->callee, "%s", plain_name(symbol).text);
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

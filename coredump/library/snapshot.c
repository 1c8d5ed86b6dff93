#include "coredump/library/snapshot.h"

#include "common/signal_names.h"
#include "coredump/library/boundary.h"
#include "coredump/library/reader.h"
#include "coredump/report/report.h"
#include "coredump/source/refusal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool prepare(struct shstk_snapshot *snapshot, pid_t tid,
                    const struct shstk_snapshot_options *given, struct error *error) {
  const struct shstk_snapshot_options *options = &snapshot->options;
  if (!SIZED_TAKE(&snapshot->options, given, error))
    return false;
  if (options->executable && !(snapshot->executable = strdup(options->executable)))
    return error_no_memory(error);
  struct symbolizer *symbolizer = reader_symbolizer(snapshot->reader, tid, error);
  if (!symbolizer)
    return false;
  snapshot->analysis =
      analysis_open((struct analysis_options){options->thread, options->compare, options->explain,
                                              snapshot->reader->ignored},
                    symbolizer, &snapshot->warnings, error);
  if (!snapshot->analysis)
    return false;
  snapshot->analysis->engine.target->executable = snapshot->executable;
  results_claim_warnings(snapshot->analysis);
  const char *sysroot = snapshot->reader->options.sysroot;
  struct stat status;
  if (sysroot && (stat(sysroot, &status) != 0 || !S_ISDIR(status.st_mode)))
    warnings_add(&snapshot->warnings, "the sysroot %s is no directory; check the path", sysroot);
  return true;
}

bool snapshot_collect(struct shstk_snapshot *snapshot, struct error *error) {
  const struct shstk_snapshot_options *options = &snapshot->options;
  struct target *target = snapshot->analysis->engine.target;
  target->time = options->time ?: target->time;
  for (size_t i = 0; options->find_file && i < target->mapping_count; i++) {
    struct mapping *mapping = &target->mappings[i];
    uint64_t middle = mapping->range.start + range_size(mapping->range) / 2;
    const char *path = options->find_file(options->context, middle);
    if (path && !mapping_set_local_path(mapping, path, error))
      return false;
  }
  return analysis_collect(snapshot->analysis, error);
}

static bool finish(struct shstk_snapshot *snapshot, struct error *error) {
  struct analysis *analysis = snapshot->analysis;
  if (snapshot->tried_to_finish)
    return snapshot->traces || error_no_memory(error);
  snapshot->tried_to_finish = true;
  results_claim_warnings(analysis);
  if (analysis_finish(analysis, error) &&
      signature_find(analysis, &snapshot->signature, &snapshot->basis, error))
    snapshot->traces = results_open(analysis, error);
  return snapshot->traces != NULL;
}

bool snapshot_create(struct shstk_reader *reader, pid_t tid,
                     const struct shstk_snapshot_options *options, struct shstk_snapshot **snapshot,
                     struct error *error) {
  warnings_free(&reader->last_warnings);
  if (!(*snapshot = calloc(1, sizeof **snapshot)))
    return error_no_memory(error);
  (*snapshot)->reader = reader;
  reader->holders++;
  return prepare(*snapshot, tid, options, error);
}

void snapshot_give_up(struct shstk_snapshot *snapshot) {
  if (!snapshot)
    return;
  snapshot->reader->last_warnings = snapshot->warnings;
  snapshot->warnings = (struct warnings){0};
  shstk_snapshot_close(snapshot);
}

struct shstk_snapshot *snapshot_open(struct shstk_reader *reader, pid_t tid, snapshot_filler *fill,
                                     const void *input,
                                     const struct shstk_snapshot_options *options,
                                     struct shstk_error *public_error) {
  struct error error;
  struct shstk_snapshot *snapshot;
  if (snapshot_create(reader, tid, options, &snapshot, &error) && fill(snapshot, input, &error) &&
      (snapshot->options.defer || finish(snapshot, &error))) {
    const struct crash_signal *signal = &snapshot->analysis->engine.target->signal;
    snapshot->signal_name = words_signal(signal->number);
    snapshot->signal_code = words_signal_code(signal);
    snapshot->options = (struct shstk_snapshot_options){0}; // no callback is called from now on
    return snapshot;
  }
  snapshot_give_up(snapshot);
  error_publish(&error, public_error);
  return NULL;
}

void shstk_snapshot_close(struct shstk_snapshot *snapshot) {
  if (!snapshot)
    return;
  if (snapshot->analysis) {
    symbolizer_set_warnings(snapshot->analysis->symbolizer, NULL);
    results_close(snapshot->traces, snapshot->analysis->count);
  }
  repair_free(&snapshot->repair);
  analysis_close(snapshot->analysis);
  warnings_free(&snapshot->warnings);
  shstk_reader_close(snapshot->reader);
  free(snapshot->executable);
  free(snapshot->signature);
  free(snapshot);
}

bool shstk_snapshot_finish(struct shstk_snapshot *snapshot, struct shstk_error *public_error) {
  struct error error;
  return finish(snapshot, &error) || error_publish(&error, public_error);
}

bool snapshot_has_results(const struct shstk_snapshot *snapshot, struct error *error) {
  return snapshot->traces ||
         error_set(error, ERROR_USAGE, "it is not finished; call shstk_snapshot_finish first");
}

bool shstk_snapshot_may_have_refusal(const struct shstk_snapshot *snapshot) {
  return refusal_is_possible(&snapshot->analysis->engine, &snapshot->analysis->traces[0]);
}

void shstk_snapshot_program(const struct shstk_snapshot *snapshot, struct shstk_program *program) {
  const struct engine *engine = &snapshot->analysis->engine;
  const struct module *executable = modules_executable(&engine->modules);
  const struct crash_signal *signal = &engine->target->signal;
  const struct frames *frames = snapshot->signature ? &snapshot->analysis->traces[0].frames : NULL;
  bool has_code = signal->number && signal->has_code;
  bool has_address = has_code && signal_has_fault_address(signal->number, signal->code);
  SIZED_GIVE(program, .executable = executable ? executable->path : NULL,
             .command = text_or_null(engine->target->command), .signal = signal->number,
             .machine = engine->target->arch->machine,
             .signal_name = signal->number ? snapshot->signal_name.text : NULL,
             .signal_code = has_code ? snapshot->signal_code.text : NULL,
             .has_runtime = modules_have_runtime(&engine->modules),
             .has_fault_address = has_address, .fault_address = has_address ? signal->address : 0,
             .signature = snapshot->signature, .architecture = engine->target->arch->name,
             .time = engine->target->time, .pid = engine->target->process_id,
             .signature_frame =
                 frames && frames->count ? frames->items[snapshot->basis.frame].number : 0,
             .signature_function = snapshot->basis.function);
}

bool shstk_snapshot_next_module(const struct shstk_snapshot *snapshot, size_t *cursor,
                                struct shstk_module *out) {
  const struct modules *modules = &snapshot->analysis->engine.modules;
  while (*cursor < modules->count) {
    const struct module *module = &modules->items[(*cursor)++];
    if (module->awaits_headers) {
      results_claim_warnings(snapshot->analysis);
      modules_find(modules, module->range.start);
    }
    if (!module->segment_count)
      continue; // a mapped file that is no ELF file
    struct shstk_module own = {.path = module->path,
                               .start = module->range.start,
                               .end = module->range.end,
                               .bias = module->bias};
    snprintf(own.build_id, sizeof own.build_id, "%s", build_id_format(&module->build_id).text);
    sized_give(out, &own, sizeof own);
    return true;
  }
  return false;
}

const char *shstk_snapshot_warning(const struct shstk_snapshot *snapshot, size_t index) {
  return index < snapshot->warnings.count ? snapshot->warnings.messages[index] : NULL;
}

const struct shstk_trace *shstk_snapshot_trace(const struct shstk_snapshot *snapshot,
                                               size_t index) {
  return snapshot->traces && index < snapshot->analysis->count ? &snapshot->traces[index] : NULL;
}

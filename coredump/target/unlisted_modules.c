#include "coredump/target/unlisted_modules.h"

#include "common/array.h"
#include "coredump/target/link_map.h"
#include "coredump/target/module_headers.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  MAX_IMAGES = 1 << 12,
  MAX_LINK_ENTRIES = 4 * MAX_IMAGES,
  MAX_COMPARED_TAGS = 256,
};

// The path of a module that only its build ID can lead to.
#define UNNAMED "[unnamed]"

// An image is a module that is not yet mapped. It owns its `path`, which is NULL until it is known.
struct search {
  struct target *target;
  struct symbolizer *symbolizer;
  struct module *images;
  size_t count;
  bool out_of_memory;
};

static struct range segment_range(const struct module *image, const Elf64_Phdr *segment) {
  return range_up_to(image->bias + segment->p_vaddr, segment->p_filesz, UINT64_MAX);
}

static const Elf64_Phdr *dynamic_segment(const struct module *image) {
  ARRAY_FOR_EACH (segment, image->segments, image->segment_count)
    if (segment->p_type == PT_DYNAMIC)
      return segment;
  return NULL;
}

static struct range dynamic_range(const struct module *image) {
  const Elf64_Phdr *segment = dynamic_segment(image);
  return segment ? segment_range(image, segment) : (struct range){0};
}

static struct module *image_holding(const struct search *search, struct range range) {
  ARRAY_FOR_EACH (image, search->images, search->count)
    if (range_overlaps(image->range, range))
      return image;
  return NULL;
}

// Whether the image's code lies in executable memory, and the rest does not. That tells a module
// from a file that was merely mapped. A debugger's core has no region for what it did not dump.
static bool fits_regions(const struct target *target, const struct module *image) {
  bool has_code = false;
  ARRAY_FOR_EACH (segment, image->segments, image->segment_count) {
    struct range range = segment_range(image, segment);
    if (segment->p_type != PT_LOAD || !range_size(range))
      continue;
    bool is_code = segment->p_flags & PF_X;
    const struct region *first = target_region(target, range.start);
    const struct region *last = target_region(target, range.end - 1);
    if (is_code && ((first && !first->executable) || (last && !last->executable)))
      return false;
    if (!is_code && first && first->executable && !first->writable)
      return false;
    has_code |= is_code;
  }
  return has_code;
}

// Takes over the segments. NULL if the image does not fit the core, or the images found so far.
static struct module *add_image(struct search *search, struct module image) {
  image.range.end = image.range.start;
  ARRAY_FOR_EACH (segment, image.segments, image.segment_count)
    if (segment->p_type == PT_LOAD && segment_range(&image, segment).end > image.range.end)
      image.range.end = segment_range(&image, segment).end;
  if (search->count < MAX_IMAGES && fits_regions(search->target, &image) &&
      !image_holding(search, image.range)) {
    if (ARRAY_PUSH(search->images, search->count, image))
      return &search->images[search->count - 1];
    search->out_of_memory = true;
  }
  free(image.segments);
  return NULL;
}

static void name_image(struct search *search, struct module *image, const char *path) {
  if (image && !image->path && path[0])
    search->out_of_memory |= !(image->path = strdup(path));
}

static void add_images_in_memory(struct search *search) {
  struct target *target = search->target;
  ARRAY_FOR_EACH (region, target->regions, target->region_count) {
    struct module image = {.range.start = region->range.start};
    if (image.range.start != target->landmarks.vdso)
      module_read_headers(&image, target);
    if (image.segment_count)
      add_image(search, image);
  }
}

// The dynamic section has the sizes and addresses of many of a build's parts, and the loader
// changes it only by adding the bias. So it stands in for a build ID that the core lacks.
static bool has_same_dynamic_section(struct target *target, const struct module *image) {
  const Elf64_Phdr *segment = dynamic_segment(image);
  Elf64_Dyn mapped, stored;
  for (size_t i = 0; segment && i < MAX_COMPARED_TAGS; i++) {
    uint64_t at = i * sizeof mapped;
    if (!target_read(target, image->bias + segment->p_vaddr + at, &mapped, sizeof mapped) ||
        !sym_file_read_at_offset(image->file, segment->p_offset + at, &stored, sizeof stored))
      break;
    uint64_t difference = mapped.d_un.d_val - stored.d_un.d_val;
    if (mapped.d_tag != stored.d_tag ||
        (difference && difference != image->bias && stored.d_tag != DT_DEBUG))
      return false;
    if (stored.d_tag == DT_NULL)
      break;
  }
  return true;
}

// The image has no segments unless the file is found. Its addresses are as yet the file's own.
static struct module open_image(struct search *search, const char *path, const char *local_path) {
  struct sym_request request = {.path = path, .local_path = local_path};
  struct module image = {.file = sym_file_open(search->symbolizer, &request)};
  if (image.file && sym_file_address(image.file, 0, &image.range.start))
    module_read_headers(&image, search->target);
  return image;
}

static void move_image(struct module *image, uint64_t bias) {
  image->bias = bias;
  image->range.start += bias;
}

// Takes over the segments. `is_in_place` says that the file agrees with whatever led to it.
static void add_image_from_file(struct search *search, struct module image, const char *path,
                                bool is_in_place) {
  struct target *target = search->target;
  struct module *added = NULL;
  if (is_in_place && image.bias % SMALLEST_PAGE == 0 && has_same_dynamic_section(target, &image))
    added = add_image(search, image);
  else
    free(image.segments);
  name_image(search, added, path);
  if (!added && image.file)
    warnings_add(target->warnings,
                 "no names for %s: the file is of another build (it does not fit the core's "
                 "memory); supply the file that ran through %s",
                 path, symbolizer_remedies(search->symbolizer)->sysroot);
}

// Leaves the path empty unless all of it can be read. The loader's own path lies in the executable.
static void read_path(const struct search *search, uint64_t address, char path[PATH_MAX]) {
  const struct module *image = image_holding(search, (struct range){address, address + 1});
  for (size_t i = 0; i < PATH_MAX; i++) {
    if (!target_read(search->target, address + i, &path[i], 1) &&
        !(image && image->file &&
          sym_file_read(image->file, address + i - image->bias, &path[i], 1)))
      break;
    if (!path[i])
      return;
  }
  path[0] = '\0';
}

// The kernel records the path that it was asked to run. For a script, the program is the
// interpreter that comes before that path in the command.
static void read_program_path(const struct search *search, char path[PATH_MAX]) {
  const struct target *target = search->target;
  path[0] = '\0';
  if (!target_arguments_are_overwritten(search->target))
    read_path(search, target->landmarks.program_name, path);
  int first_word = (int)strcspn(target->command, " ");
  const char *rest = target->command + first_word; // which a core may cut short
  bool is_argument = *rest && (strstr(rest, path) || strstr(path, rest + 1) == path);
  if (path[0] && target->command[0] == '/' && is_argument)
    snprintf(path, PATH_MAX, "%.*s", first_word, target->command);
  if (path[0] != '/' && target->executable)
    snprintf(path, PATH_MAX, "%s", target->executable);
}

static void add_executable(struct search *search) {
  const struct landmarks *landmarks = &search->target->landmarks;
  char path[PATH_MAX];
  read_program_path(search, path);
  struct module *known =
      image_holding(search, (struct range){landmarks->entry, landmarks->entry + 1});
  name_image(search, known, path);
  if (known || !path[0] || !landmarks->entry)
    return;
  struct module image = open_image(search, path, search->target->executable);
  Elf64_Ehdr header = {0};
  if (image.file && sym_file_read_at_offset(image.file, 0, &header, sizeof header))
    move_image(&image, landmarks->entry - header.e_entry);
  add_image_from_file(search, image, path,
                      header.e_machine == search->target->arch->machine &&
                          (header.e_type == ET_DYN || !image.bias) &&
                          image.range.start + header.e_phoff == landmarks->program_headers);
}

static bool visit_link_entry(void *context, const struct link_entry *entry) {
  struct search *search = context;
  char path[PATH_MAX];
  read_path(search, entry->name, path);
  // What an overflow leaves in a name seldom passes for the path of a library.
  if ((!strchr(path, '/') && !strstr(path, ".so")) || entry->bias == search->target->landmarks.vdso)
    return true;
  struct module *known = image_holding(search, (struct range){entry->dynamic, entry->dynamic + 1});
  if (known && known->bias == entry->bias && dynamic_range(known).start == entry->dynamic) {
    name_image(search, known, path);
  } else if (!known && target_region(search->target, entry->dynamic)) {
    struct module image = open_image(search, path, NULL);
    move_image(&image, entry->bias);
    add_image_from_file(search, image, path, dynamic_range(&image).start == entry->dynamic);
  }
  return !search->out_of_memory;
}

static void walk_from(struct search *search, const struct module *image, size_t *allowance) {
  link_map_walk(search->target, dynamic_range(image), image->bias, allowance, visit_link_entry,
                search);
}

// Where the list is broken, a module beyond the break may still lead to its own entry.
static void name_libraries(struct search *search) {
  uint64_t entry = search->target->landmarks.entry;
  const struct module *executable = image_holding(search, (struct range){entry, entry + 1});
  size_t allowance = MAX_LINK_ENTRIES;
  if (executable)
    walk_from(search, executable, &allowance);
  allowance = MAX_LINK_ENTRIES; // a list that loops has used it up
  for (size_t i = 0; i < search->count; i++)
    if (!search->images[i].path)
      walk_from(search, &search->images[i], &allowance);
}

static bool map_image(struct target *target, const struct module *image, struct error *error) {
  if (!image->path)
    warnings_add(target->warnings,
                 "the core has no list of mapped files (NT_FILE), and the paths of some modules "
                 "are lost from its memory; they show as " UNNAMED ", and are sought by build ID");
  ARRAY_FOR_EACH (segment, image->segments, image->segment_count) {
    struct range range = segment_range(image, segment);
    uint64_t lead = range.start % target->page_size;
    if (segment->p_type == PT_LOAD && range_size(range) && lead <= segment->p_offset &&
        !target_add_mapping(target, (struct range){range.start - lead, range.end},
                            segment->p_offset - lead, image->path ?: UNNAMED, error))
      return false;
  }
  return true;
}

bool unlisted_modules_map(struct target *target, struct symbolizer *symbolizer,
                          struct error *error) {
  struct search search = {.target = target, .symbolizer = symbolizer};
  add_images_in_memory(&search);
  add_executable(&search);
  name_libraries(&search);
  bool fine = !search.out_of_memory || error_no_memory(error);
  ARRAY_FOR_EACH (image, search.images, search.count) {
    fine = fine && map_image(target, image, error);
    free((char *)image->path);
    free(image->segments);
  }
  free(search.images);
  target_sort(target);
  if (!target->mapping_count)
    warnings_add(target->warnings,
                 "the core has no list of mapped files (NT_FILE), and no module is found in its "
                 "memory; name the program's file");
  return fine;
}

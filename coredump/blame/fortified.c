#include "coredump/blame/fortified.h"

#include "common/array.h"
#include "coredump/blame/owner.h"
#include "coredump/walk/values.h"
#include "symbolize/system_code.h"

#include <sys/param.h>

enum {
  MAX_HOLDERS = 4, // frames whose code is searched for the call
};

// The fortified functions whose first argument is not the buffer.
static const struct {
  const char *name;
  unsigned position;
} later_buffers[] = {
    {"__confstr_chk", 1},  {"__getgroups_chk", 1}, {"__inet_ntop_chk", 2},  {"__inet_pton_chk", 2},
    {"__pread64_chk", 1},  {"__pread_chk", 1},     {"__ptsname_r_chk", 1},  {"__read_chk", 1},
    {"__readlink_chk", 1}, {"__realpath_chk", 1},  {"__readlinkat_chk", 2}, {"__recv_chk", 1},
    {"__recvfrom_chk", 1}, {"__ttyname_r_chk", 1},
};

static unsigned buffer_position(const struct site *site) {
  ARRAY_FOR_EACH (function, later_buffers, ARRAY_LENGTH(later_buffers))
    if (site_is_named(site, function->name))
      return function->position;
  return 0;
}

// A static program has the C library in its own module, where only names tell it apart.
static bool is_in_c_library(struct site *site, const struct module *library) {
  if (site->module != library || module_is_system(library->path))
    return site->module == library;
  const struct sym_location *locations;
  size_t count = site_locations(site, &locations);
  const struct sym_location *own = &locations[count - 1];
  return !own->file && code_is_system((struct code_name){own->function, NULL, NULL}, true);
}

// The index of the frame of the fortified function, or 0. That is __chk_fail's own frame where the
// function has jumped there.
static size_t find_refuser(const struct frames *frames) {
  size_t index = 1, limit = MIN(frames->count, PROTECTOR_DEPTH);
  while (index < limit && !site_is_named(frames->items[index].site, "__chk_fail"))
    index++;
  if (index >= limit)
    return 0;
  const struct module *library = frames->items[index].site->module;
  while (index + 1 < frames->count && is_in_c_library(frames->items[index + 1].site, library))
    index++;
  return index;
}

// A frame reaches from its stack pointer up to its caller's.
static bool frame_holds(const struct frame *frame, uint64_t address) {
  return frame_knows(frame, REGISTER_SP) && !frame->is_restorer &&
         range_holds((struct range){frame_sp(frame), frame->cfa}, address);
}

static bool is_under_way(const struct write *write, const struct frame *holder, size_t depth) {
  for (size_t i = 0; write->depth == depth && i < depth; i++)
    if (leg_site(&write->legs[i]) != holder[-(ptrdiff_t)i].site)
      return false;
  return write->depth == depth;
}

// Where the argument cannot be traced back from the registers, this runs the holder's code
// forwards.
static void find_in_code(struct engine *engine, struct trace *trace, size_t caller, size_t holder) {
  const struct frame *frame = &trace->frames.items[holder];
  AUTO_OWNER struct owner owner = owner_open(frame);
  owner_find_writes(&owner, engine, (struct range){frame->cfa, frame->cfa});
  ARRAY_FOR_EACH (write, owner.writes.items, owner.writes.count) {
    struct datum to = write->destination;
    if (write->callee.is_checked && to.on_stack && !to.may_be_elsewhere &&
        is_under_way(write, frame, holder - caller + 1))
      trace->fortified =
          (struct fortified_call){true, caller, holder, to.others ? 0 : to.low, datum_is_exact(to)};
  }
}

void fortified_call_find(struct engine *engine, struct trace *trace) {
  const struct frames *frames = &trace->frames;
  size_t refuser = trace->crashed ? find_refuser(frames) : 0, caller = refuser + 1;
  if (!refuser)
    return;
  struct traced_value buffer =
      value_of_argument(frames, refuser, buffer_position(frames->items[refuser].site));
  for (size_t i = caller; i < frames->count && !trace->fortified.found; i++) {
    if (buffer.known && frame_holds(&frames->items[i], buffer.number))
      trace->fortified = (struct fortified_call){true, caller, i, buffer.number, !buffer.is_base};
    else if (!buffer.known && i < caller + MAX_HOLDERS)
      find_in_code(engine, trace, caller, i);
  }
}

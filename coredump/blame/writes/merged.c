#include "coredump/blame/writes/merged.h"

#include "common/array.h"
#include "symbolize/system_code.h"

static struct site *site_of(const struct body *body, const struct point *point) {
  return sites_get(body->function->sites, point->data.effect.address, true);
}

static unsigned own_line(const struct body *body, const struct point *point) {
  const struct sym_location *locations;
  size_t count = site_locations(site_of(body, point), &locations);
  ARRAY_FOR_EACH (location, locations, count)
    if (!code_is_system((struct code_name){location->function, location->file, NULL}, false))
      return location->line;
  return 0;
}

// The instruction before the label that this one leads to it from; NULL if it leads elsewhere. A
// conditional branch ends no statement that could have been merged.
static const struct point *way_in(const struct point *point, const struct point *label) {
  if (point + 1 == label && point->goes_on)
    return effect_is_padding(&point->data.effect) ? NULL : point;
  return point->target == label && !point->goes_on ? point : NULL;
}

size_t merged_find(const struct leg *leg, struct site **sites, size_t room) {
  const struct body *body = leg->body;
  const struct point *label = leg->point;
  unsigned line = own_line(body, label);
  while (!label->is_label)
    label--;
  size_t count = 0;
  bool starts_earlier = false;
  ARRAY_FOR_EACH (point, body->points, body->count) {
    if (!line || !way_in(point, label) || point->data.effect.control == CONTROL_BRANCH)
      continue;
    unsigned other = own_line(body, point);
    starts_earlier |= other == line;
    if (other && other != line && count < room)
      sites[count++] = site_of(body, point);
  }
  return starts_earlier ? count : 0;
}

#include "coredump/source/recovery/states.h"

#include <stdlib.h>

enum {
  FIRST_CAPACITY = 256
};

static struct state **place_for(const struct states *states, uint64_t cfa,
                                const struct graph_function *function) {
  const uint64_t mixer = 0x9e3779b97f4a7c15;
  for (size_t at = (cfa * mixer + (uintptr_t)function) * mixer >> 32;; at++) {
    struct state **place = &states->places[at & (states->capacity - 1)];
    if (!*place || ((*place)->cfa == cfa && (*place)->function == function))
      return place;
  }
}

static bool grow(struct states *states) {
  struct states larger = {NULL, states->count, 2 * states->capacity ?: FIRST_CAPACITY};
  larger.places = calloc(larger.capacity, sizeof(struct state *));
  if (!larger.places)
    return false;
  for (size_t i = 0; i < states->capacity; i++)
    if (states->places[i])
      *place_for(&larger, states->places[i]->cfa, states->places[i]->function) = states->places[i];
  free(states->places);
  *states = larger;
  return true;
}

struct state *states_get(struct states *states, uint64_t cfa, struct graph_function *function,
                         bool *is_new) {
  if (2 * states->count >= states->capacity && !grow(states))
    return NULL;
  struct state **place = place_for(states, cfa, function);
  *is_new = !*place;
  if (*is_new && (*place = malloc(sizeof **place))) {
    **place = (struct state){.cfa = cfa, .function = function};
    states->count++;
  }
  return *place;
}

void states_free(struct states *states) {
  for (size_t i = 0; i < states->capacity; i++) {
    if (states->places[i])
      free(states->places[i]->ways);
    free(states->places[i]);
  }
  free(states->places);
}

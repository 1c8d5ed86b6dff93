// Stacks and how often each was seen, as a tree of calls. It grows only with distinct stacks.
#include "common/array.h"
#include "coredump/library/boundary.h"
#include "coredump/library/profile/profile.h"
#include "symbolize/system_code.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

const char *name_frame(const struct shstk_frame *frame, struct frame_name *room) {
  if (frame->function || !frame->module)
    return frame->function ?: "[unknown]";
  snprintf(room->text, sizeof room->text, "%s+0x%" PRIx64, module_file_name(frame->module).text,
           frame->function_offset);
  return room->text;
}

// Moves `*call` to its callee of this name, which is added if it is new. False if memory runs out.
static bool descend(struct shstk_profile *profile, struct profile_call **call, const char *name) {
  struct profile_call *caller = *call;
  struct profile_call **link = caller ? &caller->first_callee : &profile->first_outermost;
  while (*link && strcmp((*link)->name, name) != 0)
    link = &(*link)->sibling;
  if (!*link) {
    const char *copy = pool_string(&profile->pool, name, strlen(name));
    if (!copy || !(*link = pool_zeroed(&profile->pool, 1, sizeof **link)))
      return false;
    **link = (struct profile_call){copy, caller, .depth = caller ? caller->depth + 1 : 1};
  }
  *call = *link;
  return true;
}

static bool follow_trace(struct shstk_profile *profile, const struct shstk_trace *trace,
                         struct profile_call **call) {
  struct shstk_thread_state thread = {.size = sizeof thread};
  struct shstk_frame frame = {.size = sizeof frame};
  struct frame_name room;
  shstk_trace_thread(trace, &thread);
  const char *doubt = thread.shadow_kind ? "[partial]" : "[no shadow stack]";
  bool fine = !(thread.incomplete_code || thread.gap_after) || descend(profile, call, doubt);
  for (size_t i = thread.frame_count; fine && i-- > 0 && shstk_trace_frame(trace, i, &frame);)
    fine = descend(profile, call, name_frame(&frame, &room)) &&
           (!frame.gap_before || descend(profile, call, "[missing frames]"));
  return fine;
}

static bool follow_walk(struct shstk_profile *profile, const struct shstk_trace *trace,
                        enum shstk_place place, struct profile_call **call) {
  struct shstk_frame frame = {.size = sizeof frame};
  struct frame_name room;
  size_t count = 0;
  while (shstk_trace_place(trace, place, count, &frame))
    count++;
  bool fine = true;
  while (fine && count && shstk_trace_place(trace, place, --count, &frame))
    fine = descend(profile, call, name_frame(&frame, &room));
  return fine;
}

bool stacks_add(struct shstk_profile *profile, const struct shstk_trace *trace) {
  enum shstk_stacks which = profile->options.stacks;
  struct profile_call *call = NULL;
  enum shstk_place place = which == SHSTK_STACKS_FRAME_POINTERS ? SHSTK_PLACE_FRAME_POINTER_WALK
                                                                : SHSTK_PLACE_UNWIND_RULE_WALK;
  if (!(which == SHSTK_STACKS_TRUE ? follow_trace(profile, trace, &call)
                                   : follow_walk(profile, trace, place, &call)) ||
      (!call && !descend(profile, &call, "[no shadow stack]")))
    return false;
  return call->samples++ || ARRAY_PUSH(profile->stacks, profile->stack_count, call);
}

static int compare_stacks(const void *left, const void *right) {
  const struct profile_call *a = *(struct profile_call *const *)left;
  const struct profile_call *b = *(struct profile_call *const *)right;
  if (a->samples != b->samples)
    return a->samples > b->samples ? -1 : 1;
  return strcmp(a->name, b->name);
}

bool stacks_finish(struct shstk_profile *profile) {
  size_t deepest = 1;
  ARRAY_FOR_EACH (stack, profile->stacks, profile->stack_count)
    deepest = MAX(deepest, (*stack)->depth);
  if (profile->stack_count)
    qsort(profile->stacks, profile->stack_count, sizeof(struct profile_call *), compare_stacks);
  return (profile->names = pool_zeroed(&profile->pool, deepest, sizeof *profile->names)) != NULL;
}

bool shstk_profile_stack(struct shstk_profile *profile, size_t index, struct shstk_stack *stack) {
  if (index >= profile->stack_count)
    return false;
  size_t depth = 0;
  for (const struct profile_call *call = profile->stacks[index]; call; call = call->caller)
    profile->names[depth++] = call->name;
  SIZED_GIVE(stack, .samples = profile->stacks[index]->samples, .functions = profile->names,
             .depth = depth);
  return true;
}

/* host PLUGIN: calls the plugin in the first thread, in one that is older than it, and in a newer
 * one. Prints how many frames a capture has in each, and had in the plugin's constructor. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static size_t (*plugin_call)(size_t (*callback)(void)), (*capture)(void **frames, size_t max);
static pthread_barrier_t loaded;

static size_t count_frames(void) {
  void *frames[64];
  return capture ? capture(frames, 64) : 0;
}

static void *call(void *barrier) {
  if (barrier)
    pthread_barrier_wait(barrier);
  return (void *)plugin_call(count_frames);
}

int main(int argc, char **argv) {
  pthread_t older, newer;
  pthread_barrier_init(&loaded, NULL, 2);
  pthread_create(&older, NULL, call, &loaded);
  void *plugin = dlopen(argv[argc - 1], RTLD_NOW), *in_older, *in_newer;
  const char *error = dlerror();
  if (error)
    return puts(error), 1;
  plugin_call = dlsym(plugin, "plugin_call");
  capture = dlsym(plugin, "shstk_capture") ?: dlsym(RTLD_DEFAULT, "shstk_capture");
  const size_t *at_load = dlsym(plugin, "frames_at_load");
  size_t in_first = (size_t)call(&loaded);
  pthread_create(&newer, NULL, call, NULL);
  pthread_join(older, &in_older);
  pthread_join(newer, &in_newer);
  printf("%zu %zu %zu %zu\n", in_first, (size_t)in_older, (size_t)in_newer, at_load ? *at_load : 0);
  return dlclose(plugin);
}

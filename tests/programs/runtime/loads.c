/* loads LIBRARY...: says which load. Also makes libc load, and fail to load, modules of its own. */
#include <dlfcn.h>
#include <iconv.h>
#include <nss.h>
#include <pwd.h>
#include <shstk.h>
#include <stdbool.h>
#include <stdio.h>

int main(int argc, char **argv) {
  void *frames[16];
  size_t before = shstk_capture(frames, 16);
  for (int i = 1; i < argc; i++)
    printf("%s ", dlopen(argv[i], RTLD_NOW) ? "loaded" : "failed");
  __nss_configure_lookup("passwd", "nosuchservice files");
  getpwnam("no such user");
  bool converts = iconv_open("NO-SUCH-CHARSET", "UTF-8") != (iconv_t)-1;
  return converts || before == 0 || shstk_capture(frames, 16) != before;
}

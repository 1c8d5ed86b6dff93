// A program that calls itself back through a library that it loads.
#include <dlfcn.h>
#include <shstk.h>

using Callback = void (*)(int);

#ifdef LIBRARY

extern "C" int plugin_entry(Callback callback) {
  callback(3);
  return 1;
}

#else

namespace shop {
template <typename Item> struct Cart {
  __attribute__((noipa)) static void add(Item item) {
    static Item *volatile nowhere;
    *nowhere = item;
  }
};
} // namespace shop

int main() {
  if (shstk_enable())
    return 77;
  auto entry = (int (*)(Callback))dlsym(dlopen("./libplugin.so", RTLD_NOW), "plugin_entry");
  return entry(shop::Cart<int>::add) + 1;
}

#endif

// Functions whose names begin as those of the C and C++ libraries do.
#include <cstddef>

extern "C" int malloc_wrapper(const int *size) {
  return *size;
}

extern "C" int __parse() {
  return malloc_wrapper(nullptr);
}

template <typename T> std::byte pick(T) {
  return static_cast<std::byte>(__parse());
}

int main() {
  return static_cast<int>(pick(1));
}

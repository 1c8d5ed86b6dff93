// As writers.c, for C++.
#include <algorithm>
#include <cstring>
#include <sstream>
#include <string>

#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static std::string text(300, 'x');
static std::istringstream stream;

__attribute__((noinline)) void by_algorithm() {
  char guilty[32];
  std::copy(text.begin(), text.end(), guilty); // @by_algorithm
  USE(guilty);
}

__attribute__((noinline)) void by_stream() {
  char guilty[32];
  stream.read(guilty, static_cast<std::streamsize>(text.size())); // @by_stream
  USE(guilty);
}

class Line {
  char bytes[40];

public:
  __attribute__((noinline)) void assign(const std::string &from) {
    std::memcpy(bytes, from.data(), from.size()); // @by_method
  }
};

__attribute__((noinline)) void by_method() {
  Line guilty;
  guilty.assign(text);
  USE(&guilty);
}

__attribute__((noinline)) void dispatch(char kind) {
  if (kind == 's')
    by_stream();
  else if (kind == 'm')
    by_method();
  else
    by_algorithm();
  USE(&text);
}

int main(int count, char **arguments) {
  char room[1024] = "";
  stream.str(text);
  USE(room);
  dispatch(arguments[count - 1][std::strlen("by_")]);
  USE(room);
}

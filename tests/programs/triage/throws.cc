// Exceptions that nothing catches. The argument names one.
#include <cstdlib>
#include <cstring>
#include <exception>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#define APART __attribute__((noinline))

namespace app {
struct Plain {
  int code;
};
class Owning : public std::exception {
  std::string text;

public:
  explicit Owning(const char *given) : text(given) {}
  const char *what() const noexcept override {
    return text.c_str();
  }
};
struct Overriding : std::runtime_error {
  Overriding() : std::runtime_error("not what what() says") {}
  const char *what() const noexcept override {
    return "overridden";
  }
};
struct Tagged {
  virtual ~Tagged() = default;
};
struct Mixed : Tagged, virtual std::logic_error {
  Mixed() : std::logic_error("in a virtual base") {}
};
class Choosing : public std::exception {
  volatile bool first = false;

public:
  const char *what() const noexcept override {
    return first ? "first" : "second";
  }
};
} // namespace app

static const char *chosen, *message = "bad input";

static bool is(const char *name) {
  return strcmp(chosen, name) == 0;
}

APART void fail() {
  if (is("int"))
    throw 42;
  if (is("plain"))
    throw app::Plain{1};
  if (is("owning"))
    throw app::Owning("kept in a std::string of the exception's own");
  if (is("overriding"))
    throw app::Overriding();
  if (is("mixed"))
    throw app::Mixed();
  if (is("choosing"))
    throw app::Choosing();
  if (is("library"))
    chosen += std::vector<int>(2).at(strlen(chosen));
  throw std::runtime_error(message);
}

APART void must_not_throw() noexcept {
  fail();
}

APART void handler() {
  abort();
}

int main(int count, char **arguments) {
  chosen = arguments[1];
  if (count > 2)
    message = arguments[2];
  std::exception_ptr kept;
  try {
    throw std::range_error("this one is caught");
  } catch (...) {
    if (is("nested"))
      fail();
    if (is("abort"))
      abort();
    kept = std::current_exception();
  }
  if (is("rethrown"))
    std::rethrow_exception(kept);
  if (is("terminate"))
    std::terminate();
  if (is("handler"))
    std::set_terminate(handler);
  if (is("thread"))
    std::thread(fail).join();
  if (is("noexcept"))
    must_not_throw();
  fail();
}

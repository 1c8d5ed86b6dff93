// A few hundred kilobytes of deeply inlined code, for comparing symbolizers.
#include <algorithm>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <memory>
#include <regex>
#include <unordered_map>
#include <variant>

namespace {

struct Shape {
  virtual ~Shape() = default;
  virtual double area() const = 0;
};

struct Named {
  virtual ~Named() = default;
  virtual std::string name() const = 0;
};

struct Square : Shape, Named {
  explicit Square(double side) : side(side) {}
  double area() const override {
    return side * side;
  }
  std::string name() const override {
    return "square " + std::to_string(side);
  }

private:
  double side;
};

template <typename Map> Map count_words(const std::string &text) {
  static const std::regex word("[a-z]+");
  Map counts;
  std::for_each(std::sregex_iterator(text.begin(), text.end(), word), {},
                [&](const auto &match) { counts[match.str()]++; });
  return counts;
}

} // namespace

int main(int argc, char **argv) {
  auto sorted = std::async([&] { return count_words<std::map<std::string, int>>(argv[0]); });
  std::vector<std::shared_ptr<Square>> squares;
  for (const auto &entry : count_words<std::unordered_map<std::string, int>>(argv[argc - 1]))
    squares.push_back(std::make_shared<Square>(entry.second));
  std::stable_sort(squares.begin(), squares.end(),
                   [](const auto &a, const auto &b) { return a->area() < b->area(); });
  std::variant<size_t, std::string> result = sorted.get().size();
  if (!squares.empty())
    result = squares.front()->name();
  std::visit([](const auto &value) { std::cout << value << '\n'; }, result);
}

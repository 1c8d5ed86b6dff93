// library WORKLOAD: C++ that spends its time in the templates of the standard library.
#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <regex>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

size_t random_below(size_t limit) {
  static std::minstd_rand generator; // not seeded: every run does the same work
  return generator() % limit;
}

std::string random_word() {
  std::string word;
  for (size_t length = 2 + random_below(4); length > 0; length--)
    word += static_cast<char>('a' + random_below(12));
  return word;
}

// Takes the lines of a web server's log apart.
size_t regex() {
  const std::regex request(R"(^(\d+\.\d+) (GET|POST) (/[a-z/]+)\?id=(\d+)$)");
  const std::regex vowels("[aeiou]+");
  size_t sum = 0;
  for (int i = 0; i < 120000; i++) {
    std::string line = "10." + std::to_string(i % 256) + (i % 3 ? " GET /" : " POST /");
    line += random_word() + "/";
    line += random_word() + "?id=" + std::to_string(i);
    std::smatch parts;
    if (std::regex_match(line, parts, request))
      sum += std::regex_replace(parts.str(3), vowels, "<$&>").size() + std::stoul(parts.str(4));
  }
  return sum;
}

// Indexes the words of a text, and ranks them.
size_t containers() {
  std::map<std::string, std::vector<int>> places;
  std::unordered_map<std::string, size_t> by_prefix;
  for (int place = 0; place < 220000; place++) {
    std::string word = random_word();
    by_prefix[word.substr(0, 3)]++;
    places[word].push_back(place);
  }
  std::vector<std::pair<size_t, std::string>> ranking;
  ranking.reserve(places.size());
  for (const auto &[word, list] : places)
    ranking.emplace_back(list.size() * by_prefix.at(word.substr(0, 3)), word);
  std::sort(ranking.begin(), ranking.end(), std::greater<>());
  size_t sum = 0;
  for (const auto &[weight, word] : ranking)
    sum = sum * 31 + weight + word.size();
  return sum;
}

using Variables = std::map<std::string, size_t>;

class Expression {
public:
  virtual ~Expression() = default;
  virtual size_t evaluate(const Variables &variables) const = 0;
};

std::shared_ptr<Expression> random_expression(int depth);

class Constant : public Expression {
  size_t value = random_below(100);

public:
  size_t evaluate(const Variables &) const override {
    return value;
  }
};

class Variable : public Expression {
  std::string name = random_below(2) ? "width" : "height";

public:
  size_t evaluate(const Variables &variables) const override {
    return variables.at(name);
  }
};

class Operation : public Expression {
  std::function<size_t(size_t, size_t)> apply = std::plus<>();
  std::shared_ptr<Expression> left, right;

public:
  explicit Operation(int depth)
      : left(random_expression(depth - 1)), right(random_expression(depth - 1)) {
    if (random_below(3) == 0)
      apply = std::multiplies<>();
  }

  size_t evaluate(const Variables &variables) const override {
    return apply(left->evaluate(variables), right->evaluate(variables));
  }
};

std::shared_ptr<Expression> random_expression(int depth) {
  if (depth > 0)
    return std::make_shared<Operation>(depth);
  if (random_below(3) == 0)
    return std::make_shared<Variable>();
  return std::make_shared<Constant>();
}

// Builds trees of objects and walks them: small virtual functions, which cannot be inlined.
size_t objects() {
  size_t sum = 0;
  for (size_t width = 0; width < 2000; width++) {
    auto expression = random_expression(7);
    for (size_t height = 0; height < 40; height++)
      sum += expression->evaluate({{"width", width}, {"height", height}});
  }
  return sum;
}

} // namespace

int main(int argc, char **argv) {
  const std::map<std::string, size_t (*)()> workloads = {
      {"regex", regex}, {"containers", containers}, {"objects", objects}};
  if (argc != 2 || !workloads.count(argv[1])) {
    std::fputs("usage: library regex|containers|objects\n", stderr);
    return 2;
  }
  std::printf("%zu\n", workloads.at(argv[1])());
}

// C++ functions with a linkage name and without one, inlined and not.
#include "probe.h"

namespace shop {

struct Basket {
  __attribute__((always_inline)) void weigh(int) const {
    PROBE("method"); // @method
  }
  FRAME void pay(long) {
    weigh(1); // @pay
  }
};

template <typename Item> FRAME void wrap(Item) {
  PROBE("template"); // @template
}

namespace {

struct Till {
  __attribute__((always_inline)) void ring() {
    PROBE("hidden"); // @ring
  }
};

FRAME void open_till(int amount) {
  Till().ring(); // @open_till
  sink = amount;
}

} // namespace

FRAME void visit(int count) {
  auto inlined = [count]() __attribute__((always_inline)) {
    PROBE("inlined lambda"); // @inlined_lambda
    sink = count;
  };
  auto called = [](int value) FRAME {
    PROBE("lambda"); // @lambda
    sink = value;
  };
  struct Local {
    static FRAME void run(int value) {
      PROBE("local class"); // @local
      sink = value;
    }
  };
  inlined(); // @visit
  called(count);
  Local::run(count);
}

} // namespace shop

int main(int argc, char **) {
  shop::Basket().pay(argc);
  shop::wrap(argc);
  shop::open_till(argc);
  shop::visit(argc);
}

// Boost.Context's fibers, with the depth of a trace inside one and outside.
#include <boost/context/fiber.hpp>
#include <csetjmp>
#include <cstdio>
#include <shstk.h>

namespace {

__attribute__((noipa)) size_t depth() {
  void *frames[64];
  return shstk_capture(frames, 64);
}

__attribute__((noipa)) void jump(std::jmp_buf target) {
  std::longjmp(target, 1);
}

} // namespace

int main() {
  using boost::context::fiber;
  size_t outside = depth();
  int steady = 0;
  for (int round = 0; round < 3; round++) {
    fiber worker{[&](fiber &&caller) {
      size_t inside = depth();
      caller = std::move(caller).resume();
      std::jmp_buf target;
      if (!setjmp(target))
        jump(target);
      steady += inside > 1 && depth() == inside;
      return std::move(caller);
    }};
    while (worker) {
      worker = std::move(worker).resume();
      steady += outside > 1 && depth() == outside;
    }
  }
  std::printf("%d steady traces\n", steady);
}

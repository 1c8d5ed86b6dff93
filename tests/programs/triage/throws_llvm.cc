// The same with libc++ and libc++abi. Debian's headers for those cannot be installed beside
// libunwind's, so this declares the little that it uses.
namespace std {
struct exception {
  virtual ~exception() noexcept;
  virtual const char *what() const noexcept;
};
struct runtime_error : exception {
  explicit runtime_error(const char *);
  ~runtime_error() noexcept override;
  const char *what() const noexcept override;

private:
  const char *text;
};
} // namespace std

extern "C" void *__cxa_current_primary_exception() noexcept;
extern "C" void __cxa_rethrow_primary_exception(void *);

__attribute__((noinline)) void fail() {
  throw std::runtime_error("bad input");
}

int main(int count, char **) {
  void *kept = nullptr;
  try {
    if (count > 1)
      fail();
  } catch (...) {
    kept = __cxa_current_primary_exception();
  }
  __cxa_rethrow_primary_exception(kept); // which returns if there is none
  fail();
}

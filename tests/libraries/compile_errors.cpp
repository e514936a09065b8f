// Each value of MISUSE must fail to compile, with the diagnostic that CMakeLists.txt lists.
#include <array>
#include <lpf/lpf.hpp>

void misuse([[maybe_unused]] lpf::Section& self, [[maybe_unused]] int number) {
#if MISUSE == 1
  lpf::run([number](lpf::Section&) { return number; });
#elif MISUSE == 2
  lpf::run([](lpf::Section&, const int*) {}, &number);
#elif MISUSE == 3
  lpf::run([](lpf::Section&, std::string_view) {}, "text");
#elif MISUSE == 4
  lpf::run([](lpf::Section&, int&) {}, number);
#elif MISUSE == 5
  std::array<std::string, 1> texts;
  static_cast<void>(self.share(texts));
#elif MISUSE == 6
  std::array<float, 1> other{};
  self.put(self.local(&number, 1), 0, 0, self.share(other), 0);
#elif MISUSE == 7
  self.put(self.local(&number, 1), 0, 0, self.local(&number, 1), 0);
#elif MISUSE == 8
  lpf::run([](lpf::Section&, std::array<std::string_view, 1>) {},
           std::array<std::string_view, 1>{});
#elif MISUSE == 9
  self.broadcast(self.share(&std::as_const(number), 1), 0);
#elif MISUSE == 10
  static_cast<void>(self.create_queue<std::string>());
#elif MISUSE == 11
  self.create_queue<long>().send_range(0, std::array{number});
#elif MISUSE == 12
  std::array<float, 1> other{};
  self.alltoall(std::array{number}, other);
#elif MISUSE == 13
  const std::array numbers{number};
  self.scan_elements(numbers, std::plus());
#elif MISUSE == 14
  lpf::run([](lpf::Section& inner) { return inner.capture([] {}); });
#elif MISUSE == 15
  lpf::run([](lpf::Section& inner) { return inner.allocate<int>(1); });
#endif
}

#include <array>
#include <cstdio>
#include <lpf/lpf.hpp>

int main() try {
  const unsigned total = lpf::run([](lpf::Section& self) {
    std::array<unsigned, 2> pids{self.pid(), 0};
    const auto slot = self.share(pids);
    self.sync();

    self.put(slot, 0, (self.pid() + 1) % self.nprocs(), slot, 1);
    self.sync();
    std::printf("process %u heard from %u\n", pids[0], pids[1]);
    return self.allreduce(pids[1], std::plus());
  });
  std::printf("the pids add up to %u\n", total);
} catch (const std::exception& error) {
  std::fprintf(stderr, "ring: %s\n", error.what());
  return 1;
}

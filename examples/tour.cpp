// A queue, a subgroup, a strided put and a shared error, on a few numbers.
#include <cstdio>
#include <lpf/lpf.hpp>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace {

void run_tour(lpf::Section& self) {
  const auto check_process_count = [&] {
    if (self.pid() == 0 && self.nprocs() < 2) throw std::runtime_error("it needs two processes");
  };
  self.call_and_share_error(check_process_count);
  const lpf_pid_t next = (self.pid() + 1) % self.nprocs();

  unsigned sum = 0;
  auto queue = self.create_queue<unsigned>();  // collective
  for (unsigned value = 1; value <= 3; ++value) queue.send(next, value);
  self.sync();
  for (const unsigned value : queue) sum += value;

  const lpf::Group pair = self.split(self.pid() / 2);
  const unsigned pair_sum = pair.allreduce(sum, std::plus());

  constexpr std::size_t row_count = 2;
  constexpr std::size_t column_count = 3;
  std::vector<int> elements(row_count * column_count);
  std::vector<int> column(row_count);
  std::iota(elements.begin(), elements.end(), 0);
  const auto matrix = self.share(elements);
  const auto halo = self.share(column);
  self.sync();
  self.put_strided(matrix, {1, column_count}, next, halo, {0, 1}, row_count);
  self.sync();

  if (self.pid() == 0)
    std::printf("sums %u %u, column %d %d\n", sum, pair_sum, column[0], column[1]);
}

}  // namespace

int main() try {
  lpf::run([](lpf::Section& self) { run_tour(self); });
} catch (const std::exception& error) {
  std::fprintf(stderr, "tour: %s\n", error.what());
  return 1;
}

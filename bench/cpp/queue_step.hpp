// The workload of the queue: send 8-byte values to random processes, and sum those received.
#pragma once

#include <lpf/lpf.hpp>
#include <random>

namespace bench {

/// Per process.
inline constexpr std::size_t queue_value_counts[] = {2, 16, 128, 1024, 16'384, 1'048'576};

/// Value i goes to element i of the result. The first is remote, so that no step is empty.
inline std::vector<lpf_pid_t> generate_targets(const lpf::Section& self, std::size_t count) {
  std::mt19937 random(self.pid());
  std::vector<lpf_pid_t> targets{(self.pid() + 1) % self.nprocs()};
  while (targets.size() < count) targets.push_back(random() % self.nprocs());
  return targets;
}

inline std::uint64_t run_queue_step(const lpf::Section& self, lpf::Queue<std::uint64_t>& queue,
                                    const std::vector<lpf_pid_t>& targets) {
  std::uint64_t next_value = 0;
  for (const lpf_pid_t target : targets) queue.send(target, next_value++);
  self.sync();
  std::uint64_t sum = 0;
  for (const std::uint64_t value : queue) sum += value;
  return sum;
}

}  // namespace bench

// lpfrun ... lpf-model: hg + l against the measured time of supersteps, over patterns and sizes.

#include <algorithm>
#include <array>
#include <cmath>
#include <lpf/lpf.hpp>
#include <random>

#include "driver/target.hpp"
#include "measure.hpp"

namespace {

constexpr std::size_t max_h = 16 << 20;
enum Pattern { ring, all_to_one, all_to_all, random_targets };
constexpr std::array pattern_names{"ring", "all-to-one", "all-to-all", "random"};

struct Message {
  lpf_pid_t target;
  std::size_t offset;
};

/// This process's messages, such that none sends or receives many more than `count`.
std::vector<Message> make_messages(std::size_t pattern, const lpf::Section& self, std::size_t count,
                                   std::size_t size) {
  const lpf_pid_t pid = self.pid();
  const lpf_pid_t p = self.nprocs();
  std::vector<Message> messages;
  std::mt19937 random(1);
  for (std::size_t i = 0; i < count; ++i) {
    // In the last two patterns all processes use the same distance, so each receives one message.
    const std::array<std::size_t, 4> distance{1, p - pid, 1 + i % (p - 1), 1 + random() % (p - 1)};
    if (pattern == all_to_one && pid != 1 + i % (p - 1)) continue;
    messages.push_back({static_cast<lpf_pid_t>((pid + distance[pattern]) % p), i * size});
  }
  if (pattern == random_targets) std::shuffle(messages.begin(), messages.end(), random);
  return messages;
}

/// Writes the sources and reads the destinations, one byte per cache line, as lpf-bench does.
void touch_buffers(std::vector<char>& memory, std::size_t sent_bytes, std::size_t received_bytes) {
  char* sources = memory.data();
  char value = 0;
  for (std::size_t offset = 0; offset < std::max(sent_bytes, received_bytes); offset += 64) {
    if (offset < sent_bytes) sources[offset] = value;
    if (offset < received_bytes) value = static_cast<char>(value ^ sources[max_h + offset]);
  }
  sources[max_h - 1] = value;
}

double time_superstep(const lpf::Section& self, std::size_t repeat_count, const auto& step) {
  std::vector<double> times(7);
  for (double& time : times) {
    self.sync();
    time = bench::measure_seconds(step, repeat_count);
  }
  return bench::compute_median(times) / static_cast<double>(repeat_count);
}

void compare_with_model(lpf::Section& self) {
  if (self.nprocs() < 2) throw std::runtime_error("lpf-model needs at least two processes");
  std::vector<char> memory(2 * max_h, 1);
  const auto slot = self.share(memory);
  lpf_machine_t machine{};
  lpf_probe(self.context(), &machine);
  std::vector<double> errors;
  double drift = 1;
  for (std::size_t pattern = 0; pattern < pattern_names.size(); ++pattern) {
    for (std::size_t size = 8; size <= max_h; size *= 8) {
      if (self.pid() == 0) fmt::print("{:<11}{:>9} bytes:", pattern_names[pattern], size);
      for (std::size_t h = size; h <= max_h; h *= 8) {
        const std::vector<Message> messages = make_messages(pattern, self, h / size, size);
        const std::size_t repeat_count =
            std::clamp<std::size_t>((1 << 20) / (h + 64 * (h / size)), 1, 200);
        const double predicted = static_cast<double>(h) * machine.g(self.nprocs(), size, 0) +
                                 machine.l(self.nprocs(), size, 0);
        const auto run_superstep = [&] {
          touch_buffers(memory, messages.empty() ? 0 : h,
                        pattern == all_to_one && self.pid() != 0 ? 0 : h);
          for (const auto& [target, offset] : messages)
            self.put(slot, offset, target, slot, max_h + offset, size);
          self.sync();
        };
        const double ratio = time_superstep(self, repeat_count, run_superstep) / predicted;
        errors.push_back(std::max(ratio, 1 / ratio));
        if (self.pid() == 0) fmt::print("{:6.2f}", ratio);
      }
      if (self.pid() == 0) fmt::print("\n");
      const double empty =
          time_superstep(self, 200, [&] { self.sync(); }) / machine.l(self.nprocs(), 0, 0);
      drift = std::max({drift, empty, 1 / empty});
    }
  }
  if (self.pid() != 0) return;
  fmt::print("Each row has measured / predicted for h of 1, 8, 64, ... messages, up to 16 MiB.\n");
  fmt::print("An empty superstep was calibrated at {:.0f} ns.\n",
             1e9 * machine.l(self.nprocs(), 0, 0));
  // Virtual CPUs can migrate after the calibration, which invalidates the comparison.
  bench::print_result("worst factor between an empty superstep and its calibration", drift,
                      bench::at_most(1.6));
  std::ranges::sort(errors);
  bench::print_result("worst factor between the two", errors.back(), bench::at_most(2));
  const auto within_count = std::ranges::upper_bound(errors, 2.0) - errors.begin();
  bench::print_result(
      "percent of the cases within a factor of 2",
      100.0 * static_cast<double>(within_count) / static_cast<double>(errors.size()),
      bench::at_least(100));
  bench::print_result("median error, percent", 100 * (errors[errors.size() / 2] - 1),
                      bench::at_most(25));
}

}  // namespace

int main() try { lpf::run(compare_with_model); } catch (const std::exception&) {
  return 1;
}

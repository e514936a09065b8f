// Supersteps of irregular messages, through each interface that sends any.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <lpf/bsmp.h>
#include <lpf/bsplib.h>

#include <random>

#include "patterns.hpp"

namespace bench {
namespace {

/// Messages read the first buffer of the memory, and write the second.
constexpr std::size_t buffer_size = (80 << 20) + 2048;
constexpr std::size_t slot_count = 1000;
constexpr std::size_t max_message_count = 200'000;

struct Message {
  std::size_t src_offset, dst_offset, size;
  bool is_get = false;
  /// The target is (pid + distance) mod nprocs.
  lpf_pid_t distance = 1;
  /// Slot i starts at byte i of the memory.
  std::size_t slot = 0;
};
using Traffic = std::vector<Message>;

struct Pattern {
  const char* name;
  std::size_t count;
  Message (*message)(std::size_t i);
  bool is_skewed = false;
};

Message make_adjacent_message(std::size_t i, std::size_t size, bool is_get = false,
                              lpf_pid_t distance = 1) {
  return {i * size, i * size, size, is_get, distance};
}

/// The size is one of `powers`, plus or minus at most one byte.
Message make_boundary_message(std::size_t i, std::initializer_list<std::size_t> powers) {
  const std::size_t offset = i * (std::max(powers) + 1);
  return {offset, offset, powers.begin()[i * i / 7 % powers.size()] + i % 3 - 1};
}

using Index = std::size_t;
const std::array patterns{
    Pattern{"mixed, to 257 B", 1000,
            [](Index i) {
              return make_boundary_message(i, {2, 8, 16, 32, 64, 256});
            }},
    Pattern{"mixed, to 64 KiB", 30,
            [](Index i) {
              return make_boundary_message(i, {8192, 16384, 32768, 65536});
            }},
    Pattern{"strided, 8 B", 1000,
            [](Index i) {
              return Message{i * 1040, i * 2064, 8};
            }},
    Pattern{"skewed, 40 B", 2000, [](Index i) { return make_adjacent_message(i, 40); }, true},
    Pattern{"self, 24 B", 2000,
            [](Index i) { return make_adjacent_message(i, 24, i % 2 == 1, 0); }},
    Pattern{"self, 100 kB", 10,
            [](Index i) { return make_adjacent_message(i, 100'000, i % 2 == 1, 0); }},
    Pattern{"puts with gets, 12 B", 2000,
            [](Index i) { return make_adjacent_message(i, 12, i % 2 == 1); }},
    Pattern{"puts with gets, 90 kB", 20,
            [](Index i) { return make_adjacent_message(i, 90'000, i % 2 == 1); }},
    Pattern{"overlap, 100 B", 2000,
            [](Index i) {
              return Message{i * 100, i % 7, 100};
            }},
    Pattern{"overlap, 70 kB", 50,
            [](Index i) {
              return Message{0, i * 7919 % 5000, 70'000, i % 2 == 1};
            }},
    Pattern{"many slots, 8 B", 2000,
            [](Index i) { return Message{i * 8, i * 8, 8, false, 1, i * 37 % slot_count}; }},
    Pattern{"bulk puts, 64 B", 20'000, [](Index i) { return make_adjacent_message(i, 64); }},
    Pattern{"bulk gets, 64 B", 20'000, [](Index i) { return make_adjacent_message(i, 64, true); }},
    Pattern{"bulk puts, 1500 B", 2000, [](Index i) { return make_adjacent_message(i, 1500); }},
    Pattern{"bulk gets, 20 kB", 150,
            [](Index i) { return make_adjacent_message(i, 20'000, true); }},
    Pattern{"bulk puts, 130 kB", 50, [](Index i) { return make_adjacent_message(i, 130'000); }},
};

enum Interface { c, cpp, bsp, bsp_hp, bsp_send, bsmp, interface_count };
constexpr std::array interface_names{"C", "lpf.hpp", "bsp_put", "bsp_hpput", "bsp_send", "BSMP"};

class TrafficGenerator {
 public:
  explicit TrafficGenerator(lpf::Section& self)
      : self_(self), memory_(2 * buffer_size + slot_count, 1) {
    check_result(lpf_resize_message_queue(self.context(), 8 * max_message_count));
    for (std::size_t i = 0; i < slot_count; ++i)
      slots_.push_back(self.share(&memory_[i], 2 * buffer_size));
    check_result(lpf_bsmp_create(self.context(), self.pid(), self.nprocs(), buffer_size, 8,
                                 max_message_count, &bsmp_));
    check_result(bsplib_create(self.context(), self.pid(), self.nprocs(), 1, SIZE_MAX, &bsp_));
    for (std::size_t i = 0; i < slot_count; ++i)
      check_result(bsplib_push_reg(bsp_, &memory_[i], 2 * buffer_size));
    bsplib_set_tagsize(bsp_, 8);
    check_result(bsplib_sync(bsp_));
  }
  TrafficGenerator(const TrafficGenerator&) = delete;
  TrafficGenerator& operator=(const TrafficGenerator&) = delete;
  ~TrafficGenerator() {
    bsplib_destroy(bsp_);
    lpf_bsmp_destroy(&bsmp_);
  }

  template <Interface interface>
  double measure(const Traffic& traffic) {
    return time_step(self_, [&] {
      for (const Message& message : traffic) issue_message<interface>(message);
      end_superstep(interface);
    });
  }

 private:
  /// The message-passing interfaces send a message in place of a get.
  template <Interface interface>
  void issue_message(const Message& message) {
    const auto [src_offset, relative_offset, size, is_get, distance, index] = message;
    const std::size_t dst_offset = buffer_size + relative_offset;
    const lpf_pid_t unwrapped_pid = self_.pid() + distance;
    const lpf_pid_t peer =
        unwrapped_pid < self_.nprocs() ? unwrapped_pid : unwrapped_pid - self_.nprocs();
    const auto& slot = slots_[index];
    const lpf_memslot_t handle = slot.handle();
    char* base = &memory_[index];
    // All processes have the same messages, so this writes a source and reads what has arrived.
    for (std::size_t offset = 0; offset < size; offset += 64)
      base[src_offset + offset] = base[dst_offset + offset];
    if (interface == c) {
      check_result(is_get ? lpf_get(self_.context(), peer, handle, src_offset, handle, dst_offset,
                                    size, LPF_MSG_DEFAULT)
                          : lpf_put(self_.context(), handle, src_offset, peer, handle, dst_offset,
                                    size, LPF_MSG_DEFAULT));
    } else if (interface == cpp) {
      is_get ? self_.get(peer, slot, src_offset, slot, dst_offset, size)
             : self_.put(slot, src_offset, peer, slot, dst_offset, size);
    } else if (interface == bsp_send) {
      check_result(bsplib_send(bsp_, peer, base, base + src_offset, size));
    } else if (interface == bsmp) {
      check_result(lpf_send(bsmp_, peer, handle, 0, handle, src_offset, size));
    } else if (is_get) {
      check_result((interface == bsp ? bsplib_get : bsplib_hpget)(bsp_, peer, base, src_offset,
                                                                  base + dst_offset, size));
    } else {
      check_result((interface == bsp ? bsplib_put : bsplib_hpput)(bsp_, peer, base + src_offset,
                                                                  base, dst_offset, size));
    }
  }

  void end_superstep(Interface interface) {
    if (interface <= cpp) return self_.sync();
    if (interface == bsmp) return read_bsmp();
    check_result(bsplib_sync(bsp_));
    for (const void* pointer = nullptr; bsplib_hpmove(bsp_, &pointer, &pointer) != SIZE_MAX;) {
    }
  }

  void read_bsmp() {
    check_result(lpf_bsmp_sync(bsmp_, LPF_SYNC_DEFAULT));
    void* pointer = nullptr;
    for (std::size_t size = 0; size != LPF_INVALID_SIZE;)
      check_result(lpf_move(bsmp_, &pointer, &pointer, &size));
    check_result(lpf_bsmp_sync(bsmp_, LPF_SYNC_DEFAULT));
  }

  lpf::Section& self_;
  std::vector<char> memory_;
  std::vector<lpf::Shared<char>> slots_;
  lpf_bsmp_t bsmp_ = nullptr;
  bsplib_t bsp_ = nullptr;
};

Traffic make_traffic(std::size_t count, const std::function<Message(std::size_t)>& message) {
  Traffic traffic;
  for (std::size_t i = 0; i < count; ++i) traffic.push_back(message(i));
  return traffic;
}

}  // namespace

double time_traffic(lpf::Section& self) {
  constexpr std::array measure_functions{
      &TrafficGenerator::measure<c>,        &TrafficGenerator::measure<cpp>,
      &TrafficGenerator::measure<bsp>,      &TrafficGenerator::measure<bsp_hp>,
      &TrafficGenerator::measure<bsp_send>, &TrafficGenerator::measure<bsmp>};
  TrafficGenerator generator(self);
  double max_ratio = 0;
  std::string table =
      fmt::format("{:<28}{:>15}\n", "ns per message, growth", fmt::join(interface_names, ""));
  for (const auto& [name, base_count, message, is_skewed] : patterns) {
    const std::size_t count = is_skewed && self.pid() != 0 ? 0 : base_count;
    table += fmt::format("{:<22}{:>6}", name, base_count);
    for (const auto function : measure_functions) {
      const double seconds = (generator.*function)(make_traffic(count, message));
      const double growth = (generator.*function)(make_traffic(10 * count, message)) / seconds;
      table +=
          fmt::format("{:>9.1f}{:>5.0f}x", 1e9 * seconds / static_cast<double>(base_count), growth);
      max_ratio = std::max(max_ratio, growth);
    }
    table += '\n';
  }
  if (self.pid() == 0) fmt::print("{}\n", table);
  return max_ratio;
}

double time_thresholds(lpf::Section& self) {
  constexpr std::array sizes{8, 32, 36, 128, 3900, 8000, 16000, 19000, 32000, 65000};
  TrafficGenerator generator(self);
  double max_ratio = 0;
  std::string table = fmt::format("{:<18}{:>13}\n", "us, 1/8 longer", fmt::join(sizes, ""));
  for (const std::size_t count : {1, 30, 1000}) {
    for (const bool is_get : {false, true}) {
      table += fmt::format("{:>4} {:<13}", count, is_get ? "gets" : "puts");
      for (const std::size_t size : sizes) {
        const auto measure = [&](std::size_t message_size) {
          return generator.measure<c>(make_traffic(
              count, [&](Index i) { return make_adjacent_message(i, message_size, is_get); }));
        };
        const double base_seconds = measure(size);
        const double ratio = measure(size + size / 8) / base_seconds;
        table += fmt::format("{:>8.3g}{:>4.1f}x", 1e6 * base_seconds, ratio);
        max_ratio = std::max({max_ratio, ratio, 1 / ratio});
      }
      table += '\n';
    }
  }
  if (self.pid() == 0) fmt::print("{}\n", table);
  return max_ratio;
}

}  // namespace bench

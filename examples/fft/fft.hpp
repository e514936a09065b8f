// A Fourier transform as a BSP program: three transpositions, each of which costs 16(n/P)g + l.
// Their messages never change, so they are captured once, as plans.
#pragma once

#include <lpf/lpf.hpp>

#include "transform.hpp"

/// The constructor and run() are collective.
class Fft {
 public:
  Fft(const lpf::Section& self, std::size_t n, unsigned planner_flags)
      : slots_(allocate_arrays(self, n / self.nprocs())),
        transform_(n, self.pid(), self.nprocs(), planner_flags,
                   {slots_[0].data(), slots_[1].data(), slots_[2].data()}),
        data_plan_(capture_transpose(self, Transform::data)),
        row_plan_(capture_transpose(self, Transform::row)) {}

  /// This process's block.
  [[nodiscard]] std::span<Complex> data() const { return transform_[Transform::data]; }

  void run() {
    transform_.run([this](Transform::Array source) {
      (source == Transform::data ? data_plan_ : row_plan_).run();
    });
  }

 private:
  using Slots = std::array<lpf::Allocated<Complex>, 3>;

  [[nodiscard]] static Slots allocate_arrays(const lpf::Section& self, std::size_t size) {
    Slots slots{self.allocate<Complex>(size), self.allocate<Complex>(size),
                self.allocate<Complex>(size)};
    self.sync();
    return slots;
  }

  [[nodiscard]] lpf::Plan capture_transpose(const lpf::Section& self,
                                            Transform::Array source) const {
    return self.capture([&] {
      const lpf_pid_t s = self.pid();
      for (lpf_pid_t t = 0; t < self.nprocs(); ++t) {
        for (std::size_t i = 0; t != s && i < transform_.row_count; ++i) {
          self.put(slots_[source], transform_.get_chunk_offset(i, t), t, slots_[Transform::columns],
                   transform_.get_chunk_offset(i, s), transform_.chunk_size);
        }
      }
    });
  }

  Slots slots_;
  Transform transform_;
  lpf::Plan data_plan_, row_plan_;
};

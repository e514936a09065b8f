#pragma once

#include <cstdint>
#include <vector>

#include "support/types.hpp"

namespace lpf {

/// Copies to disjoint destinations, compiled for repeated execution: adjacent ones become runs, and
/// those of one size become a loop over strides or index lists that is specialised for that size.
class CopyList {
 public:
  /// Each end is an address, or an offset from the base that run_copies() is given.
  struct Copy {
    std::uintptr_t to;
    std::uintptr_t from;
    std::size_t size;
  };

  CopyList() = default;
  /// Sources in ascending order are read fastest. Empty copies are not allowed.
  explicit CopyList(std::vector<Copy> copies);

  [[nodiscard]] bool empty() const { return loops_.empty(); }
  [[nodiscard]] std::size_t get_loop_count() const { return loops_.size(); }

  void run_copies(std::byte* to_base = nullptr, const std::byte* from_base = nullptr) const {
    for (const Loop& loop : loops_) {
      loop.kernel(loop, loop.to.get_start(to_base), loop.from.get_start(from_base));
    }
  }

 private:
  /// The addresses of one end of a loop.
  struct Operand {
    std::uintptr_t start;
    std::size_t stride;
    /// Replaces the stride unless it is empty.
    std::vector<std::uint32_t> offsets;

    [[nodiscard]] std::byte* get_start(const std::byte* base) const {
      return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(base) + start);
    }
  };

  struct Loop;
  using Kernel = void (*)(const Loop&, std::byte* to, const std::byte* from);

  struct Loop {
    Kernel kernel;
    std::size_t count;
    std::size_t element_size;
    Operand to;
    Operand from;
  };

  /// A `fixed_size` of 0 stands for any.
  template <std::size_t fixed_size, bool has_to_offsets, bool has_from_offsets>
  static void run_loop(const Loop& loop, std::byte* to, const std::byte* from);
  template <std::size_t fixed_size>
  static Kernel select_kernel(const Loop& loop);
  static Operand make_operand(std::span<const Copy> copies, std::uintptr_t Copy::*end);
  void add_loop(std::span<const Copy> copies);

  std::vector<Loop> loops_;
};

}  // namespace lpf

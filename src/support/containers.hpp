#pragma once

#include <new>
#include <vector>

#include "support/raii.hpp"
#include "support/types.hpp"

namespace lpf {

/// Items whose default value is all zero bytes. A long array takes memory only for the pages that
/// are written, so that P processes with an item for every peer do not start with P * P of them.
template <typename Item>
class ZeroedArray {
 public:
  explicit ZeroedArray(std::size_t count) {
    if (count * sizeof(Item) <= max_heap_size) {
      heap_items_.resize(count);
      items_ = heap_items_.data();
      return;
    }
    pages_ = map_pages(count * sizeof(Item), MAP_PRIVATE | MAP_ANONYMOUS);
    if (!pages_) throw std::bad_alloc();
    items_ = reinterpret_cast<Item*>(pages_.get());
  }

  [[nodiscard]] Item& operator[](std::size_t index) { return items_[index]; }

 private:
  /// Up to a few pages, clearing them is quicker than a mapping of their own.
  static constexpr std::size_t max_heap_size = 16 * kibibyte;

  Item* items_;
  std::vector<Item> heap_items_;
  MappedMemory pages_;
};

}  // namespace lpf

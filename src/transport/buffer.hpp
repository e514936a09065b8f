#pragma once

#include <algorithm>
#include <memory>

#include "transport/shared_heap.hpp"

namespace lpf {

/// Owns memory that is aligned to a cache line. It lies in the SharedHeap if there is one with
/// space for it, and is private otherwise.
class Buffer {
 public:
  enum class Kind : std::uint8_t {
    uninitialized,  ///< Pages become resident as they are written.
    sparse,         ///< The same, but it may exceed the physical memory.
    committed,      ///< Whole pages, zeroed and resident, so that no access can fail.
  };

  Buffer() = default;
  /// `heap` may be null, and outlives the buffer. Throws std::bad_alloc.
  Buffer(SharedHeap* heap, std::size_t size, Kind kind = Kind::uninitialized);

  [[nodiscard]] std::byte* data() const { return bytes_.get(); }
  [[nodiscard]] std::size_t size() const { return bytes_ ? bytes_.get_deleter().size : 0; }
  [[nodiscard]] bool is_shared() const { return bytes_ && bytes_.get_deleter().heap != nullptr; }

 private:
  struct Deleter {
    void operator()(std::byte* start) const noexcept;
    [[nodiscard]] bool is_private_mapping() const;

    SharedHeap* heap;
    std::size_t size;
    Kind kind;
  };

  std::unique_ptr<std::byte, Deleter> bytes_;
};

/// A growable array of uninitialised bytes.
class ByteBuffer {
 public:
  explicit ByteBuffer(SharedHeap* heap = nullptr) : heap_(heap) {}

  [[nodiscard]] std::byte* data() const { return buffer_.data(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t capacity() const { return buffer_.size(); }
  void clear() { size_ = 0; }

  /// Returns the offset of the new bytes. Throws std::bad_alloc, having changed nothing.
  std::size_t extend(std::size_t extra_size) {
    if (extra_size > capacity() - size_) [[unlikely]]
      grow(extra_size);
    size_ += extra_size;
    return size_ - extra_size;
  }

  std::size_t append(Bytes bytes) {
    const std::size_t offset = extend(bytes.size());
    std::ranges::copy(bytes, data() + offset);
    return offset;
  }

 private:
  void grow(std::size_t extra_size);

  SharedHeap* heap_;
  Buffer buffer_;
  std::size_t size_ = 0;
};

}  // namespace lpf

#pragma once

#include <map>
#include <vector>

#include "gpu/runtime.hpp"

namespace lpf::gpu {

/// A thread's copy streams, one per device, created on first use.
class StreamPool {
 public:
  explicit StreamPool(Runtime& device_runtime) : runtime(device_runtime) {}

  CopyStream& operator[](int device) {
    std::unique_ptr<CopyStream>& stream = streams_[device];
    if (!stream) stream = runtime.create_stream(device);
    return *stream;
  }

  void wait_for_copies() {
    for (const auto& [device, stream] : streams_) {
      if (stream) stream->wait_for_copies();
    }
  }

  Runtime& runtime;

 private:
  std::map<int, std::unique_ptr<CopyStream>> streams_;
};

/// Collects copies, and executes them with one kernel per device. Where destinations overlap, the
/// result is that of whole copies in some order.
class CopyBatch {
 public:
  /// For addresses that a kernel on `device` can access: its own memory, and pinned memory.
  void add_copy(const Copy& copy, int device) { copies_.push_back({copy, device, device}); }
  void add_copy(const DeviceCopy& copy) { copies_.push_back(copy); }

  [[nodiscard]] bool empty() const { return copies_.empty(); }
  void clear() { copies_.clear(); }

  /// Empties the batch. The copies are complete after StreamPool::wait_for_copies().
  void start_copies(StreamPool& streams);

  void run_copies(StreamPool& streams) {
    start_copies(streams);
    streams.wait_for_copies();
  }

 private:
  void trim_overlaps();

  std::vector<DeviceCopy> copies_;
  std::vector<std::uint64_t> written_bitmap_;
  CopyLists lists_;
};

/// Copies with disjoint destinations that run many times. Their descriptors stay on the device.
class ResidentBatch {
 public:
  ResidentBatch() = default;
  ResidentBatch(StreamPool& streams, int device, std::span<const DeviceCopy> copies);

  /// `access` and `stream` are of that device.
  void enqueue_copies(CopyStream& access, void* stream) const {
    access.enqueue_copies(stream, lists_, reinterpret_cast<const Copy*>(kernel_list_.get()));
  }

 private:
  CopyLists lists_;
  std::shared_ptr<std::byte> kernel_list_;
};

/// Pinned host memory that is allocated in sequence and released all at once.
class PinnedArena {
 public:
  explicit PinnedArena(Runtime& runtime) : runtime_(runtime) {}

  /// The result is aligned like `device_address`, so that copies between the two are vectorised.
  [[nodiscard]] std::byte* allocate(int device, const std::byte* device_address, std::size_t size);

  void reset();

 private:
  Runtime& runtime_;
  std::vector<std::shared_ptr<std::byte>> blocks_;
  std::size_t total_size_ = 0;
  /// Of the last block.
  std::size_t block_size_ = 0;
  std::size_t used_size_ = 0;
};

}  // namespace lpf::gpu

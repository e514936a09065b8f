// Device memory for tests, on any vendor.
#pragma once

#include <lpf/gpu.h>

#include "gpu/vendor.hpp"
#include "harness.hpp"

#define EXPECT_GPU(name, ...) EXPECT_EQ(GPU(name)(__VA_ARGS__), GPU(Success))

namespace lpf::test {

/// A user stream.
class Stream {
 public:
  Stream() { EXPECT_GPU(StreamCreateWithFlags, &handle, GPU(StreamNonBlocking)); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() {
    synchronize();
    EXPECT_GPU(StreamDestroy, handle);
  }

  void copy(void* to, const void* from, std::size_t size) const {
    EXPECT_GPU(MemcpyAsync, to, from, size, GPU(MemcpyDefault), handle);
  }
  void synchronize() const { EXPECT_GPU(StreamSynchronize, handle); }

  GPU(Stream_t) handle{};
};

class DeviceMemory {
 public:
  explicit DeviceMemory(ByteView contents) : size(contents.size()) {
    EXPECT_GPU(Malloc, &start_, size);
    Stream().copy(start_, contents.data(), size);
  }
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory() { EXPECT_GPU(Free, start_); }

  [[nodiscard]] std::uint8_t* data() const { return static_cast<std::uint8_t*>(start_); }

  [[nodiscard]] Bytes copy_to_host() const {
    Bytes bytes(size);
    Stream().copy(bytes.data(), start_, size);
    return bytes;
  }

  const std::size_t size;

 private:
  void* start_ = nullptr;
};

/// Whether every process can map the device memory of every other.
inline bool has_direct_routes() {
  const std::string_view engine = std::getenv("LPF_TEST_ENGINE");
  return (engine == "pthread" || engine == "hybrid-ranks") && std::getenv("GPU_MOCK") == nullptr;
}

inline lpf_memslot_t register_device_memory(const TestProcess& self, const DeviceMemory& memory) {
  return self.register_global(memory.data(), memory.size);
}

/// `enqueue_copy(stream, to, from)` writes a message's source, and also its destination, which the
/// message must then overwrite.
template <typename EnqueueCopy>
void check_sync_waits_for_stream(const TestProcess& self, EnqueueCopy enqueue_copy) {
  for (const bool sets_stream : {false, true}) {
    for_each_operation_and_size([&](Operation operation, std::size_t size) {
      const Stream stream;
      expect_code(lpf_gpu_set_stream(self.ctx, sets_stream ? stream.handle : nullptr), LPF_SUCCESS);
      const DeviceMemory values(make_random_bytes(self.pid, 2 * size));
      const DeviceMemory buffer{Bytes(2 * size)};
      const lpf_memslot_t slot = self.register_global(buffer.data(), buffer.size);
      enqueue_copy(stream, buffer, values);
      self.transfer_to_next(operation, slot, {slot, size}, size);
      self.sync();
      stream.synchronize();
      EXPECT_BYTES(ByteView(buffer.copy_to_host()).last(size),
                   ByteView(make_random_bytes(self.get_previous_pid(), 2 * size)).first(size));
      self.deregister(slot);
      self.sync();
    });
  }
}

/// Enqueues runs of a plan that sends to both neighbours, each between `enqueue_copy(stream, to,
/// from, size)` of its sources and of its results. Only the end waits for the stream.
template <typename EnqueueCopy>
void check_enqueued_runs(const TestProcess& self, Operation operation, std::size_t size,
                         EnqueueCopy enqueue_copy) {
  constexpr std::size_t run_count = 4;
  const Stream stream;
  const DeviceMemory inputs(make_random_bytes(self.pid, run_count * size));
  const DeviceMemory outputs{Bytes(2 * run_count * size)};
  const DeviceMemory buffer{Bytes(3 * size)};
  const lpf_memslot_t slot = register_device_memory(self, buffer);
  const bool is_put = operation == Operation::put;
  const std::array sources{self.get_previous_pid(), self.get_next_pid()};
  self.sync();
  self.begin_capture();
  self.transfer(operation, sources[is_put ? 1 : 0], slot, {slot, size}, size);
  self.transfer(operation, sources[is_put ? 0 : 1], slot, {slot, 2 * size}, size);
  lpf_plan_t plan = self.end_capture();
  for (std::size_t run = 0; run < run_count; ++run) {
    enqueue_copy(stream, buffer.data(), inputs.data() + run * size, size);
    expect_code(lpf_plan_enqueue(self.ctx, plan, stream.handle), LPF_SUCCESS);
    enqueue_copy(stream, outputs.data() + 2 * run * size, buffer.data() + size, 2 * size);
  }
  stream.synchronize();
  const Bytes received = outputs.copy_to_host();
  for (std::size_t index = 0; index < 2 * run_count; ++index) {
    const Bytes sent = make_random_bytes(sources.at(index % 2), inputs.size);
    EXPECT_BYTES(ByteView(received).subspan(index * size, size),
                 ByteView(sent).subspan(index / 2 * size, size));
  }
  self.destroy_plan(plan);
  self.deregister(slot);
  self.sync();
}

}  // namespace lpf::test

// Runs tests/api on device memory. Each vector that a test registers gets a mirror on the device,
// which is registered instead. It is copied to the device before each sync, and back after.
//
// LPF_TEST_MEMORY selects the processes: "device" for all, or "mixed" for the even pids.
#include <cstdlib>
#include <map>
#include <utility>

#include "device_memory.hpp"

namespace lpf::test {
namespace {

/// Keyed by the vector's address.
using MirrorMap = std::map<const std::uint8_t*, DeviceMemory>;

/// Null when empty, since every operator delete reads it.
thread_local MirrorMap* mirrors = nullptr;

class DeviceMirror final : public MemoryBackend {
  void add_buffer(lpf_pid_t pid, ByteView buffer) override {
    const char* kind = std::getenv("LPF_TEST_MEMORY");
    if (buffer.empty() || kind == nullptr || (std::string_view(kind) == "mixed" && pid % 2 == 1))
      return;
    // try_emplace calls operator delete, which must not see the map during the insertion.
    auto* detached = mirrors != nullptr ? std::exchange(mirrors, nullptr) : new MirrorMap;
    detached->try_emplace(buffer.data(), buffer);
    mirrors = detached;
    // Else these tests would pass on host memory.
    if (translate_address(buffer.data(), buffer.size()) == buffer.data()) std::abort();
  }

  void* translate_address(const void* address, std::size_t size) override {
    const auto* first = static_cast<const std::uint8_t*>(address);
    if (mirrors != nullptr && mirrors->upper_bound(first) != mirrors->begin()) {
      const auto& [host, mirror] = *std::prev(mirrors->upper_bound(first));
      if (size <= mirror.size && first + size <= host + mirror.size)
        return mirror.data() + (first - host);
    }
    return const_cast<void*>(address);
  }

  void before_sync() override {
    if (mirrors == nullptr) return;
    const Stream stream;
    for (const auto& [host, mirror] : *mirrors) stream.copy(mirror.data(), host, mirror.size);
  }

  void after_sync() override {
    if (mirrors == nullptr) return;
    const Stream stream;
    for (const auto& [host, mirror] : *mirrors)
      stream.copy(const_cast<std::uint8_t*>(host), mirror.data(), mirror.size);
  }
};

[[gnu::constructor]] void install_device_mirror() {
  static DeviceMirror backend;
  memory_backend = &backend;
}

void remove_mirror(void* host) {
  auto* detached = std::exchange(mirrors, nullptr);
  detached->erase(static_cast<std::uint8_t*>(host));
  if (detached->empty()) {
    delete detached;
  } else {
    mirrors = detached;
  }
}

}  // namespace
}  // namespace lpf::test

// Freeing a vector frees its mirror.
void* operator new(std::size_t size) {
  void* memory = std::malloc(size);
  return memory != nullptr ? memory : throw std::bad_alloc();
}

void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(size);
}

void operator delete(void* memory) noexcept {
  if (lpf::test::mirrors != nullptr) lpf::test::remove_mirror(memory);
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }

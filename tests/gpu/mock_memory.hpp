#pragma once

#include <algorithm>
#include <vector>

#include "gpu/vendor.hpp"

namespace mock_gpu {

/// An allocation of the mock.
struct Memory {
  std::byte* start;
  std::size_t size;
  std::byte* contents;
  int file;
  int device;
  std::uint64_t identity;
  bool is_ipc_mapping;

  /// The NIC accesses a copy, so its writes become visible only after a flush. Empty until the
  /// memory is registered.
  struct alignas(4096) Page {
    std::byte bytes[4096];
  };
  std::vector<Page> nic_pages;
  std::vector<std::byte> nic_snapshot;

  [[nodiscard]] std::byte* get_nic_bytes() {
    return reinterpret_cast<std::byte*>(nic_pages.data());
  }

  void copy_to_nic() {
    if (nic_pages.empty()) return;
    std::copy_n(contents, size, get_nic_bytes());
    nic_snapshot.assign(contents, contents + size);
  }

  void flush_from_nic() {
    for (std::size_t offset = 0; offset < nic_snapshot.size(); ++offset) {
      if (get_nic_bytes()[offset] != nic_snapshot[offset])
        contents[offset] = nic_snapshot[offset] = get_nic_bytes()[offset];
    }
  }
};

/// Null for host memory.
[[nodiscard]] Memory* find_allocation(const void* address);

[[nodiscard]] bool has_feature(const char* feature);

}  // namespace mock_gpu

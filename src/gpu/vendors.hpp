#pragma once

#include <array>
#include <string_view>

#include "gpu/runtime.hpp"

// Detects and loads a GPU runtime.

namespace lpf::gpu {

struct Vendor {
  std::string_view name;  ///< Its plug-in is lib/lpf/gpu-NAME.so.
  /// A program that has device memory has loaded a library whose name contains this.
  std::string_view library;
  const char* device_node;
  /// Exists once the kernel driver is loaded; `device_node` may be created later.
  const char* driver_path;
  std::string_view toolkit;
};

inline constexpr std::array vendors{
    Vendor{"hip", "/libamdhip64.so", "/dev/kfd", "/sys/class/kfd", "hipcc and libamdhip64-dev"},
    Vendor{"cuda", "/libcuda.so", "/dev/nvidiactl", "/proc/driver/nvidia", "the CUDA toolkit"}};

/// Throws, with the cause and a hint, unless the vendor has a device on this host.
/// `plugin_directory` is relative to the calling shared object or program.
[[nodiscard]] Runtime& open_runtime(const Vendor& vendor, const char* plugin_directory = "lpf");

/// Throws if two versions of the vendor's library are loaded. The one of LPF's plug-in would report
/// the program's device memory as host memory.
void require_single_runtime(const Vendor& vendor);

/// Why this user cannot open a device node, and a hint; empty if the node is accessible.
[[nodiscard]] std::string format_device_node_error(const char* path);

/// Loads a plug-in only if the program has loaded its vendor's library. Throws for memory that the
/// CPU cannot read if that plug-in cannot be loaded.
[[nodiscard]] PointerAttributes query_pointer(const void* address);

/// The runtime that the program uses, or else the first that has a device. Throws if there is none.
[[nodiscard]] Runtime& get_default_runtime();

}  // namespace lpf::gpu

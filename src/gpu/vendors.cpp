#include "gpu/vendors.hpp"

#include <dlfcn.h>
#include <grp.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "support/annotations.hpp"
#include "support/error.hpp"
#include "support/loaded_objects.hpp"
#include "support/plugin_loader.hpp"

namespace lpf::gpu {
namespace {

using EntryPoint = decltype(lpf_gpu_runtime);

Runtime& load_runtime(const Vendor& vendor, const char* plugin_directory) {
  const auto path = get_plugin_path(plugin_directory, fmt::format("gpu-{}.so", vendor.name));
  if (access(path.c_str(), F_OK) != 0) {
    raise_error("LPF was built without {}; install {}, and build it again", vendor.name,
                vendor.toolkit);
  }
  EntryPoint& entry_point = load_function<EntryPoint>(path, "lpf_gpu_runtime");
  require_single_runtime(vendor);
  return *entry_point();
}

/// The runtimes whose libraries the program has loaded.
struct RuntimeDetection {
  std::mutex mutex;
  /// Of the loader, at the last detection.
  std::atomic<std::uint64_t> change_count = 0;
  std::array<std::atomic<Runtime*>, vendors.size()> candidates{};
  /// MPI may have loaded both vendors' libraries, so this is the first to recognise a pointer.
  std::atomic<Runtime*> selected = nullptr;
  std::atomic<bool> has_load_failed = false;
  std::string load_error;
};

bool has_driver(const Vendor& vendor) {
  constexpr const char* wsl_device_node = "/dev/dxg";
  return std::ranges::any_of(std::array{vendor.device_node, vendor.driver_path, wsl_device_node},
                             [](const char* path) { return access(path, F_OK) == 0; });
}

RuntimeDetection& detect_runtimes() {
  static const NeverDestroyed instance(new RuntimeDetection);
  RuntimeDetection& detection = instance.get();
  if (detection.selected != nullptr) return detection;
  // The threads of a section would contend for the loader's lock.
  static const bool has_gpu = std::ranges::any_of(vendors, has_driver);
  const std::uint64_t change_count = has_gpu ? get_loader_change_count() : 1;
  if (change_count == detection.change_count) return detection;

  const std::lock_guard lock(detection.mutex);
  // Not the plug-ins' name: their symbols are global, even if their vendor has no device here.
  if (void* entry_point = dlsym(RTLD_DEFAULT, "lpf_program_gpu_runtime"))
    detection.selected = reinterpret_cast<EntryPoint*>(entry_point)();
  for (std::size_t i = 0; i < vendors.size() && detection.selected == nullptr; ++i) {
    // MPI may have loaded the library of a vendor that has no device on this host.
    if (find_loaded_names(vendors[i].library).empty() || !has_driver(vendors[i])) continue;
    try {
      detection.candidates[i] = &load_runtime(vendors[i], "lpf");
    } catch (const std::runtime_error& error) {
      detection.load_error = error.what();
      detection.has_load_failed = true;
    }
  }
  detection.change_count = change_count;
  return detection;
}

bool is_host_readable(const void* address) {
  char byte = 0;
  const iovec destination{&byte, 1};
  const iovec source{const_cast<void*>(address), 1};
  return process_vm_readv(getpid(), &destination, 1, &source, 1, 0) == 1 || errno != EFAULT;
}

}  // namespace

void require_single_runtime(const Vendor& vendor) {
  const std::vector<std::string> paths = find_loaded_names(vendor.library);
  if (paths.size() < 2) return;
  raise_error(
      "the program uses {}, but LPF was built for {}; build LPF with the program's {} version",
      paths.front(), paths.back(), vendor.name);
}

std::string format_device_node_error(const char* path) {
  struct stat status {};
  if (stat(path, &status) != 0) {
    return fmt::format(
        "there is no {}; load the GPU's kernel driver, or give the container that device", path);
  }
  if (access(path, R_OK | W_OK) == 0) return {};
  const group* owner = getgrgid(status.st_gid);
  return fmt::format("this user may not open {}; join the group {}, and log in again", path,
                     owner != nullptr ? owner->gr_name : std::to_string(status.st_gid));
}

Runtime& open_runtime(const Vendor& vendor, const char* plugin_directory) {
  std::string version;
  try {
    Runtime& runtime = load_runtime(vendor, plugin_directory);
    version = fmt::format(" ({})", runtime.format_version());
    if (runtime.list_devices().empty()) raise_error("the runtime finds no device");
    return runtime;
  } catch (const std::runtime_error& error) {
    std::string hint = format_device_node_error(vendor.device_node);
    if (hint.empty()) hint = "check that the driver and the loaded library are new enough";
    raise_error("{}{}; {}", error.what(), version, hint);
  }
}

PointerAttributes query_pointer(const void* address) {
  RuntimeDetection& detection = detect_runtimes();
  if (Runtime* runtime = detection.selected) return runtime->query_pointer(address);
  for (Runtime* runtime : detection.candidates) {
    if (runtime == nullptr) continue;
    const PointerAttributes attributes = runtime->query_pointer(address);
    if (attributes.device == no_device) continue;
    detection.selected = runtime;
    return attributes;
  }
  if (detection.has_load_failed && !is_host_readable(address)) {
    const std::lock_guard lock(detection.mutex);
    raise_error("{} seems to be device memory, but {}", address, detection.load_error);
  }
  return {};
}

Runtime& get_default_runtime() {
  const RuntimeDetection& detection = detect_runtimes();
  std::vector<Runtime*> candidates{detection.selected.load()};
  candidates.insert(candidates.end(), detection.candidates.begin(), detection.candidates.end());
  for (Runtime* runtime : candidates) {
    try {
      if (runtime != nullptr && !runtime->list_devices().empty()) return *runtime;
    } catch (const std::runtime_error&) {
      // The loop below reports the cause.
    }
  }
  std::string reasons;
  for (const Vendor& vendor : vendors) {
    try {
      return open_runtime(vendor);
    } catch (const std::runtime_error& error) {
      reasons += fmt::format(". {}: {}", vendor.name, error.what());
    }
  }
  raise_error("there is no usable GPU{}", reasons);
}

}  // namespace lpf::gpu

#pragma once

#include <cstddef>
#include <filesystem>
#include <new>
#include <optional>

namespace lpf {

[[nodiscard]] std::size_t round_up_to_page(std::size_t size);

/// The tightest CPU quota on this process's cgroups (v1 or v2) and their ancestors, read from the
/// proc and sys directories below `root`.
[[nodiscard]] std::optional<double> read_cpu_quota(const std::filesystem::path& root);

/// How many of a host's `ram` and `swap` bytes this process's cgroups allow, read from the proc and
/// sys directories below `root`.
[[nodiscard]] std::size_t read_memory_limit(const std::filesystem::path& root, std::size_t ram,
                                            std::size_t swap);

/// The same for this host, as of the first call.
[[nodiscard]] std::size_t get_memory_limit();

/// How many more bytes of RAM the host and this process's cgroups can provide now, if they drop
/// their file caches. Read from the proc and sys directories below `root`.
[[nodiscard]] std::size_t get_available_memory(const std::filesystem::path& root = "/");

/// Whether the kernel grants pages without a reservation, so that a first access raises no SIGBUS.
[[nodiscard]] bool is_overcommit_allowed();

/// Throws std::bad_alloc if this process could never hold `count` items of `size` bytes. The
/// kernel alone would grant the address space, and kill the program when it came to use it.
inline void require_memory(std::size_t count, std::size_t size) {
  if (count > get_memory_limit() / size) throw std::bad_alloc();
}

}  // namespace lpf

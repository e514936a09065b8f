#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "core/context.hpp"
#include "runtime/machine.hpp"
#include "support/api_guard.hpp"

namespace lpf {

class DebugValidator;

/// A Context, and what it needs to start further sections.
class Section final : public Context {
 public:
  Section(Machine& machine, Transport& transport, ProcessPool& pool, std::uint8_t context_id = 0);
  ~Section();

  /// Whether `handle`, which may be any value, points to a section.
  [[nodiscard]] static bool is_live(const void* handle) {
    // One that was live stays so while no section of its shard is destroyed.
    const std::uint64_t count = get_shard(handle).destruction_count.load(std::memory_order_relaxed);
    return last_found_ == std::pair(handle, count + 1) || find_handle(handle);
  }

  /// These return false in the failure state.
  bool exec(Pid max_nprocs, const SpmdTask& task);
  bool rehook(const SpmdTask& task);

  [[nodiscard]] lpf_machine_t probe() { return machine_.get_parameters(pool_.get_size()); }

  /// Null until the debug layer first sees this section.
  DebugValidator* validator = nullptr;

 private:
  /// The live sections are sharded by address, so that threads rarely share a lock or a cache line.
  struct alignas(2 * cache_line) RegistryShard {
    std::mutex mutex;
    Section* first = nullptr;
    std::atomic<std::uint64_t> destruction_count = 0;
  };
  static constexpr unsigned shard_bits = 8;

  /// Fibonacci hashing, since the stacks of threads differ only in their high address bits.
  static RegistryShard& get_shard(const void* handle) {
    const std::uint64_t address = reinterpret_cast<std::uintptr_t>(handle);
    return registry_[address * 0x9e3779b97f4a7c15 >> (64 - shard_bits)];
  }
  static bool find_handle(const void* handle);

  static std::array<RegistryShard, 1 << shard_bits> registry_;
  /// A handle, and its shard's destruction count plus one.
  [[gnu::tls_model(
      "initial-exec")]] static inline thread_local constinit std::pair<const void*, std::uint64_t>
      last_found_{};

  Machine& machine_;
  ProcessPool& pool_;
  Section* next_in_shard_ = nullptr;
};

/// LPF_NONE is 0 and this is LPF_ROOT, so that one comparison finds any other section.
inline constexpr std::uintptr_t root_handle = 1;

/// Null for LPF_NONE and LPF_ROOT.
[[nodiscard]] inline Section* find_section(lpf_t ctx) {
  if (reinterpret_cast<std::uintptr_t>(ctx) <= root_handle) [[unlikely]]
    return nullptr;
  return static_cast<Section*>(static_cast<Context*>(ctx));
}

[[nodiscard]] Section& get_root_section();

[[nodiscard]] inline Section& get_section(lpf_t ctx) {
  if (Section* section = find_section(ctx)) return *section;
  if (ctx == nullptr) raise_error("the context is LPF_NONE");
  return get_root_section();
}

/// A call of the C API. `body(Section&)` is as for translate_exceptions.
template <typename Body>
[[gnu::always_inline]] inline lpf_err_t call_section(const char* call, lpf_t ctx, Body&& body) {
  return translate_exceptions(call, [&] {
    Section& section = get_section(ctx);
    const Context::CallScope scope(section);
    return body(section);
  });
}

/// The same, but an exception of `change(Context&)` leads to the failure state.
template <typename Change>
lpf_err_t change_section(const char* call, lpf_t ctx, Change&& change) {
  return call_section(call, ctx, [&](Context& context) {
    return context.run_or_fail(call, [&] { change(context); });
  });
}

inline void set_call_site(lpf_t ctx, const void* return_address) {
  if (Section* section = find_section(ctx)) section->set_call_site(return_address);
}

}  // namespace lpf

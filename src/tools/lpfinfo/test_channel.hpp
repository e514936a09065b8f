#pragma once

#include <lpf/core.h>

#include <memory>
#include <optional>

#include "tools/lpfinfo/findings.hpp"

namespace lpf::tools {

/// Throws the calling thread's last error unless `result` is LPF_SUCCESS.
void check_result(lpf_err_t result);

/// The communication of the self-test. Every call is collective. A `partner` has the caller as its
/// own, and a process without one is idle.
class TestChannel {
 public:
  TestChannel(lpf_t context, Pid pid, Pid nprocs);

  /// By pid; valid on process 0. `size` is the same everywhere, and longer blobs are cut.
  [[nodiscard]] std::vector<std::string> gather_blobs(std::string blob, size_t size);

  /// Process 0 gives short blobs for some pids. Each process gets its own, followed by zeros.
  [[nodiscard]] std::string scatter_blobs(const std::map<Pid, std::string>& blobs);

  /// Puts and gets messages of each protocol, and returns whether the received bytes are right.
  [[nodiscard]] bool verify_data(std::optional<Pid> partner);

  /// With both directions in use at once. The bandwidth is that of one direction.
  [[nodiscard]] LinkSpeed measure_speed(std::optional<Pid> partner);

 private:
  void sync();
  void put_source(Pid partner, size_t offset, size_t size);
  [[nodiscard]] double measure_latency(std::optional<Pid> partner);

  lpf_t context_;
  Pid pid_;
  Pid nprocs_;
  unsigned round_index_ = 0;
  /// Uninitialised, so that only the processes that measure use all of its pages.
  std::unique_ptr<unsigned char[]> buffer_;
  lpf_memslot_t slot_ = 0;
};

}  // namespace lpf::tools

#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "MPI/mpi_bootstrap_api.hpp"
#include "engines/registry.hpp"
#include "runtime/machine.hpp"
#include "transport/engine.hpp"

namespace lpf {

/// Loads bootstrap-mpi.so for a job on `engine`, and lets abort_job() use it.
[[nodiscard]] const MpiPlugin& load_mpi_plugin(const EngineInfo& engine);

/// The ranks of a bootstrap, connected by an engine. If it is still open when the program calls
/// MPI_Finalize, that closes it.
class ProcessGroup {
 public:
  /// Collective. This rank runs `thread_count` processes. `extra_signature` must match on all
  /// ranks.
  ProcessGroup(const EngineInfo& engine, Pid thread_count,
               const std::function<std::unique_ptr<Bootstrap>()>& create_bootstrap,
               const std::string& extra_signature = {});
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;

  /// Whoever uses a transport holds a ProgressScope on it, outside that of the transport.
  [[nodiscard]] Bootstrap& get_bootstrap() const { return *bootstrap_; }
  [[nodiscard]] const JobLayout& get_layout() const { return context_->layout; }

  /// Throws once the group is closed.
  [[nodiscard]] std::unique_ptr<Transport>& get_transport(Pid thread_index);

  /// Collective over all processes, since it calibrates.
  [[nodiscard]] std::unique_ptr<Machine> create_machine(Pid thread_index);

  [[nodiscard]] bool is_open() const { return !transports_.empty(); }

  /// Collective. After `before_close`, no other thread may use a transport.
  void close();

  std::function<void()> before_close;

 private:
  std::string_view engine_name_;
  Settings settings_;
  std::unique_ptr<Bootstrap> bootstrap_;
  std::optional<JobLayout> layout_;
  std::optional<EngineContext> context_;
  Transports transports_;
};

}  // namespace lpf

#include "runtime/process_group.hpp"

#include <utility>

#include "support/error.hpp"
#include "support/plugin_loader.hpp"
#include "support/process_state.hpp"

namespace lpf {
namespace {

void run_barrier_with_progress(Bootstrap& bootstrap,
                               std::span<const std::unique_ptr<Transport>> transports) {
  if (transports.empty()) return bootstrap.barrier();
  const ProgressScope scope(*transports.front());
  run_barrier_with_progress(bootstrap, transports.subspan(1));
}

}  // namespace

const MpiPlugin& load_mpi_plugin(const EngineInfo& engine) {
  if (!engine.is_built)
    raise_error("the engine {} was not built: {}", engine.name, engine.install_hint);
  const MpiPlugin& plugin = *load_function<decltype(lpf_get_mpi_plugin)>(
      get_plugin_path("lpf", "bootstrap-mpi.so"), "lpf_get_mpi_plugin")();
  // Under lpfrun a failed process ends the job anyway, and unlike MPI_Abort loses no output.
  if (get_settings().job_engine.empty()) set_abort_handler(plugin.abort);
  return plugin;
}

ProcessGroup::ProcessGroup(const EngineInfo& engine, Pid thread_count,
                           const std::function<std::unique_ptr<Bootstrap>()>& create_bootstrap,
                           const std::string& extra_signature)
    : engine_name_(engine.name), settings_(get_settings()) {
  settings_.max_procs = thread_count;
  settings_.engine = engine.name;
  // Before MPI_Init starts threads, which make registering for membarrier take milliseconds.
  decltype(lpf_create_transports)* create_transports = nullptr;
  std::exception_ptr load_error;
  try {
    create_transports = &load_function<decltype(lpf_create_transports)>(
        get_plugin_path("lpf", fmt::format("engine-{}.so", engine.plugin)),
        "lpf_create_transports");
  } catch (const std::exception&) {
    // Other hosts may have the libraries that this one lacks, and would wait for it.
    load_error = std::current_exception();
  }
  bootstrap_ = create_bootstrap();
  try {
    const ProgressScope scope(*bootstrap_);
    check_signatures_match(*bootstrap_, fmt::format("engine {}, {}{}", engine.name,
                                                    settings_.get_signature(), extra_signature));
    run_collectively(*bootstrap_, [&] {
      if (load_error) std::rethrow_exception(load_error);
    });
    layout_.emplace(*bootstrap_, thread_count);
    create_transports(context_.emplace(EngineContext{*bootstrap_, *layout_, settings_}),
                      transports_);
  } catch (const CollectiveError& error) {
    // Independently started processes share no standard error, so each reports.
    if (bootstrap_->survives_peer_failure()) throw;
    const std::string reason = fmt::format("cannot start on {}: {}", engine.name, error.what());
    if (bootstrap_->rank == 0) log_error("{}", reason);
    // A process that exits may end the job before the line is printed.
    bootstrap_->barrier();
    transports_.clear();
    bootstrap_->close();
    throw AlreadyReportedError(reason);
  }
  bootstrap_->set_shutdown_handler([this] { close(); });
}

std::unique_ptr<Transport>& ProcessGroup::get_transport(Pid thread_index) {
  if (!is_open()) raise_error("MPI has been finalised");
  return transports_[thread_index];
}

std::unique_ptr<Machine> ProcessGroup::create_machine(Pid thread_index) {
  const ProgressScope scope(*bootstrap_);
  return std::make_unique<Machine>(get_settings(), *get_transport(thread_index), engine_name_);
}

void ProcessGroup::close() try {
  if (!is_open()) return;
  if (before_close) before_close();
  const Transports transports = std::exchange(transports_, {});
  {
    const ProgressScope scope(*bootstrap_);
    // A transport's last writes may be in flight until their target is here too.
    run_barrier_with_progress(*bootstrap_, transports);
    // No transport is destroyed while a peer still polls its own.
    bootstrap_->barrier();
  }
  for (const auto& transport : transports) transport->close();
  bootstrap_->close();
} catch (const PeerFailureError&) {
  // The others no longer wait for this rank either.
  if (!bootstrap_->survives_peer_failure()) throw;
}

}  // namespace lpf

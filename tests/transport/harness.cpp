#include "harness.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "MPI/mpi_bootstrap_api.hpp"
#include "engines/pthread/thread_transport.hpp"
#include "support/plugin_loader.hpp"
#include "transport/engine.hpp"

namespace lpf::test {
namespace {

/// Null on the pthread engine.
Bootstrap* job_bootstrap = nullptr;
Transports job_transports;

int run_tests_on_threads(Pid thread_count) {
  MailboxRegion region(thread_count);
  for (Pid pid = 0; pid < thread_count; ++pid)
    job_transports.push_back(std::make_unique<ThreadTransport>(region, pid));
  const int status = RUN_ALL_TESTS();
  job_transports.clear();
  return status;
}

int run_tests_on_ranks(const Settings& settings, Pid thread_count) {
  const std::string directory = LPF_PLUGIN_DIRECTORY;
  auto& create_transports = load_function<decltype(lpf_create_transports)>(
      directory + "/engine-" + settings.engine + ".so", "lpf_create_transports");
  const MpiPlugin& mpi = *load_function<decltype(lpf_get_mpi_plugin)>(
      directory + "/bootstrap-mpi.so", "lpf_get_mpi_plugin")();
  const auto bootstrap = mpi.create_world_bootstrap(settings, thread_count > 1);
  job_bootstrap = bootstrap.get();
  const JobLayout layout(*bootstrap, thread_count);
  const EngineContext context{*bootstrap, layout, settings};
  create_transports(context, job_transports);
  const int status = RUN_ALL_TESTS();
  {
    const ProgressScope scope(*job_transports.front());
    bootstrap->barrier();
  }
  bootstrap->barrier();
  for (const auto& transport : job_transports) transport->close();
  job_transports.clear();
  bootstrap->close();
  mpi.finalize();
  return status;
}

}  // namespace

void run_on_transports(const std::function<void(Transport&)>& body) {
  const auto run_process = [&](Transport& transport) {
    std::optional<ProgressScope> bootstrap_scope;
    if (job_bootstrap != nullptr) bootstrap_scope.emplace(*job_bootstrap);
    const ProgressScope scope(transport);
    body(transport);
    run_barrier(transport);
  };
  std::vector<std::jthread> threads;
  for (std::size_t index = 1; index < job_transports.size(); ++index)
    threads.emplace_back(run_process, std::ref(*job_transports[index]));
  run_process(*job_transports.front());
}

void wait_until(Transport& transport, Pid awaited_peer, const std::function<bool()>& is_ready) {
  Backoff().wait_until(
      transport.get_wait_policy(awaited_peer).spin_count, WaitHint::unbounded, is_ready,
      [&](const Backoff::SleepLimits& limits) { transport.wait_for_event(awaited_peer, limits); });
}

void wait_for_completion(Transport& transport, const Completion& completion) {
  wait_until(transport, no_peer, [&] { return transport.progress(), completion.is_done(); });
}

Fragment receive_fragment(Transport& transport, Pid peer) {
  Fragment fragment{};
  wait_until(transport, peer,
             [&] { return transport.poll(peer, fragment) == PollResult::received; });
  return fragment;
}

void run_barrier(Transport& transport) {
  constexpr PacketHeader barrier_header{.immediate = 0, .opcode = 31, .context_id = 0};
  Completion completion;
  for (Pid peer = 0; peer < transport.nprocs; ++peer) {
    if (peer != transport.pid) transport.send_packet(peer, barrier_header, nullptr, completion);
  }
  for (Pid peer = 0; peer < transport.nprocs; ++peer) {
    if (peer == transport.pid) continue;
    EXPECT_EQ(receive_fragment(transport, peer).header, barrier_header);
  }
  wait_for_completion(transport, completion);
}

}  // namespace lpf::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const lpf::Settings settings = lpf::read_settings();
  const lpf::Pid thread_count = std::max(settings.max_procs, 1U);
  return settings.job_engine.empty() ? lpf::test::run_tests_on_threads(thread_count)
                                     : lpf::test::run_tests_on_ranks(settings, thread_count);
}

#include "runtime/worker.hpp"

#include <utility>
#include <vector>

#include "runtime/function_pointers.hpp"
#include "support/annotations.hpp"
#include "support/process_state.hpp"
#include "support/raii.hpp"
#include "transport/subgroup_transport.hpp"

namespace lpf {
namespace {

/// Polls of the bootstrap before a wait yields.
constexpr unsigned spin_count = 64;

void throw_input(lpf_t /*ctx*/, lpf_pid_t /*pid*/, lpf_pid_t /*nprocs*/, lpf_args_t args) {
  throw std::runtime_error(static_cast<const char*>(args.input));
}

}  // namespace

Worker::Worker(ProcessGroup& group, Pid thread_index)
    : pid(group.get_transport(thread_index)->pid),
      group_(group),
      thread_index_(thread_index),
      all_pids_{0, 1, group.get_layout().get_process_count()},
      outermost_pool_(*this, pid == 0 ? all_pids_ : PidRange{pid, 1, 1}) {}

template <typename Ready>
void Worker::wait_until(WaitHint hint, Ready&& ready) {
  const ProgressScope bootstrap_scope(group_.get_bootstrap());
  const ProgressScope transport_scope(*group_.get_transport(thread_index_));
  backoff_.wait_until(group_.get_layout().is_oversubscribed ? 0 : spin_count, hint, ready);
}

void Worker::run_worker_loop(const ProcessPool::SectionBody& body) {
  while (!is_stopped_) {
    const std::string message = receive_command();
    const auto command = from_bytes<LaunchCommand>(message);
    is_stopped_ = command.nprocs == 0;
    if (!is_stopped_)
      execute_command(command, std::string_view(message).substr(sizeof command), body);
  }
}

void Worker::stop_workers() {
  if (pid == 0 && !std::exchange(is_stopped_, true))
    send_command({all_pids_, 0}, all_pids_.size, {});
}

void Worker::send_command(const LaunchCommand& command, Pid count,
                          const std::string& packed_functions) {
  static_cast<void>(group_.get_transport(thread_index_));  // Throws if MPI has been finalised.
  const std::string message = to_bytes(command) + packed_functions;
  Bootstrap& bootstrap = group_.get_bootstrap();
  const JobLayout& layout = group_.get_layout();
  // A command starts a section on other threads of this rank too.
  annotate_release(&group_);
  for (Pid index = 1; index < count; ++index) {
    const Pid peer = command.pids[index];
    bootstrap.send(layout.get_rank(peer),
                   {BootstrapTag::launch_command, layout.get_thread_index(peer)}, message);
  }
  wait_until(WaitHint::short_wait, [&] { return !bootstrap.progress(); });
}

std::string Worker::receive_command() {
  std::optional<std::string> message;
  wait_until(WaitHint::unbounded, [&] {
    message = group_.get_bootstrap().try_receive({BootstrapTag::launch_command, thread_index_});
    return message.has_value();
  });
  annotate_acquire(&group_);
  return std::move(*message);
}

void Worker::execute_command(const LaunchCommand& command, std::string_view packed_functions,
                             const ProcessPool::SectionBody& body) {
  std::vector<lpf_func_t> functions;
  try {
    functions = unpack_functions(packed_functions, command.pids.first);
  } catch (const std::runtime_error& error) {
    // Without its functions a process still takes part, and so fails the section for all.
    run_section(command, {throw_input, {error.what(), 0, nullptr, 0, nullptr, 0}}, body);
    return;
  }
  const SpmdTask task{reinterpret_cast<lpf_spmd_t>(functions.front()),
                      {nullptr, 0, nullptr, 0, functions.data() + 1, functions.size() - 1}};
  run_section(command, task.get_worker_task(), body);
}

bool Worker::run_section(const LaunchCommand& command, const SpmdTask& task,
                         const ProcessPool::SectionBody& body) {
  const Pid section_pid = (pid - command.pids.first) / command.pids.stride;
  Transport& transport = *group_.get_transport(thread_index_);
  SubgroupTransport subgroup(transport, command.pids, section_pid, command.nprocs);
  WorkerPool pool(*this, command.pids.get_subrange(section_pid, command.nprocs));
  const ScopedValue<ProcessPool*> innermost(free_pool_, &pool);
  const ProgressScope scope(group_.get_bootstrap());
  try {
    return body(command.nprocs == all_pids_.size ? transport : subgroup, pool, task);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (...) {
    // This is pthread_exit. No thread would be left to receive this process's next command.
    abort_job(EXIT_FAILURE);
  }
}

bool Worker::WorkerPool::run_section(Pid nprocs, const SpmdTask& task, const SectionBody& body) {
  const LaunchCommand command{pids_, nprocs};
  if (nprocs > 1) worker_.send_command(command, nprocs, pack_functions(task));
  return worker_.run_section(command, task, body);
}

}  // namespace lpf

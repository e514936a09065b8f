#include "runtime/job.hpp"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "engines/pthread/thread_launcher.hpp"
#include "runtime/exit_guard.hpp"
#include "runtime/function_pointers.hpp"
#include "support/affinity.hpp"
#include "support/process_state.hpp"
#include "support/sockets.hpp"

namespace lpf {
namespace {

/// The process of the job that the calling thread is: in its worker loop, or in an lpf_exec on
/// LPF_ROOT.
thread_local constinit Worker* current_worker = nullptr;

std::unique_ptr<ProcessGroup> create_world_group(const MpiPlugin& mpi, const EngineInfo& engine) {
  const Pid thread_count = engine.has_threads ? std::max(get_settings().max_procs, 1U) : 1;
  try {
    return std::make_unique<ProcessGroup>(
        engine, thread_count,
        [&] {
          return mpi.create_world_bootstrap(get_settings(),
                                            thread_count > 1 || engine.has_async_messages);
        },
        fmt::format(", executable {:x}", get_executable_fingerprint()));
  } catch (const AlreadyReportedError&) {
    mpi.finalize();
    throw;
  }
}

/// Collective. Under OMP_PROC_BIND, libgomp pins all ranks with equal masks to the same CPU. Ranks
/// that outnumber the CPUs they are pinned to get back those that they were started with.
void unpin_colliding_ranks(Bootstrap& bootstrap) {
  const std::vector<unsigned> cpus = get_affinity();
  const std::size_t placement = std::hash<std::string>{}(get_host_name() + vector_to_bytes(cpus));
  if (std::ranges::count(allgather_values(bootstrap, placement), placement) > std::ssize(cpus))
    set_affinity(get_job_cpus().allowed);
}

void set_flag(std::atomic<bool>* flag) { *flag = true; }

/// The other processes wait for `worker`, and cannot be notified.
template <typename Step>
void run_or_abort(const Worker& worker, Step&& step) {
  try {
    step();
  } catch (const std::exception& error) {
    log_error("process {}: its thread cannot run: {}", worker.pid, error.what());
    abort_job(EXIT_FAILURE);
  }
}

}  // namespace

Job::Job(const EngineInfo& engine)
    : mpi_(load_mpi_plugin(engine)),
      group_(create_world_group(mpi_, engine)),
      rank_state_(get_settings().rank_state_descriptor) {
  const Pid rank = group_->get_bootstrap().rank;
  group_->before_close = [this, rank] {
    stop_workers();
    // Process 0 waits in the closing barrier, but not for the flush at the end of exit.
    if (rank == 0) return;
    std::cout.flush();
    std::clog.flush();
    flush_stdio_at_exit();
  };
  unpin_colliding_ranks(group_->get_bootstrap());
  start_worker_threads(group_->get_layout().get_thread_count(rank));
  group_->get_transport(0)->attach_thread();
  machine_ = group_->create_machine(0);
}

void Job::start_worker_threads(Pid thread_count) {
  const auto affinity = std::make_shared<InitialAffinity>(get_job_cpus().allowed, thread_count);
  const std::size_t stack_size = choose_stack_size(thread_count);
  workers_.emplace_back(*group_, 0);
  for (Pid index = 1; index < thread_count; ++index) {
    Worker& worker = workers_.emplace_back(*group_, index);
    run_or_abort(worker, [&] {
      threads_.emplace_back(stack_size, [this, affinity, index, &worker] {
        threads_started_.wait();
        affinity->restore_affinity();
        group_->get_transport(index)->attach_thread();
        run_or_abort(worker, [&] { run_worker(worker, *group_->create_machine(index)); });
      });
      affinity->bind_thread(threads_.back().get_handle(), index);
    });
  }
  threads_started_.count_down();
}

void Job::run_worker(Worker& worker, Machine& machine) {
  constructors_done_.wait();
  const ScopedValue current(current_worker, &worker);
  worker.run_worker_loop(machine.get_section_body());
}

bool Job::enter_main() {
  on_exit(handle_exit, this);
  pthread_key_t key{};
  if (pthread_key_create(&key, handle_main_thread_exit) == 0) pthread_setspecific(key, this);
  constructors_done_.count_down();
  if (workers_.front().pid == 0) return is_idle_ = true;
  run_worker(workers_.front(), *machine_);
  return false;
}

Pid Job::get_size() const {
  if (is_forked_child()) return 1;
  if (current_worker != nullptr) return current_worker->get_free_pool().get_size();
  return is_idle_ ? group_->get_layout().get_process_count() : 1;
}

bool Job::run_section(Pid nprocs, const SpmdTask& task, const SectionBody& body) {
  if (is_forked_child() || (current_worker == nullptr && !is_idle_.exchange(false)))
    return ThreadLauncher(1, BindingPolicy::none).run_section(1, task, body);
  if (current_worker != nullptr)
    return current_worker->get_free_pool().run_section(nprocs, task, body);
  const Handle<std::atomic<bool>, set_flag> idle_on_return(&is_idle_);
  const ScopedValue current(current_worker, &workers_.front());
  return current_worker->get_free_pool().run_section(nprocs, task, body);
}

void Job::stop_workers() {
  if (!group_->is_open()) return;
  workers_.front().stop_workers();
  threads_.clear();
  rank_state_.set_joined(false);
}

void Job::handle_exit(int status, void* job) {
  // A child of fork has a copy of this handler, but is no part of the job.
  if (is_forked_child()) return;
  Job& exiting = *static_cast<Job*>(job);
  // Every section on process 0's rank descends from one of process 0.
  if (current_worker != nullptr || exiting.workers_.front().is_busy())
    abort_job(report_exit_in_section(status));
  exiting.is_idle_ = false;
  exiting.stop_workers();
  // Once process 0 has exited with a failure, launchers kill the ranks that still run destructors.
  exiting.mpi_.finalize_after_destructors();
}

/// After pthread_exit in the main thread, MPI's own threads would keep the process alive.
void Job::handle_main_thread_exit(void* job) {
  if (is_forked_child()) return;
  Job& exiting = *static_cast<Job*>(job);
  exiting.is_idle_ = false;
  exiting.stop_workers();
  exiting.mpi_.finalize();
}

}  // namespace lpf

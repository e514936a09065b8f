#include "engines/pthread/thread_team.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <bitset>
#include <cstdlib>
#include <mutex>

#include "support/annotations.hpp"
#include "support/raii.hpp"

namespace lpf {
namespace {

/// Threads are joined outside the lock, since their thread_local destructors may call LPF.
struct ThreadPool {
  std::mutex mutex;
  /// The last team comes first, so that its pids get the same threads again.
  std::list<PooledThread> idle_threads;
  /// During exit, each team joins its own threads.
  std::atomic<bool> is_closed = false;
};

void close_pool();
void join_idle_threads();

ThreadPool& get_pool() {
  static const NeverDestroyed pool([] {
    std::atexit(close_pool);
    // Sanitizers and other libraries support a fork only in a process with one thread. The child
    // has none of the threads that become idle meanwhile, so it must not join them.
    pthread_atfork(join_idle_threads, nullptr, [] { std::construct_at(&get_pool()); });
    return new ThreadPool;
  }());
  return pool.get();
}

void join_idle_threads() {
  ThreadPool& pool = get_pool();
  std::list<PooledThread> threads;
  const std::lock_guard lock(pool.mutex);
  threads.swap(pool.idle_threads);
}

void close_pool() {
  get_pool().is_closed = true;
  join_idle_threads();
}

/// The destructors of the threads' thread_local objects may use static objects that are younger
/// than the exit handler. Those of the thread that calls exit run before any is destroyed.
void close_pool_when_main_thread_exits() {
  struct PoolCloser {
    ~PoolCloser() { close_pool(); }
  };
  if (syscall(SYS_gettid) != getpid()) return;
  // glibc keeps the destructor's record if the main thread calls pthread_exit.
  if (__lsan_disable != nullptr) __lsan_disable();
  thread_local const PoolCloser closer;
  if (__lsan_enable != nullptr) __lsan_enable();
}

}  // namespace

ThreadTeam::ThreadTeam(Pid nprocs) {
  const std::size_t stack_size = choose_stack_size(nprocs);
  ThreadPool& pool = get_pool();
  {
    std::list<PooledThread> unusable_threads;
    const std::lock_guard lock(pool.mutex);
    while (threads_.size() < nprocs - 1 && !pool.idle_threads.empty()) {
      PooledThread& thread = pool.idle_threads.front();
      auto& list =
          thread.stack_size == stack_size && thread.try_reserve() ? threads_ : unusable_threads;
      list.splice(list.end(), pool.idle_threads, pool.idle_threads.begin());
    }
  }
  if (threads_.size() == nprocs - 1) return;
  close_pool_when_main_thread_exits();
  while (threads_.size() < nprocs - 1) threads_.emplace_back(stack_size);
}

ThreadTeam::~ThreadTeam() {
  threads_.remove_if(std::mem_fn(&PooledThread::has_exited));
  ThreadPool& pool = get_pool();
  const std::lock_guard lock(pool.mutex);
  if (pool.is_closed) return;
  for (PooledThread& thread : threads_) thread.release();
  pool.idle_threads.splice(pool.idle_threads.begin(), threads_);
}

bool ThreadTeam::spread_threads(bool is_oversubscribed) {
  std::bitset<max_cpu_count + 1> used_cpus;
  used_cpus.set(get_current_cpu());
  const auto needs_cpu = [&](const PooledThread& thread) {
    const unsigned cpu = thread.get_last_cpu();
    if (thread.is_sleeping() || cpu == max_cpu_count) return true;
    const bool is_shared = used_cpus[cpu];
    used_cpus.set(cpu);
    return is_shared && !is_oversubscribed;
  };
  if (std::ranges::none_of(threads_, needs_cpu)) return false;
  const InitialAffinity affinity(get_job_cpus().allowed, threads_.size() + 1);
  for_each_thread([&](PooledThread& thread, Pid pid) { thread.bind_initially(affinity, pid); });
  return true;
}

void ThreadTeam::run_task(const ThreadTask& task) {
  for_each_thread([&](PooledThread& thread, Pid pid) { thread.start_task(task, pid); });
  const ScopeExit wait_for_threads([&] {
    Backoff backoff;
    for (PooledThread& thread : threads_) thread.wait_for_task(backoff, task.spin_count);
  });
  task.function(0);
}

}  // namespace lpf

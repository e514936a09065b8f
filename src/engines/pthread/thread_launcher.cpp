#include "engines/pthread/thread_launcher.hpp"

#include <new>
#include <optional>

#include "engines/pthread/mailbox_cache.hpp"
#include "engines/pthread/thread_team.hpp"
#include "support/affinity.hpp"
#include "support/annotations.hpp"
#include "support/error.hpp"

namespace lpf {
namespace {

[[noreturn]] void raise_start_error(Pid nprocs, const char* reason) {
  log_error("cannot start {} processes as threads: {}", nprocs, reason);
  throw std::bad_alloc();
}

CachedMailboxes acquire_mailboxes(Pid nprocs) try {
  return CachedMailboxes(nprocs);
} catch (const std::bad_alloc&) {
  raise_start_error(nprocs, "no address space for their mailboxes (check ulimit -v)");
}

ThreadTeam acquire_threads(Pid nprocs) try {
  return ThreadTeam(nprocs);
} catch (const std::exception& error) {
  raise_start_error(nprocs, error.what());
}

Pid get_cpu_domain(unsigned cpu) {
  static const NeverDestroyed domains(new std::vector(find_cpu_domains(get_job_cpus().allowed)));
  return cpu < domains.get().size() ? domains.get()[cpu] : 0;
}

}  // namespace

ThreadLauncher::ThreadLauncher(Pid thread_count, BindingPolicy policy)
    : threads_{0, 1, thread_count} {
  if (policy == BindingPolicy::none) return;
  bindings_ = std::make_shared<std::vector<CpuBinding>>(
      compute_bindings(get_job_cpus().allowed, policy, thread_count));
}

bool ThreadLauncher::run_section(Pid nprocs, const SpmdTask& task, const SectionBody& body) {
  std::optional<AffinityGuard> affinity_guard;
  if (bindings_) {
    affinity_guard.emplace();
    set_affinity({get_binding(0).cpu});
  }
  if (nprocs == 1) {
    // All processes of a section may be here at once, so this takes no lock.
    MailboxRegion region(1);
    ThreadTransport transport(region, 0);
    return run_process(transport, task, body);
  }

  // No thread enters the section before all exist, so a failure to start one has no effect.
  CachedMailboxes mailboxes = acquire_mailboxes(nprocs);
  ThreadTeam team = acquire_threads(nprocs);
  std::deque<ThreadTransport>& transports = mailboxes.get_entry().transports;
  const unsigned spin_count = transports[0].get_wait_policy(no_peer).spin_count;
  const bool has_spread = team.spread_threads(spin_count == 0);

  std::vector<Pid>& domains = mailboxes.get_entry().region.domains;
  domains.resize(bindings_ || nprocs > max_direct_local_count ? nprocs : 0);
  if (bindings_) {
    domains[0] = get_binding(0).domain;
    team.for_each_thread([&](PooledThread& thread, Pid pid) {
      thread.pin_next_task(get_binding(pid).cpu);
      domains[pid] = get_binding(pid).domain;
    });
  } else if (!domains.empty()) {
    domains[0] = get_cpu_domain(get_current_cpu());
    // Only a thread that has run knows which CPU the kernel has chosen for it.
    if (has_spread) team.run_task({[](Pid /*pid*/) {}, spin_count});
    team.for_each_thread([&](const PooledThread& thread, Pid pid) {
      domains[pid] = get_cpu_domain(thread.get_last_cpu());
    });
  }

  bool has_succeeded = false;
  const auto run_thread = [&](Pid pid) {
    const bool result = run_process(transports[pid], task, body);
    if (pid == 0) has_succeeded = result;
  };
  team.run_task({std::cref(run_thread), spin_count});
  return has_succeeded;
}

bool ThreadLauncher::run_process(Transport& transport, const SpmdTask& task,
                                 const SectionBody& body) const {
  ThreadLauncher nested = *this;
  nested.threads_ = threads_.get_subrange(transport.pid, transport.nprocs);
  return body(transport, nested, transport.pid == 0 ? task : task.get_worker_task());
}

}  // namespace lpf

#include "engines/pthread/thread_group.hpp"

#include <future>
#include <mutex>
#include <vector>

#include "engines/pthread/thread_transport.hpp"
#include "support/error.hpp"
#include "support/settings.hpp"

namespace lpf {
namespace {

/// Shares the ownership of its region.
class GroupTransport final : public ThreadTransport {
 public:
  GroupTransport(const std::shared_ptr<MailboxRegion>& region, Pid local_pid)
      : ThreadTransport(*region, local_pid), shared_region_(region) {}

 private:
  std::shared_ptr<MailboxRegion> shared_region_;
};

/// A group that some of its threads have not joined yet.
struct PendingGroup {
  explicit PendingGroup(Pid nprocs)
      : region(std::make_shared<MailboxRegion>(nprocs)), has_joined(nprocs) {}

  std::shared_ptr<MailboxRegion> region;
  std::vector<bool> has_joined;
  Pid joined_count = 0;
  /// Each waiting thread gets its own copy of why the group has failed, under `pending_mutex`. TSan
  /// cannot follow the reference count of a shared one.
  std::vector<std::shared_ptr<std::string>> failure_reasons;
  std::promise<void> promise;
  std::shared_future<void> result = promise.get_future();
};

std::mutex pending_mutex;
std::unique_ptr<PendingGroup> pending;

}  // namespace

std::unique_ptr<Transport> create_thread_group(Pid pid, Pid nprocs) {
  std::unique_lock lock(pending_mutex);
  std::unique_ptr<Transport> transport;
  std::shared_ptr<std::string> failure_reason;
  try {
    if (pid >= nprocs) raise_error("pid {} is not below nprocs {}", pid, nprocs);
    if (nprocs > max_threads) raise_error("{} threads are more than {}", nprocs, max_threads);
    if (!pending) pending = std::make_unique<PendingGroup>(nprocs);
    if (nprocs != pending->region->nprocs) {
      raise_error("pid {} gives nprocs {}, but another thread gave {}", pid, nprocs,
                  pending->region->nprocs);
    }
    if (pending->has_joined[pid]) raise_error("two threads give pid {}", pid);
    transport = std::make_unique<GroupTransport>(pending->region, pid);
    failure_reason = pending->failure_reasons.emplace_back(std::make_shared<std::string>());
  } catch (const std::exception& error) {
    if (pending) {
      for (const auto& reason : pending->failure_reasons) *reason = error.what();
      pending->promise.set_value();
    }
    pending.reset();
    throw;
  }
  pending->has_joined[pid] = true;
  const auto result = pending->result;
  if (++pending->joined_count == nprocs) {
    pending->promise.set_value();
    pending.reset();
  }
  lock.unlock();
  Backoff().wait_until(
      0, WaitHint::unbounded,
      [&] { return result.wait_until(Clock::time_point()) == std::future_status::ready; },
      [&](const Backoff::SleepLimits& limits) {
        limits.timeout ? static_cast<void>(result.wait_for(*limits.timeout)) : result.wait();
      });
  const std::lock_guard reason_lock(pending_mutex);
  if (!failure_reason->empty()) throw AlreadyReportedError(*failure_reason);
  return transport;
}

}  // namespace lpf

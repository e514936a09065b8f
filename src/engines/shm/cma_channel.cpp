#include "engines/shm/cma_channel.hpp"

#include <sys/uio.h>

#include <algorithm>

namespace lpf::shm {
namespace {

bool try_cma_copy(pid_t process_id, Access access, std::span<std::byte> local,
                  std::uint64_t remote_address) {
  const auto copy = access == Access::read ? process_vm_readv : process_vm_writev;
  // A call copies at most 2 GiB.
  while (!local.empty()) {
    const iovec local_range{local.data(), local.size()};
    const iovec remote_range{reinterpret_cast<void*>(remote_address), local.size()};
    const ssize_t size = copy(process_id, &local_range, 1, &remote_range, 1, 0);
    if (size <= 0) return false;
    local = local.subspan(size);
    remote_address += size;
  }
  return true;
}

}  // namespace

bool probe_cma(const CmaProbeTarget& target) {
  std::uint64_t value = 0;
  const auto try_copy = [&](Access access) {
    return try_cma_copy(target.process_id, access, std::as_writable_bytes(std::span(&value, 1)),
                        reinterpret_cast<std::uintptr_t>(target.address));
  };
  return try_copy(Access::read) && value == target.value && try_copy(Access::write);
}

void CmaChannel::start_copy(Pid target, Direction direction, const TransferDescriptor& transfer,
                            Completion& completion) {
  const Access access = direction == Direction::inbound ? Access::read : Access::write;
  const std::span local(transfer.local, transfer.size);
  const auto [address, process_id] = transfer.remote;
  if (try_cma_copy(static_cast<pid_t>(process_id), access, local, address)) return;
  // The target next reads this after the FIN.
  segment_.get_ring_control(target, pid_).has_cma = false;
  staged_copies_.push_back({target, access, local, address, &completion});
  completion.add_operation();
}

void CmaChannel::serve_request() {
  const Pid origin = control_.requester.load(std::memory_order_acquire) - 1;
  const PartitionControl& request = segment_.get_partition_control(origin);
  segment_.copy_staged(origin, request.access,
                       {reinterpret_cast<std::byte*>(request.address), request.size});
  control_.requester.store(0, std::memory_order_release);
}

bool CmaChannel::advance_copy(StagedCopy& copy) {
  auto& [target, access, remaining, remote_address, completion, state] = copy;
  std::atomic<Pid>& requester = segment_.get_partition_control(target).requester;
  if (state == StagedCopy::requested) {
    if (requester.load(std::memory_order_acquire) == pid_ + 1) return false;
    if (access == Access::read)
      segment_.copy_staged(pid_, Access::write, remaining.first(control_.size));
    remaining = remaining.subspan(control_.size);
    remote_address += control_.size;
    if (remaining.empty()) {
      completion->finish_operation();
      return true;
    }
    state = StagedCopy::unprepared;
  }
  if (state == StagedCopy::unprepared) {
    control_.access = access;
    control_.address = remote_address;
    control_.size = std::min(remaining.size(), segment_.layout.ring_size);
    if (access == Access::write)
      segment_.copy_staged(pid_, Access::read, remaining.first(control_.size));
    state = StagedCopy::prepared;
  }
  if (Pid expected = 0; requester.compare_exchange_strong(expected, pid_ + 1)) {
    state = StagedCopy::requested;
    mailboxes_.wake_process(target);
  }
  return false;
}

}  // namespace lpf::shm

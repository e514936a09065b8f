#include "engines/mpirma/mpirma_transport.hpp"

#include <algorithm>

namespace lpf::mpi {
namespace {

constexpr TransportLimits mpirma_limits{
    // A transfer costs two more rounds, and between the processes of a host a system call.
    .max_eager_size = 64 * kibibyte,
    .max_fragment_size = 128 * kibibyte,
    .max_direct_peer_count = 32,
};

}  // namespace

MpirmaTransport::MpirmaTransport(const EngineContext& context,
                                 std::shared_ptr<Communicator> communicator,
                                 const RingWindow& ring_window,
                                 std::unique_ptr<DynamicWindow> dynamic_window)
    : Transport(context.bootstrap.rank, context.bootstrap.rank_count, mpirma_limits),
      endpoint_(std::move(communicator), context.layout, pid),
      ring_window_(ring_window),
      rings_(ring_window_, nprocs, ring_window_.get_ring_size(), limits.max_fragment_size),
      dynamic_window_(std::move(dynamic_window)) {}

PollResult MpirmaTransport::poll(Pid peer, Fragment& fragment) {
  rings_.progress_sends();
  const PollResult result = rings_.poll(peer, fragment);
  // Sends and receives advance only inside MPI calls.
  if (result != PollResult::received) endpoint_.poll_mpi();
  return result;
}

std::unique_ptr<MemoryHandle> MpirmaTransport::register_memory(const MemoryRange& range) {
  if (!dynamic_window_ || range.device != nullptr) return nullptr;
  return dynamic_window_->register_memory(range);
}

RemoteDescriptor MpirmaTransport::get_remote_descriptor(Pid /*peer*/, MemoryHandle* memory,
                                                        Bytes part, Access /*access*/) {
  // Small transfers are faster batched into one send than moved one by one.
  if (memory == nullptr || part.size() < min_unbatched_size) return {};
  return dynamic_window_->get_remote_descriptor(*memory, part);
}

// MPI may run a transfer to its end during the call, so both kinds first write the queued CTS
// packets, for which the peers wait.

void MpirmaTransport::start_rma(Pid peer, Direction direction, const TransferDescriptor* transfers,
                                Completion& completion) {
  rings_.progress_sends();
  for (; transfers != nullptr; transfers = transfers->next)
    dynamic_window_->start_rma(peer, direction, *transfers);
  if (std::ranges::count(unflushed_completions_, &completion) > 0) return;
  unflushed_completions_.push_back(&completion);
  completion.add_operation();
}

void MpirmaTransport::start_two_sided(Pid peer, Direction direction,
                                      const TransferDescriptor* transfers, Completion& completion) {
  rings_.progress_sends();
  endpoint_.start_two_sided(peer, direction, transfers, completion);
}

bool MpirmaTransport::progress() {
  const bool has_packets = rings_.progress();
  if (has_packets) endpoint_.poll_mpi();
  if (!unflushed_completions_.empty()) {
    // This waits for no peer: the probe at start-up has shown that MPI needs no call by the target.
    dynamic_window_->flush();
    for (Completion* completion : unflushed_completions_) completion->finish_operation();
    unflushed_completions_.clear();
  }
  return endpoint_.requests.progress() || has_packets;
}

void MpirmaTransport::close() {
  if (dynamic_window_) dynamic_window_->free();
  ring_window_.free();
  endpoint_.close();
}

}  // namespace lpf::mpi

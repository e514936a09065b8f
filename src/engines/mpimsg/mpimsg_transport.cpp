#include "engines/mpimsg/mpimsg_transport.hpp"

namespace lpf::mpi {
namespace {

constexpr TransportLimits mpimsg_limits{
    .max_eager_size = 16 * kibibyte,
    // Open MPI sends up to 64 KiB over TCP without a handshake.
    .max_fragment_size = 63 * kibibyte,
    .max_direct_peer_count = 32,
};
/// Within a host a round costs MPI little more than a message, so the fewest messages are fastest.
constexpr TransportLimits one_host_limits{
    .max_eager_size = mpimsg_limits.max_eager_size,
    .max_fragment_size = mpimsg_limits.max_fragment_size,
    .max_direct_peer_count = 4,
    .max_radix = 2,
};
constexpr std::size_t buffer_size = sizeof(FragmentHeader) + mpimsg_limits.max_fragment_size;

/// In a job on one host, a longer message costs Open MPI and MPICH a handshake and a system call,
/// which is slower than a few pieces. On Intel MPI the pieces take twice as long.
constexpr std::size_t eager_piece_size = 4000;
constexpr std::size_t max_split_size = 5 * eager_piece_size;

/// A send posts a receive only below the first count, since its peer may never reply. A poll posts
/// one below the second, and otherwise only for a message that has arrived.
constexpr unsigned max_early_receive_count = mpimsg_limits.max_direct_peer_count;
constexpr unsigned max_posted_receive_count = 2 * max_early_receive_count;

bool is_on_one_host(const EngineContext& context) {
  return context.layout.local_rank_count == context.bootstrap.rank_count;
}

}  // namespace

MpimsgTransport::MpimsgTransport(const EngineContext& context,
                                 std::shared_ptr<Communicator> communicator, Pid thread_index)
    : Transport(context.layout.get_first_pid(context.bootstrap.rank) + thread_index,
                context.layout.get_process_count(),
                is_on_one_host(context) ? one_host_limits : mpimsg_limits),
      endpoint_(std::move(communicator), context.layout, pid),
      splits_messages_(is_on_one_host(context) && !get_library_version().starts_with("Intel")),
      receives_(nprocs) {
  free_buffers_.reserve(max_posted_receive_count + 1);
  free_buffers_.push_back(std::make_unique_for_overwrite<std::byte[]>(buffer_size));
}

std::size_t MpimsgTransport::get_piece_size(std::size_t size) const {
  return size <= max_split_size && splits_messages_ ? eager_piece_size : size;
}

void MpimsgTransport::send_packet(Pid peer, PacketHeader header, Segment* segments,
                                  Completion& completion) {
  if (segments == nullptr) segments = &empty_segments_.emplace_back();
  for (; segments != nullptr; segments = segments->next) {
    const Bytes bytes = segments->prepend_header(header);
    const std::size_t piece_size = get_piece_size(bytes.size());
    for (std::size_t offset = 0; offset < bytes.size(); offset += piece_size) {
      endpoint_.start_send(peer, MessageKind::packet, &bytes[offset],
                           std::min(piece_size, bytes.size() - offset), MPI_BYTE, completion);
    }
  }
  if (receives_[peer].buffer || posted_count_ >= max_early_receive_count) return;
  // One buffer stays for poll(), so that a process that is out of memory can still receive.
  if (free_buffers_.size() < (delivered_buffer_ ? 1 : 2)) {
    Buffer buffer(new (std::nothrow) std::byte[buffer_size]);
    if (!buffer) return;
    free_buffers_.push_back(std::move(buffer));
  }
  post_first_piece(peer);
}

PollResult MpimsgTransport::poll(Pid peer, Fragment& fragment) {
  if (delivered_buffer_) free_buffers_.push_back(std::move(delivered_buffer_));
  PendingReceive& receive = receives_[peer];
  if (!receive.buffer) {
    if (posted_count_ >= max_posted_receive_count &&
        !endpoint_.probe_message(peer, MessageKind::packet))
      return PollResult::empty;
    if (free_buffers_.empty())
      free_buffers_.push_back(std::make_unique_for_overwrite<std::byte[]>(buffer_size));
    post_first_piece(peer);
  }
  while (test_request(receive.request)) {
    const std::byte* bytes = receive.buffer.get();
    const auto header = read_unaligned<FragmentHeader>(bytes);
    const std::size_t size = sizeof header + header.size;
    if (const std::size_t next = receive.offset + get_piece_size(size); next < size) {
      post_piece(peer, next);
      continue;
    }
    fragment = header.make_fragment(bytes);
    delivered_buffer_ = std::move(receive.buffer);
    --posted_count_;
    return PollResult::received;
  }
  return receive.offset == 0 ? PollResult::empty : PollResult::in_progress;
}

void MpimsgTransport::post_first_piece(Pid peer) {
  receives_[peer].buffer = std::move(free_buffers_.back());
  free_buffers_.pop_back();
  ++posted_count_;
  post_piece(peer, 0);
}

void MpimsgTransport::post_piece(Pid peer, std::size_t offset) {
  PendingReceive& receive = receives_[peer];
  receive.offset = offset;
  endpoint_.start_receive(peer, MessageKind::packet, &receive.buffer[offset], buffer_size - offset,
                          MPI_BYTE, &receive.request);
}

bool MpimsgTransport::progress() {
  if (endpoint_.requests.progress()) return true;
  if (!empty_segments_.empty()) empty_segments_.clear();
  return false;
}

void MpimsgTransport::cancel_receives() noexcept {
  for (PendingReceive& receive : receives_) {
    if (receive.request == MPI_REQUEST_NULL) continue;
    MPI_Cancel(&receive.request);
    MPI_Wait(&receive.request, MPI_STATUS_IGNORE);
  }
}

void MpimsgTransport::close() {
  cancel_receives();
  endpoint_.close();
}

}  // namespace lpf::mpi

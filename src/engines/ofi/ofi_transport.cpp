#include "engines/ofi/ofi_transport.hpp"

#include <algorithm>

#include "support/serialize.hpp"
#include "transport/registration_cache.hpp"

namespace lpf::ofi {
namespace {

constexpr TransportLimits ofi_limits{
    // On TCP a rendezvous takes four more latencies, each as long as many copies of this size.
    .max_eager_size = 64 * kibibyte,
    .max_fragment_size = max_fragment_size,
    .max_direct_peer_count = 32,
};

/// Smaller transfers are batched in messages.
constexpr std::size_t min_rma_size = 32 * kibibyte;
constexpr std::size_t max_rma_size = 1024 * mebibyte;

/// Smaller parts of a message are copied, which saves its few ranges for the larger ones.
constexpr std::size_t min_zero_copy_size = 8 * kibibyte;

/// A poll may be a system call.
constexpr unsigned default_spin_count = 64;

class SlotRegistrations final : public RegistrationCache<Registration> {
 public:
  SlotRegistrations(const MemoryRange& slot_range, const Endpoint& endpoint)
      : RegistrationCache(slot_range), endpoint_(endpoint) {}

 private:
  Registration register_range(std::span<std::byte> bytes, Access access) override {
    // FI_WRITE is for the source of a write, and FI_READ for the destination of a read.
    std::uint64_t flags = FI_WRITE | (range.is_global ? FI_REMOTE_READ : 0);
    if (access == Access::write) flags |= FI_READ | (range.is_global ? FI_REMOTE_WRITE : 0);
    return endpoint_.register_memory(bytes, flags);
  }

  const Endpoint& endpoint_;
};

const Registration* find_registration(MemoryHandle* memory, Bytes part, Access access) {
  if (memory == nullptr) return nullptr;
  return static_cast<SlotRegistrations*>(memory)->find_registration(part, access);
}

/// Gathers the payload of a send: large parts in place, and the others in the request's buffer.
class MessageBuilder {
 public:
  MessageBuilder(Request& request, std::size_t max_range_count)
      : request_(request),
        max_range_count_(max_range_count),
        buffer_end_(request.buffer + sizeof(MessageHeader)) {
    request.ranges[0].iov_len = sizeof(MessageHeader);
  }

  [[nodiscard]] std::size_t get_payload_size() const { return payload_size_; }
  [[nodiscard]] std::size_t get_free_size() const { return max_payload_size - payload_size_; }

  void append_bytes(Bytes bytes) {
    payload_size_ += bytes.size();
    std::size_t& count = request_.range_count;
    // One range stays free for later copies.
    if (bytes.size() >= min_zero_copy_size && count + 2 <= max_range_count_) {
      request_.ranges[count++] = {const_cast<std::byte*>(bytes.data()), bytes.size()};
      is_last_range_in_buffer_ = false;
      return;
    }
    if (!std::exchange(is_last_range_in_buffer_, true)) request_.ranges[count++] = {buffer_end_, 0};
    request_.ranges[count - 1].iov_len += bytes.size();
    buffer_end_ = std::ranges::copy(bytes, buffer_end_).out;
  }

 private:
  Request& request_;
  std::size_t max_range_count_;
  std::byte* buffer_end_;
  std::size_t payload_size_ = 0;
  bool is_last_range_in_buffer_ = true;
};

std::size_t get_max_range_count(const Endpoint& endpoint) {
  if (endpoint.has_mr_mode(FI_MR_LOCAL)) return 1;
  return std::min(endpoint.get_info().tx_attr->iov_limit, Request().ranges.size());
}

}  // namespace

OfiTransport::OfiTransport(Pid local_pid, Endpoint endpoint,
                           const std::shared_ptr<const AddressTable>& address_table,
                           bool is_oversubscribed)
    : Transport(local_pid, address_table->addresses.size(), ofi_limits),
      requests_(std::move(endpoint), address_table),
      streams_(pid, nprocs, address_table->token,
               [this](const std::byte* buffer) { requests_.release_receive_buffer(buffer); }),
      spin_count_(is_oversubscribed ? 0 : default_spin_count),
      max_range_count_(get_max_range_count(requests_.get_endpoint())) {}

void OfiTransport::send_packet(Pid peer, PacketHeader header, Segment* segments,
                               Completion& completion) {
  sends_.push_back({peer, &completion, TransferCursor(), Direction::outbound, header,
                    segments != nullptr ? segments : &empty_segment_});
  completion.add_operation();
}

void OfiTransport::start_two_sided(Pid peer, Direction direction,
                                   const TransferDescriptor* transfers, Completion& completion) {
  (direction == Direction::outbound ? sends_ : receives_)
      .push_back({peer, &completion, TransferCursor(transfers), direction});
  completion.add_operation();
  is_fragment_in_use_ = false;
}

void OfiTransport::start_rma(Pid peer, Direction direction, const TransferDescriptor* transfers,
                             Completion& completion) {
  rma_operations_.push_back({peer, &completion, TransferCursor(transfers), direction});
  completion.add_operation();
}

std::unique_ptr<MemoryHandle> OfiTransport::register_memory(const MemoryRange& range) {
  const Endpoint& endpoint = requests_.get_endpoint();
  if (range.device != nullptr || (endpoint.get_info().caps & FI_RMA) == 0) return nullptr;
  return std::make_unique<SlotRegistrations>(range, endpoint);
}

RemoteDescriptor OfiTransport::get_remote_descriptor(Pid /*peer*/, MemoryHandle* memory, Bytes part,
                                                     Access access) {
  if (part.size() < min_rma_size) return {};
  const Registration* registration = find_registration(memory, part, access);
  if (registration == nullptr) return {};
  return registration->get_remote_descriptor(part.data());
}

void OfiTransport::advance_operations(std::vector<PendingOperation>& operations,
                                      void (OfiTransport::*step)(PendingOperation&)) {
  // An operation stops only for what a later one with its peer needs too, so they stay in order.
  for (PendingOperation& operation : operations) {
    (this->*step)(operation);
    if (operation.is_at_end()) operation.completion->finish_operation();
  }
  std::erase_if(operations, [](const PendingOperation& each) { return each.is_at_end(); });
}

void OfiTransport::post_sends() {
  if (!sends_.empty()) advance_operations(sends_, &OfiTransport::post_messages);
  while (requests_.has_free_request()) {
    const Pid peer = streams_.find_peer_awaiting_credits();
    if (peer == no_peer) return;
    Request& request = requests_.acquire_request(Request::send, peer, nullptr);
    request.ranges[0].iov_len = sizeof(MessageHeader);
    write_unaligned(request.buffer, streams_.make_header(peer, 0));
    requests_.post_request(request);
  }
}

void OfiTransport::post_messages(PendingOperation& send) {
  while (!send.is_at_end() && requests_.has_free_request() && streams_.has_credits(send.peer)) {
    Request& request = requests_.acquire_request(Request::send, send.peer, send.completion);
    MessageBuilder builder(request, max_range_count_);
    for (; send.segment != nullptr; send.segment = send.segment->next) {
      const Bytes fragment = send.segment->prepend_header(send.header);
      if (fragment.size() > builder.get_free_size()) break;
      builder.append_bytes(fragment);
    }
    while (!send.transfers.is_at_end() && builder.get_free_size() > 0) {
      const TransferDescriptor chunk = send.transfers.take_chunk(builder.get_free_size());
      builder.append_bytes({chunk.local, chunk.size});
    }
    write_unaligned(request.buffer, streams_.make_header(send.peer, builder.get_payload_size()));
    requests_.post_request(request);
  }
}

void OfiTransport::post_rma(PendingOperation& rma) {
  const Endpoint& endpoint = requests_.get_endpoint();
  const bool is_read = rma.direction == Direction::inbound;
  const bool must_register = endpoint.has_mr_mode(FI_MR_LOCAL);
  const std::size_t max_size = std::min(endpoint.get_info().ep_attr->max_msg_size, max_rma_size);
  while (!rma.is_at_end() && requests_.has_free_request()) {
    const TransferDescriptor& transfer = rma.transfers.get_transfer();
    const Registration* registration =
        must_register ? find_registration(transfer.memory, {transfer.local, transfer.size},
                                          is_read ? Access::write : Access::read)
                      : nullptr;
    const bool must_bounce = must_register && registration == nullptr;
    const TransferDescriptor chunk =
        rma.transfers.take_chunk(must_bounce ? max_fragment_size : max_size);
    Request& request = requests_.acquire_request(is_read ? Request::read : Request::write, rma.peer,
                                                 rma.completion);
    request.ranges[0] = {must_bounce ? request.buffer : chunk.local, chunk.size};
    request.remote = chunk.remote;
    if (registration != nullptr) request.local_descriptor = registration->get_local_descriptor();
    if (must_bounce && is_read) request.destination = chunk.local;
    if (must_bounce && !is_read) std::memcpy(request.buffer, chunk.local, chunk.size);
    requests_.post_request(request);
  }
}

void OfiTransport::receive_transfers(PendingOperation& receive) {
  while (!receive.is_at_end()) {
    const Bytes bytes = streams_.peek_bytes(receive.peer);
    if (bytes.empty()) return;
    const TransferDescriptor chunk = receive.transfers.take_chunk(bytes.size());
    std::memcpy(chunk.local, bytes.data(), chunk.size);
    streams_.consume_bytes(receive.peer, chunk.size);
  }
}

bool OfiTransport::progress() {
  post_sends();
  if (!rma_operations_.empty()) advance_operations(rma_operations_, &OfiTransport::post_rma);
  requests_.poll_completions(streams_);
  if (!receives_.empty()) {
    advance_operations(receives_, &OfiTransport::receive_transfers);
    if (!is_fragment_in_use_) streams_.release_consumed();
    post_sends();
  }
  return !requests_.is_idle() || !sends_.empty() || !receives_.empty() ||
         !rma_operations_.empty() || streams_.find_peer_awaiting_credits() != no_peer;
}

PollResult OfiTransport::poll(Pid peer, Fragment& fragment) {
  is_fragment_in_use_ = false;
  streams_.release_consumed();
  if (streams_.peek_bytes(peer).empty() || !receives_.empty() || !rma_operations_.empty()) {
    progress();
  } else {
    post_sends();
  }
  // The bytes of the transfers precede the packet in the stream.
  if (std::ranges::count(receives_, peer, &PendingOperation::peer) > 0)
    return PollResult::in_progress;
  const Bytes bytes = streams_.peek_bytes(peer);
  if (bytes.empty()) return PollResult::empty;
  FragmentHeader header{};
  std::memcpy(&header, bytes.data(), std::min(sizeof header, bytes.size()));
  if (sizeof header + header.size > bytes.size()) {
    raise_error("protocol error: a fragment from process {} needs {} bytes, but its message has {}",
                peer, sizeof header + header.size, bytes.size());
  }
  fragment = header.make_fragment(bytes.data() + sizeof header);
  streams_.consume_bytes(peer, sizeof header + header.size);
  is_fragment_in_use_ = true;
  return PollResult::received;
}

}  // namespace lpf::ofi

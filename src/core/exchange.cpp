#include "core/exchange.hpp"

namespace lpf {

Exchange::Exchange(Endpoint& endpoint, const Thresholds& thresholds)
    : endpoint_(endpoint),
      schedule_(endpoint.transport, thresholds),
      relay_packets_(schedule_.get_packet_count()),
      relayed_buffers_(relay_packets_.empty() ? 0 : endpoint.nprocs),
      origin_bitmap_(relay_packets_.empty() ? 0 : endpoint.nprocs / 64 + 1) {
  origins_.reserve(endpoint.nprocs - 1);
  if (!relay_packets_.empty()) return;
  for (Pid distance = 1; distance < endpoint.nprocs; ++distance)
    origins_.push_back(get_pid_before(distance));
}

std::size_t Exchange::get_max_relay_size() const {
  return schedule_.get_max_relayed_count() *
         (sizeof(RelayHeader) + schedule_.get_max_relayed_size());
}

template <typename Visit>
void Exchange::for_each_remote_send_buffer(Visit&& visit) {
  for (const Pid target : queue_->get_active_pids()) {
    Segment* buffer = finalize_send_buffer(target);
    if (buffer == nullptr || target == endpoint_.pid) continue;
    visit(target, buffer,
          buffer->next == nullptr && buffer->size <= schedule_.get_max_relayed_size());
  }
}

std::pair<Exchange::SendMode, Bytes> Exchange::select_send_mode() {
  const Bytes multicast = handler_ != nullptr ? queue_->resolve_multicast() : Bytes{};
  if (!multicast.empty()) return {SendMode::multicast, multicast};
  if (2 * queue_->get_active_pids().size() < endpoint_.nprocs) return {SendMode::unicast, {}};
  Pid target_count = 0;
  const Segment* first = nullptr;
  bool is_uniform = true;
  for_each_remote_send_buffer([&](Pid /*target*/, const Segment* buffer, bool is_relayed) {
    if (target_count++ == 0) first = buffer;
    is_uniform = is_uniform && is_relayed && buffer->size == first->size &&
                 std::memcmp(buffer->bytes().data(), first->bytes().data(), first->size) == 0;
  });
  if (is_uniform && target_count == endpoint_.nprocs - 1)
    return {SendMode::multicast, first->bytes()};
  // A gateway would copy the buffers of all pairs between two domains, one after another.
  const bool is_dense = schedule_.is_local() && 2 * target_count >= endpoint_.nprocs;
  return {is_dense ? SendMode::direct : SendMode::unicast, {}};
}

[[gnu::always_inline]] inline void Exchange::send_to_all(std::uint32_t immediate) {
  // In the order opposite to the receives, so that the first awaited packet is the first sent.
  for (Pid target = endpoint_.pid, count = 1; count < endpoint_.nprocs; ++count) {
    if (++target == endpoint_.nprocs) target = 0;
    endpoint_.send_packet(target, PacketOpcode::exchange, finalize_send_buffer(target), immediate);
  }
}

void Exchange::start(SyncFlags flags, MessageQueue& queue, FragmentHandler* handler) {
  assert(source_index_ == 0 && "the previous exchange is incomplete");
  assert((handler == nullptr || flags.has_messages()) &&
         "an exiting or failed process applies nothing");
  ++endpoint_.exchange_count;
  flags_ = flags;
  queue_ = &queue;
  handler_ = handler;
  if (relay_packets_.empty()) [[likely]]
    return send_to_all(flags.encode());
  Bytes common_buffer;
  std::tie(send_mode_, common_buffer) = select_send_mode();
  if (send_mode_ == SendMode::direct) {
    forward_buffer({endpoint_.pid, all_targets, 0}, nullptr);
  } else if (send_mode_ == SendMode::multicast) {
    forward_buffer({endpoint_.pid, all_targets, static_cast<std::uint32_t>(common_buffer.size())},
                   common_buffer.data());
  } else {
    for_each_remote_send_buffer([&](Pid target, Segment* buffer, bool is_relayed) {
      const auto size = static_cast<std::uint32_t>(is_relayed ? buffer->size : 0);
      forward_buffer({endpoint_.pid, target, size}, buffer->data());
    });
  }
  round_index_ = 0;
  start_relay_round();
}

template <typename Handle>
[[gnu::always_inline]] inline bool Exchange::receive_packet(Pid source, PacketOpcode opcode,
                                                            WaitHint hint, Handle&& handle) {
  while (const Fragment* fragment = endpoint_.poll(source, opcode, hint)) {
    if (!fragment->bytes.empty()) handle(fragment->bytes);
    if (!fragment->is_last) continue;
    flags_.merge(fragment->header.immediate);
    return true;
  }
  return false;
}

bool Exchange::test() {
  const bool is_direct = relay_packets_.empty();
  if (!is_direct && !test_relay_rounds()) return false;
  const WaitHint hint = is_direct ? WaitHint::unbounded : WaitHint::short_wait;
  for (; source_index_ < origins_.size(); ++source_index_) {
    const Pid origin = origins_[source_index_];
    const auto deliver = [&](Bytes fragment) { deliver_fragment(origin, fragment); };
    if (!is_direct && !relayed_buffers_[origin].empty()) {
      deliver(relayed_buffers_[origin]);
    } else if (!receive_packet(origin, PacketOpcode::exchange, hint, deliver)) {
      return false;
    }
  }
  source_index_ = 0;
  for (const Segment* own = finalize_send_buffer(endpoint_.pid); own != nullptr; own = own->next)
    deliver_fragment(endpoint_.pid, own->bytes());
  return true;
}

void Exchange::start_relay_round() {
  if (round_index_ < schedule_.get_rounds().size()) {
    for (const auto& [peer, packet_index] : schedule_.get_rounds()[round_index_].sends) {
      endpoint_.send_packet(peer, PacketOpcode::relay,
                            std::exchange(relay_packets_[packet_index], {}).finalize(),
                            flags_.encode());
    }
    return;
  }
  list_origins();
  if (!flags_.has_messages()) {
    origins_.clear();
  } else if (send_mode_ == SendMode::direct) {
    send_to_all(0);
  } else if (send_mode_ == SendMode::unicast) {
    for_each_remote_send_buffer([&](Pid target, Segment* buffer, bool is_relayed) {
      if (!is_relayed) endpoint_.send_packet(target, PacketOpcode::exchange, buffer);
    });
  }
}

bool Exchange::test_relay_rounds() {
  const auto unpack = [this](Bytes fragment) { unpack_relay_fragment(fragment); };
  while (round_index_ < schedule_.get_rounds().size()) {
    const std::vector<Pid>& sources = schedule_.get_rounds()[round_index_].sources;
    for (; source_index_ < sources.size(); ++source_index_) {
      if (!receive_packet(sources[source_index_], PacketOpcode::relay, WaitHint::unbounded, unpack))
        return false;
    }
    source_index_ = 0;
    ++round_index_;
    start_relay_round();
  }
  return true;
}

void Exchange::list_origins() {
  origins_.clear();
  for_each_bit(origin_bitmap_,
               [&](std::size_t distance) { origins_.push_back(get_pid_before(distance)); });
  std::ranges::fill(origin_bitmap_, 0);
}

void Exchange::forward_buffer(const RelayHeader& header, const std::byte* buffer) {
  const auto append_item = [&](std::size_t packet_index) {
    std::byte* item = relay_packets_[packet_index].append_bytes(queue_->send_allocator,
                                                                sizeof header + header.size);
    std::copy_n(buffer, header.size, write_unaligned(item, header));
  };
  if (header.target != all_targets) return append_item(schedule_.get_packet_index(header.target));
  schedule_.for_each_multicast_packet(header.origin, append_item);
}

void Exchange::unpack_relay_fragment(Bytes fragment) {
  for (FragmentReader reader(fragment); reader.has_next();) {
    const auto header = reader.read_value<RelayHeader>();
    const std::byte* buffer = reader.read_bytes(header.size);
    if (header.target != endpoint_.pid) forward_buffer(header, buffer);
    if (header.target != endpoint_.pid && header.target != all_targets) continue;
    std::byte* copy = queue_->send_allocator.get_arena().allocate(header.size, 1);
    relayed_buffers_[header.origin] = {copy, std::copy_n(buffer, header.size, copy)};
    // The distance back to the origin, since the function is its own inverse.
    set_bit(origin_bitmap_.data(), get_pid_before(header.origin));
  }
}

}  // namespace lpf

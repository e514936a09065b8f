#include "core/superstep.hpp"

#include "core/device_staging.hpp"

namespace lpf {

using wire::Opcode;

void Superstep::start(SyncFlags::UserFlag flag, FragmentHandler* listener) {
  assert(state_ == State::idle && endpoint_.completion.is_done());
  state_ = State::exchange;
  listener_ = listener;
  errors_ = {};
  if (queue_.devices) [[unlikely]]
    queue_.devices->gather_sources();
  exchange_.start({SyncFlags::sync, endpoint_.pid, flag}, queue_, this);
}

bool Superstep::test() {
  if (state_ == State::exchange) {
    if (!exchange_.test()) return false;
    state_ = finish_exchange();
  }
  // Get responses are written after every rendezvous message has been read and has arrived. So each
  // message stays whole, and no get sees another's bytes.
  if (state_ == State::rendezvous) {
    if (!rendezvous_.test()) return false;
    state_ = send_get_responses();
  }
  if (state_ == State::get_responses) {
    if (!receive_get_responses()) return false;
    state_ = State::flush;
  }
  assert(state_ == State::flush);
  if (!endpoint_.is_flushed()) return false;
  if (queue_.devices && exchange_.get_reduced_flags().has_only(SyncFlags::sync) &&
      !errors_.has_error()) [[unlikely]]
    queue_.devices->scatter_destinations();
  state_ = State::idle;
  return true;
}

void Superstep::handle_fragment(Pid origin, Bytes fragment) {
  if (listener_ != nullptr) listener_->handle_fragment(origin, fragment);
  if (wire::decode_marker(fragment)) return;
  lpf_memslot_t handle = 0;
  const Slot* slot = nullptr;
  std::byte* base = nullptr;
  std::size_t host_size = 0;
  PacketBuilder& response = queue_.get_peer(origin).get_response;
  wire::decode_records(
      origin, fragment, [&](const wire::Record& record) __attribute__((always_inline)) {
        const auto& [opcode, offset, size, argument, payload] = record;
        if (opcode == Opcode::select_slot) {
          handle = argument;
          slot = queue_.slots.find(handle);
          base = slot == nullptr ? nullptr : slot->base;
          host_size = slot == nullptr ? 0 : slot->host_size;
        } else if (opcode == Opcode::put && offset + size <= host_size) [[likely]] {
          copy_bytes(base + offset, payload, size);
        } else if (opcode == Opcode::get && offset + size <= host_size &&
                   response.has_capacity(size)) [[likely]] {
          copy_bytes(response.advance_cursor(size), base + offset, size);
        } else if (opcode == Opcode::put && slot != nullptr &&
                   slot->has_inbox_capacity(offset, size)) {
          copy_bytes(base + slot->assign_put_offset(offset, size), payload, size);
        } else {
          // The copy lets `record` stay in registers on the other paths.
          handle_slow_record(origin, handle, {opcode, offset, size, argument, payload});
        }
      });
}

void Superstep::handle_slow_record(Pid origin, lpf_memslot_t handle, const wire::Record& record) {
  const auto& [opcode, requested_offset, size, argument, payload] = record;
  if (opcode > Opcode::rts_get) {
    raise_error("protocol error: a record from process {} has opcode {}", origin,
                static_cast<wire::Word>(opcode));
  }
  const bool is_put = opcode == Opcode::put || opcode == Opcode::rts_put;
  Slot* slot = queue_.slots.find(handle);
  const std::size_t offset = slot != nullptr && is_put
                                 ? slot->assign_put_offset(requested_offset, size)
                                 : requested_offset;
  if (slot == nullptr || !slot->contains_range(offset, size)) {
    slot = nullptr;
    if (!std::exchange(errors_.is_rejecting, true)) {
      log_error("process {}: lpf_sync: {}", endpoint_.pid,
                queue_.slots.format_remote_error(is_put ? "lpf_put" : "lpf_get", origin, handle,
                                                 offset, size));
    }
  }
  if (opcode >= Opcode::rts_put) return rendezvous_.handle_rts(origin, record, slot, offset);
  if (!is_put) queue_.activate_peer(origin).must_send_get_response = true;
  if (slot == nullptr) return;
  const bool is_on_host = slot->device == no_device;
  if (is_put) {
    return copy_bytes(
        is_on_host ? slot->base + offset : queue_.devices->stage_write(*slot, offset, size),
        payload, size);
  }
  std::byte* response =
      queue_.get_peer(origin).get_response.append_bytes(queue_.send_allocator, size);
  is_on_host ? copy_bytes(response, slot->base + offset, size)
             : queue_.devices->stage_read(response, *slot, offset, size);
}

Superstep::State Superstep::finish_exchange() {
  if (!exchange_.get_reduced_flags().has_only(SyncFlags::sync)) return State::flush;
  if (queue_.devices) [[unlikely]]
    queue_.devices->gather_sources();
  bool has_eager_gets = false;
  for (const Pid pid : queue_.get_active_pids()) {
    const PeerState& peer = queue_.get_peer(pid);
    if (peer.has_rendezvous) return rendezvous_.start(errors_), State::rendezvous;
    has_eager_gets |= peer.must_send_get_response || !peer.pending_gets.empty();
  }
  return has_eager_gets ? send_get_responses() : State::flush;
}

Superstep::State Superstep::send_get_responses() {
  for (const Pid pid : queue_.get_active_pids()) {
    PeerState& peer = queue_.get_peer(pid);
    if (!peer.must_send_get_response) continue;
    errors_.is_rejecting
        ? endpoint_.send_packet(pid, PacketOpcode::nak, nullptr)
        : endpoint_.send_packet(pid, PacketOpcode::get_response, peer.get_response.finalize());
  }
  peer_index_ = 0;
  return State::get_responses;
}

bool Superstep::receive_get_responses() {
  for (; peer_index_ < queue_.get_active_pids().size(); ++peer_index_) {
    const Pid pid = queue_.get_active_pids()[peer_index_];
    PacketBuilder& pending_gets = queue_.get_peer(pid).pending_gets;
    for (bool is_done = pending_gets.empty(); !is_done;) {
      const Fragment* fragment = endpoint_.poll(pid, PacketOpcode::get_response);
      if (fragment == nullptr) return false;
      is_done = fragment->is_last;
      if (Endpoint::is_nak(*fragment)) {
        errors_.record_nak(pid);
        continue;
      }
      if (next_pending_segment_ == nullptr && pending_gets_.empty())
        next_pending_segment_ = pending_gets.finalize();
      copy_get_response(fragment->bytes);
    }
    assert(next_pending_segment_ == nullptr && pending_gets_.empty() && "a get has no response");
  }
  return true;
}

void Superstep::copy_get_response(Bytes fragment) {
  const std::byte* cursor = pending_gets_.data();
  const std::byte* end = cursor + pending_gets_.size();
  for (FragmentReader reader(fragment); reader.has_next();) {
    while (cursor == end) [[unlikely]] {
        const Bytes next =
            std::exchange(next_pending_segment_, next_pending_segment_->next)->bytes();
        cursor = next.data();
        end = cursor + next.size();
      }
    const auto get = read_unaligned<PendingGet>(cursor);
    if (get.size_minus_one == 7) [[likely]] {
      std::memcpy(get.destination, reader.read_bytes(8), 8);
    } else {
      const std::size_t size = get.size_minus_one + std::size_t{1};
      copy_bytes(get.destination, reader.read_bytes(size), size);
    }
  }
  pending_gets_ = {cursor, end};
}

}  // namespace lpf
